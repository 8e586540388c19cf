"""Splits text into terms."""

import re
import sys
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache

# Kana and Han; then also Thai, Lao, Myanmar and Khmer. None puts spaces between its words.
_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"
_UNSPACED = f"{_IDEOGRAPHS}\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]")
_WORD_1 = re.compile(rf"[{_IDEOGRAPHS}]|[^\W{_IDEOGRAPHS}]+")
# Character n-grams help short texts. Above this mean number of words they would mostly cost time.
_SHORT_TEXT_WORDS = 150


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


@cache
def _word_pattern() -> re.Pattern[str]:
    """\\w leaves out combining marks, such as the vowel signs of Indic scripts."""
    signs = map(chr, range(0x300, min(sys.maxunicode, 0x1F000)))
    marks = "".join(sign for sign in signs if unicodedata.category(sign)[0] == "M")
    letters = rf"[^\W{_UNSPACED}](?:[^\W{_UNSPACED}]|[{marks}\u200c\u200d])*+"
    emoji = "[\u2600-\u27bf\U0001f300-\U0001faff]"
    return re.compile(rf"[{_UNSPACED}]+|{letters}(?:(?:\+\+|#)(?!\w))?|{emoji}")


def whole_words(text: str) -> list[str]:
    """Words, as in C++ and C#, and emoji. Without spaces to go by, characters and pairs of them."""
    text = _folded(text)
    words = _word_pattern().findall(text)
    if text.isascii() or not _UNSPACED_RUN.search(text):
        return words
    return [term for w in words for term in (_grams(w, 1, 2) if _UNSPACED_RUN.match(w) else [w])]


def words_and_parts(text: str) -> list[str]:
    """`whole_words`, and their character 4-grams, which start with a tilde."""
    words = whole_words(text)
    parts = (_grams(f" {word} ", 4, 4) for word in words if not _UNSPACED_RUN.match(word))
    return [*words, *(f"~{gram}" for grams in parts for gram in grams)]


def _grams(text: str, low: int, high: int) -> list[str]:
    return [text[i : i + n] for n in range(low, high + 1) for i in range(len(text) - n + 1)]


# A model records the name of its tokenizer, so what a name does must never change.
TOKENIZERS: dict[str, Callable[[str], list[str]]] = {
    "words-1": lambda text: _WORD_1.findall(_folded(text)),
    "words-2": whole_words,
    "words-and-parts-1": words_and_parts,
}


def choose_tokenizer(texts: Sequence[str]) -> str:
    lengths = [len(whole_words(text)) for text in texts[:1000] if text]
    return "words-and-parts-1" if sum(lengths) < _SHORT_TEXT_WORDS * len(lengths) else "words-2"
