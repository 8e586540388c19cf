"""Estimators that worker processes must be able to import."""

import os
import signal
from pathlib import Path
from uuid import uuid4

from fastml import PLS, get_config
from fastml._core import threads


class Probe(PLS):
    """Logs each fit to a folder, and kills its process on the fit that is numbered `fatal`."""

    def __init__(self, *, folder=None, fatal=None):
        super().__init__(n_components=3)
        self.folder, self.fatal = folder, fatal

    def _fit(self, data):
        number = 0
        while True:
            try:
                with Path(self.folder, str(number)).open("x") as log:
                    log.write(f"{os.getpid()} {get_config()['backend']} {threads.count()}")
                break
            except FileExistsError:
                number += 1
        if number == self.fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        super()._fit(data)


class Fatal(PLS):
    def _fit(self, data):
        os._exit(1)


class Tracer(str):
    """The name of a folder, to which it logs each process that unpickles it."""

    def __reduce__(self):
        return _arrive, (str(self),)


def _arrive(folder):
    Path(folder, uuid4().hex).write_text(str(os.getpid()))
    return folder


def logs(folder):
    return [path.read_text().split() for path in Path(folder).iterdir()]
