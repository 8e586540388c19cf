"""Ctrl-C reaches Python while the kernels run. Each job would take minutes if it did not."""

import signal
import subprocess
import sys

import pytest

SCRIPT = """
import os, signal, threading
import numpy as np
from fastml import *
signal.signal(signal.SIGINT, signal.default_int_handler)
rng = np.random.default_rng(0)
X, Y = rng.random((400_000, 40)), rng.random((400_000, 8)) < 0.3
threading.Timer(1.5, os.kill, (os.getpid(), signal.SIGINT)).start()
{}
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    "job",
    [
        "SWIM(tol=0, max_iter=10**9, lambda_w=0).fit(X, Y).predict(X)",
        "InductiveSWIM().fit(X, Y).predict(X)",
        "neighbors.knn_graph(X)",
        "PMLLD().fit(X, Y)",
        "NoiseAwareClassifier().fit(X, Y)",
    ],
)
def test_ctrl_c_stops_long_work(job):
    command = [sys.executable, "-c", SCRIPT.format(job)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert done.returncode == -signal.SIGINT
    assert "KeyboardInterrupt" in done.stderr
