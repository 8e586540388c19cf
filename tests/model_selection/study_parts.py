"""Estimators that worker processes must be able to import."""

import os
import signal
import time
from pathlib import Path
from uuid import uuid4

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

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
        time.sleep(0.5)  # Dask gives up a worker that dies while it is still starting
        os._exit(1)


class Slow(PLS):
    def _fit(self, data):
        time.sleep(1)
        super()._fit(data)


class LeastSquares(ClassifierMixin, BaseEstimator):
    """A user's own method, without scikit-learn's tags. It needs all labels at once."""

    def __init__(self, ridge=1.0):
        self.ridge = ridge

    def fit(self, X, Y):
        self.mean_ = Y.mean(axis=0)
        self.coef_ = np.linalg.solve(
            X.T @ X + self.ridge * np.eye(X.shape[1]), X.T @ (Y - self.mean_)
        )
        return self

    def decision_function(self, X):
        scores = X @ self.coef_ + self.mean_
        return scores - scores.mean(axis=1, keepdims=True)

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)


def size_error(Y, scores, predicted):
    return np.abs(Y.sum(axis=1) - predicted.sum(axis=1)).mean()


class Tracer(str):
    """The name of a folder, to which it logs each process that unpickles it."""

    def __reduce__(self):
        return _arrive, (str(self),)


def _arrive(folder):
    Path(folder, uuid4().hex).write_text(str(os.getpid()))
    return folder


def logs(folder):
    return [path.read_text().split() for path in Path(folder).iterdir()]
