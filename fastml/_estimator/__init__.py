"""What every estimator shares: its training data, its state, its outputs and the cluster."""
