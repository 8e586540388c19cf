from fastml._core.reference._lanes import child_scores as child_scores
