"""Files that appear whole or not at all."""

import glob
import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


def check_writable(path: PathLike) -> Path:
    """Return the file that writing to `path` would replace, or say why it cannot be written."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it is not a regular file. Give a file's name.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist. Create it.")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"Cannot write {path}: its folder is read-only. Choose another.")
    return target


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Write beside `path`, and replace it only if the block finishes."""
    target = check_writable(path)
    partial = target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}.partial")
    with _removed_at_the_end(partial):
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(target, partial)
        partial.replace(target)


def remove_partial_files(path: Path) -> None:
    """Those that a killed process left. The caller must know that nobody is writing `path`."""
    for partial in path.parent.glob(f".{glob.escape(path.name[:100])}.{'?' * 12}.partial"):
        partial.unlink(missing_ok=True)


@contextmanager
def _removed_at_the_end(path: Path) -> Iterator[None]:
    """Also when SIGTERM or SIGHUP ends the process, unless the program handles those itself."""

    def remove_and_end(number: int, _: object) -> None:
        path.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    is_main = threading.current_thread() is threading.main_thread()
    fatal = [one for one in signal.Signals if is_main and one.name in ("SIGTERM", "SIGHUP")]
    taken = [one for one in fatal if signal.getsignal(one) == signal.SIG_DFL]
    try:
        for number in taken:
            signal.signal(number, remove_and_end)
        yield
    finally:
        path.unlink(missing_ok=True)
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
