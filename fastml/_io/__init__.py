"""Files in and out. `fastml.datasets` is their public face."""
