"""Copies of a table that differ from it only in their labels."""
