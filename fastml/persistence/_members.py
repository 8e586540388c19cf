"""Reads a zip archive's members in no more memory than the archive itself takes."""

import os
from zipfile import ZipFile


class Members:
    """Members that are compressed, overlap or are named repeatedly run over that budget."""

    def __init__(self, archive: ZipFile) -> None:
        assert archive.fp is not None
        self._archive = archive
        self._unread = archive.fp.seek(0, os.SEEK_END)

    def read(self, name: str) -> bytes:
        self._unread -= self._archive.getinfo(name).file_size
        if self._unread < 0:
            raise ValueError("it names more data than it holds")
        return self._archive.read(name)
