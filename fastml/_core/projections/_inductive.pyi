from fastml._core.reference._inductive import inductive_weights as inductive_weights
