"""From a table of numbers, categories and text to a matrix of features."""

from fastml.preprocessing._table import TablePreprocessor

__all__ = ["TablePreprocessor"]
