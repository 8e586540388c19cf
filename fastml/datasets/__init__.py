"""Read multi-label files, generate data sets, and add false candidates to labels."""

from fastml.datasets._dataset import Dataset
from fastml.datasets._digit_mosaics import make_digit_mosaics
from fastml.datasets._load import load
from fastml.datasets._noise import add_label_noise
from fastml.datasets._synthetic import make_multilabel

__all__ = ["Dataset", "add_label_noise", "load", "make_digit_mosaics", "make_multilabel"]
