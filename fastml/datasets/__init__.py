"""Read, write, describe and generate multi-label data sets."""

from fastml.datasets._case_variants import find_case_variants, merge_case_variants
from fastml.datasets._corrections.copy import save_corrected
from fastml.datasets._dataset import Dataset
from fastml.datasets._describe import describe
from fastml.datasets._fetch import fetch
from fastml.datasets._generators.digit_mosaics import make_digit_mosaics
from fastml.datasets._generators.noise import add_label_noise
from fastml.datasets._generators.synthetic import make_multilabel
from fastml.datasets._load import load
from fastml.datasets._schema import Schema
from fastml.datasets._table.save import save
from fastml.datasets._text import EncodingNote

__all__ = [
    "Dataset",
    "EncodingNote",
    "Schema",
    "add_label_noise",
    "describe",
    "fetch",
    "find_case_variants",
    "load",
    "make_digit_mosaics",
    "make_multilabel",
    "merge_case_variants",
    "save",
    "save_corrected",
]
