"""Encoders for columns of text. Their state is plain lists and arrays, which can be saved."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.preprocessing import normalize

from fastml._checks import fields as f
from fastml._core.arrays import Floats
from fastml._runtime.dates import ISO_DATE
from fastml.preprocessing._tokens import TOKENIZERS, choose_tokenizer, whole_words

_MAX_TERMS = 50_000
# With more terms than this, one that occurs in a single row only adds width.
_FEW_TERMS = 100
# Fewer values than this may all differ by chance, so they show nothing about their column.
_MIN_UNIQUE = 10
# "Nearly all" of a column's cells. It is below 1 because exports repeat a few rows.
_NEARLY_ALL = 0.95
# An id has one word of its own. Above this mean, enough cells are phrases for it to be text.
_MAX_ID_WORDS = 1.1
# With so many words between spaces, cells are text even if they differ in only one.
_SENTENCE_WORDS = 3
# Enough cells to measure those means.
_ID_SAMPLE = 1000
_SEPARATOR = re.compile(r"[\s,;|]")
_DIGIT = re.compile(r"\d")
# A date is a time, and a place in the year, the week and the day.
DATE_PARTS = (
    "time",
    *(f"{wave} {of}" for wave in ("sin", "cos") for of in ("year", "week", "day")),
)


def as_text(cell: Any) -> str:
    """A cell as a string, which is empty if the cell is missing. 7 and 7.0 give the same."""
    if isinstance(cell, Real) and not isinstance(cell, bool):
        return "" if np.isnan(float(cell)) else str(cell).removesuffix(".0")
    return "" if cell is None else str(cell).strip()


def kind_of_strings(cells: Sequence[str]) -> str:
    """Strings that repeat are categories or text. Those that do not are ids or text."""
    given = [cell for cell in cells if cell]
    n_distinct = len({cell.casefold() for cell in given})
    if n_distinct < max(_MIN_UNIQUE, _NEARLY_ALL * len(given)):
        return "text" if _is_free_text(cells) else "categorical"
    sample = given[:_ID_SAMPLE]
    is_sentences = np.mean([len(cell.split()) for cell in sample]) >= _SENTENCE_WORDS
    return "text" if is_sentences or _mean_own_words(sample) > _MAX_ID_WORDS else "id"


def _mean_own_words(cells: Sequence[str]) -> float:
    """Not counting a word that all cells share, as in "Order 17", nor the pieces of a code."""
    counts: Counter[str] = Counter()
    for cell in cells:
        words = set(whole_words(cell))
        if not _SEPARATOR.search(cell):
            words = {word for word in words if not _DIGIT.search(word)}
        counts.update(words)
    return sum(n for n in counts.values() if n < _NEARLY_ALL * len(cells)) / len(cells)


def _is_free_text(cells: Sequence[str]) -> bool:
    """Long phrases are text, and so are short ones that seldom repeat."""
    given = [cell for cell in cells[:10_000] if cell]
    mean_words = sum(len(whole_words(cell)) for cell in given) / max(1, len(given))
    return mean_words >= 5 or (mean_words >= 1.5 and len(set(given)) > len(given) / 2)


@dataclass
class TermEncoder:
    """One-hot categories if `idf` is None; otherwise TF-IDF of words, in rows of unit length."""

    terms: list[str]
    idf: Floats | None
    tokenizer: str = "words-2"

    @classmethod
    def fit(cls, cells: Sequence[str], is_text: bool, is_asked_for: bool) -> Self:
        tokenizer = choose_tokenizer(cells) if is_text else "words-2"
        split = TOKENIZERS[tokenizer] if is_text else _whole
        counts = Counter(term for cell in cells for term in dict.fromkeys(split(cell)))
        least = 1 if len(counts) <= _FEW_TERMS else 2
        n_single = sum(n == 1 for n in counts.values())
        if not is_text and not is_asked_for and n_single >= _MIN_UNIQUE:
            least = 2  # so many categories of one row each would be a copy of those rows' cells
        terms = sorted(term for term, n in counts.most_common(_MAX_TERMS) if n >= least)
        if not (is_text and terms):
            return cls(terms, None)
        return cls(terms, TfidfTransformer().fit(_count(cells, terms, split)).idf_, tokenizer)

    def encode(self, cells: Sequence[str]) -> sparse.csr_array:
        if not self.terms:
            return sparse.csr_array((len(cells), 0))
        if self.idf is None:
            return _count(cells, self.terms, _whole)
        counts = _count(cells, self.terms, TOKENIZERS[self.tokenizer])
        counts.data = (1 + np.log(counts.data)) * self.idf[counts.indices]
        return sparse.csr_array(normalize(counts))


def encoder_field(encoder: TermEncoder, sizes: f.Sizes) -> None:
    f.record(
        TermEncoder,
        terms=f.sequence(f.text, "terms"),
        idf=f.nullable(f.floats("terms", low=0, high=1000)),
        tokenizer=f.one_of(*TOKENIZERS),
    )(encoder, sizes)
    f.require(len(set(encoder.terms)) == len(encoder.terms), "lists a term twice")


def _whole(cell: str) -> list[str]:
    return [cell.casefold()] if cell else []


def _count(cells: Sequence[str], terms: list[str], split: Any) -> sparse.csr_array:
    counter = CountVectorizer(analyzer=split, vocabulary=terms, dtype=np.float64)
    return sparse.csr_array(counter.transform(cells))


def as_dates(cells: Iterable[Any]) -> list[str] | None:
    """Each cell in ISO form, or empty if it is missing. None unless all of them are such dates."""
    dates = []
    for cell in cells:
        date = getattr(cell, "iso", None) or as_text(cell)
        dates.append(date)
        if date and not ISO_DATE.fullmatch(date):
            return None
    return dates


def encode_dates(dates: list[str]) -> Floats:
    """The `DATE_PARTS`, which are NaN where there is no date."""
    import pandas as pd

    parsed = pd.to_datetime(dates, format="ISO8601", utc=True, errors="coerce")
    days = np.asarray(
        (parsed - pd.Timestamp(0, tz="UTC").as_unit("s")) / pd.Timedelta(days=1), float
    )
    angles = 2 * np.pi * (days[:, None] / [365.2425, 7, 1] % 1)
    return np.column_stack([days, np.sin(angles), np.cos(angles)])
