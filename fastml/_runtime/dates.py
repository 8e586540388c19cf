"""Dates in a table's cells, which stay text so that a model of their words still gets those."""

import re
from typing import Self

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d[\d:.]*( ?(Z|[-+]\d\d:?(\d\d)?))?)?")


class Date(str):
    """A date as it was written, which also knows its ISO form."""

    iso: str

    @classmethod
    def of(cls, written: str, iso: str) -> Self:
        date = cls(written)
        date.iso = iso
        return date
