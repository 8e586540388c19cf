"""The one place that decides which written values mean on and off."""

from collections.abc import Sequence

SPELLINGS = "0/1, -1/+1, no/yes or false/true"

_WORDS = {
    **dict.fromkeys(("1", "yes", "y", "true", "t"), 1),
    **dict.fromkeys(("0", "-1", "no", "n", "false", "f"), 0),
}


def decode_binary(values: Sequence[str]) -> list[int] | None:
    """Return 0 or 1 for each of a column's distinct values, or None if it is not binary.

    Two spellings of one state are not binary: beside 0, a -1 may well mean unknown.
    """
    words = [_normalise(value) for value in values]
    if not all(word in _WORDS for word in words):
        return None
    states = [_WORDS[word] for word in words]
    return states if len(set(states)) == len(set(words)) else None


def _normalise(value: str) -> str:
    try:
        return repr(float(value) + 0.0).removesuffix(".0")  # adding zero turns -0.0 into 0.0
    except ValueError:
        return value.strip().lower()
