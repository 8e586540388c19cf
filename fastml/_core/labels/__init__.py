"""Counts over label matrices, for metrics and splitting."""
