"""The stages of PML-LD."""
