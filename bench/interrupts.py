"""How long each estimator can keep Ctrl-C waiting, on large data."""

import signal
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import fastml
from bench.report import Report, run
from fastml import datasets

_WATCHED_SECONDS = 6


def longest_wait(work: Callable[[], Any]) -> tuple[float, str]:
    """The longest that a signal went unhandled, and the line at which it then was."""
    start = last = time.perf_counter()
    longest = 0.0, ""

    def note(_: int, frame: Any) -> None:
        nonlocal last, longest
        now = time.perf_counter()
        place = f"{frame.f_globals['__name__']}.{frame.f_code.co_name}"
        longest = max(longest, (now - last, place))
        last = now
        if now - start > _WATCHED_SECONDS:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, note)
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    with suppress(KeyboardInterrupt, MemoryError):  # a refusal keeps nobody waiting
        work()
    signal.setitimer(signal.ITIMER_REAL, 0)
    return max(longest, (time.perf_counter() - last, "stopping"))


def waits(report: Report) -> None:
    warnings.simplefilter("ignore")
    data = datasets.make_multilabel(
        100_000, n_features=100, n_labels=20, false_candidate_rate=0.2, random_state=0
    )
    report.table("100,000 x 100, 20 labels", "longest wait, s", "in")
    slow = []
    for name in fastml.__all__:
        if hasattr(method := getattr(fastml, name), "predict"):
            method().fit(data.X[:100], data.Y[:100]).predict(data.X[:9])
            seconds, place = longest_wait(lambda m=method: m().fit(data.X, data.Y).predict(data.X))
            report.row(name, f"{seconds:.2f}", place)
            if seconds > 1 and place.startswith(("fastml", "stopping")):
                slow.append(name)
    report.target(f"over a second in our own code: {', '.join(slow) or 'none'}", not slow)


if __name__ == "__main__":
    run(__doc__, waits)
