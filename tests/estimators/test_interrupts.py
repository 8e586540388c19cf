"""Ctrl-C reaches Python within kernels that would never end. bench.interrupts times how soon."""

import faulthandler
import os
import signal
import sys
import threading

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

# A deaf kernel never returns, so only ending the process can report it.
WATCHDOG_SECONDS = 120


@pytest.fixture(scope="module")
def large():
    rng = np.random.default_rng(0)
    return rng.random((20_000, 40)), rng.random((20_000, 8)) < 0.3


def assert_is_interrupted(work):
    def for_ever():
        while True:
            work()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    faulthandler.dump_traceback_later(WATCHDOG_SECONDS, exit=True, file=sys.__stderr__)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            for_ever()
    finally:
        timer.cancel()
        faulthandler.cancel_dump_traceback_later()
        signal.signal(signal.SIGINT, previous)


@pytest.mark.slow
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
    assert_is_interrupted(lambda: neighbors.knn_graph(np.tile(large[0], (200, 1))))
