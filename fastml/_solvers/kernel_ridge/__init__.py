"""Kernel ridge regression: its exact and low-rank forms, and the choice of a kernel."""
