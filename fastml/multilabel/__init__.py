"""Estimators that take the training labels as true."""

from fastml.multilabel._swim import SWIM

__all__ = ["SWIM"]
