"""SWIM, and the other methods that project onto a few components."""
