from fastml._core.reference._clustering import balanced_k_means as balanced_k_means
