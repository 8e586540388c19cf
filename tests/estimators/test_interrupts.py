"""Ctrl-C reaches Python while the kernels run. Each job takes far longer than it is given."""

import os
import signal
import sys
import threading
import time

import numpy as np
import pytest
from catalogue import X, Y, output
from sklearn.base import is_classifier

from fastml import neighbors

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals"),
    pytest.mark.filterwarnings(
        "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::fastml.UncertainRateWarning"
    ),
]

# Only so that a deaf kernel fails the test; bench.interrupts holds the real limit.
DEADLINE_SECONDS = 20


@pytest.fixture(scope="module")
def large():
    rng = np.random.default_rng(0)
    return rng.random((200_000, 40)), rng.random((200_000, 8)) < 0.3


def assert_is_interrupted(work):
    def for_ever():
        while True:
            work()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    start = time.monotonic()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            for_ever()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - start < DEADLINE_SECONDS


def test_ctrl_c_stops_an_estimator_and_leaves_it_usable(estimator, large):
    expected = output(estimator)
    settings = estimator.get_params()
    endless = {"tol": 0, "max_iter": 10**9, "n_epochs": 10**9}
    estimator.set_params(**{name: value for name, value in endless.items() if name in settings})

    def work():
        estimator.fit(*large)
        return estimator.predict(large[0]) if is_classifier(estimator) else None

    assert_is_interrupted(work)
    assert np.array_equal(output(estimator.set_params(**settings), X, Y), expected)


def test_ctrl_c_stops_a_neighbour_graph(large):
    assert_is_interrupted(lambda: neighbors.knn_graph(np.tile(large[0], (2, 1))))
