"""Checks of callers' input, of parameters, and of the fields of a fitted model."""
