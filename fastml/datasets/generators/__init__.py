"""Data sets and noise that are made, not read."""
