"""Time and memory."""

import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

# Idle BLAS and OpenMP threads spin for a while, and would slow whoever runs next.
_SETTLE_SECONDS = 0.25


class Timing(NamedTuple):
    seconds: float
    result: Any


def side_by_side(*contenders: Callable[[], Any], repeats: int = 5) -> list[Timing]:
    """The median time of each contender, taking turns, after one run to warm up."""
    results = [contender() for contender in contenders]
    rounds = [[once(contender).seconds for contender in contenders] for _ in range(repeats)]
    medians = map(median, zip(*rounds, strict=True))
    return [Timing(*pair) for pair in zip(medians, results, strict=True)]


def once(work: Callable[[], Any]) -> Timing:
    time.sleep(_SETTLE_SECONDS)
    start = time.perf_counter()
    result = work()
    return Timing(time.perf_counter() - start, result)


def time_and_memory(prepare: Callable[..., Callable[[], Any]], *args: Any) -> tuple[float, float]:
    """Seconds and peak resident megabytes of the work that `prepare` returns. Linux only.

    It runs in a new process, and memory counts from what is resident once `prepare` is done.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure_here, prepare, args).result()


def _measure_here(prepare: Callable[..., Callable[[], Any]], args: Any) -> tuple[float, float]:
    work = prepare(*args)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _peak_megabytes()
    return once(work).seconds, _peak_megabytes() - before


def _peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6
