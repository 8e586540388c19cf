"""Dense factorisations for kernel ridge regression."""
