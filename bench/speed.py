"""Compiled kernels, their twins and the peers, side by side on one and two threads."""

import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np

from bench import data, limits
from bench.measure import IS_TOY, in_new_process, once, once_with_memory, side_by_side
from bench.report import Report, run
from bench.suite import WORKLOADS, inputs
from bench.suite.kernels import KERNELS, THREADED_KERNELS
from bench.suite.tasks import TASKS, over_tagged
from bench.suite.workload import CONTENDERS, on_threads

THREADS = (1, 2)
REPEATS = 1 if IS_TOY else 5
# A twin or peer that is slower than this runs once: it has nothing to compile or load.
_MAX_REPEATED_SECONDS = 3

# For the ranking metrics' shape and call, the least speed-up over scikit-learn.
METRIC_TARGETS = {("1000x20", "first"): 1, ("20000x50", "later"): 500}
# For each task, whom it is set beside and the least speed-up. Yahoo is judged by its mean.
TARGETS = {
    "swim/arts_full": ("peer", 100),
    "swim/scene": ("twin", 2),
    "inductive-swim": ("twin", 4),
    "pmlld-paper": ("peer", 1 / 1.5),
    "pmlld": ("peer", 1 / 2),
    "noise-aware/scene": ("peer", 1 / 4),
    "noise-aware/yeast": ("peer", 1 / 4),
    "predict-singly": ("peer", 2),
    "knn-graph/20000x100": ("peer", 1.7),
    "knn-graph": ("peer", 3),
    "ranking-metrics/20000x50": ("peer", METRIC_TARGETS["20000x50", "later"]),
    "ranking-metrics/10000x5000": ("peer", 30),
}


class Cold(NamedTuple):
    seconds: float
    megabytes: float
    answer: Any


def first_call(name: str, contender: str, n_threads: int) -> Cold:
    workload = WORKLOADS[name]()
    with on_threads(n_threads):
        timing, megabytes = once_with_memory(workload.contenders()[contender])
        return Cold(timing.seconds, megabytes, workload.answer_of(contender, timing.result))


def race(name: str, n_threads: int) -> tuple[dict[str, Cold], dict[str, float]]:
    """Each contender's first call in a process of its own, then its warm time in this one."""
    workload = WORKLOADS[name]()
    contenders = workload.contenders()
    start = first_call if IS_TOY else partial(in_new_process, first_call)
    cold = {contender: start(name, contender, n_threads) for contender in contenders}
    for other in cold.values():
        workload.assert_agree(cold["compiled"].answer, other.answer)
    warm = {contender: first.seconds for contender, first in cold.items()}
    quick = [c for c in warm if c == "compiled" or warm[c] < _MAX_REPEATED_SECONDS]
    with on_threads(n_threads):
        timings = side_by_side(*map(contenders.get, quick), repeats=REPEATS)
    return cold, warm | {contender: t.seconds for contender, t in zip(quick, timings, strict=True)}


def show(seconds: float) -> str:
    return f"{seconds * 1e3:,.{1 if seconds < 0.1 else 0}f}"


def tasks(report: Report) -> None:
    if generated := inputs.generated_sets():
        print(f"\nGenerated data stands in for {', '.join(generated)}.")
    report.table("warm (cold) ms", "threads", *CONTENDERS, "over twin", "over peer")
    speed_ups, megabytes = {}, {}
    for name in TASKS:
        for n_threads in THREADS:
            cold, warm = race(name, n_threads)
            ratios = {other: warm[other] / warm["compiled"] for other in warm}
            report.row(
                name,
                n_threads,
                *(
                    f"{show(warm[c])} ({show(cold[c].seconds)})" if c in warm else ""
                    for c in CONTENDERS
                ),
                *(f"{ratios[c]:,.2f}x" if c in warm else "" for c in CONTENDERS[1:]),
            )
            speed_ups[name, n_threads] = ratios
            megabytes[name] = {contender: first.megabytes for contender, first in cold.items()}
    for n_threads in THREADS:
        mean = geometric_mean(speed_ups[f"swim/{name}", n_threads]["peer"] for name in data.YAHOO)
        report.target(f"swim/Yahoo on {n_threads}: {mean:.1f}x the peer, at least 8x", mean >= 8)
    for (name, n_threads), ratios in speed_ups.items():
        if target := TARGETS.get(name, TARGETS.get(name.partition("/")[0])):
            other, least = target
            report.target(
                f"{name} on {n_threads}: {ratios[other]:.2f}x the {other}, at least {least:.3g}x",
                ratios[other] >= least,
            )
    ours, _, peer = megabytes["swim/arts_full"].values()
    report.target(
        f"swim/arts_full: {ours:,.0f} MB, under 300 and a tenth of the peer's {peer:,.0f}",
        ours < min(300, peer / 10),
    )


def kernels(report: Report) -> None:
    report.table("limit", *(f"{n_threads} thread" + "s" * (n_threads > 1) for n_threads in THREADS))
    for title, rate in {
        "float64 GEMM, GFLOP/s": partial(limits.gemm_rate, "float64"),
        "float32 GEMM, GFLOP/s": partial(limits.gemm_rate, "float32"),
        "reading memory, GB/s": partial(limits.bandwidth, 1e4 * inputs.size(40_000)),
    }.items():
        report.row(title, *(f"{held_to(n_threads, rate) / 1e9:.0f}" for n_threads in THREADS))
    report.table(
        "warm ms", "1 thread", "2 threads", "gain", "twin on 2", "limit", "share on 1", "on 2"
    )
    gains = {}
    for name, build in KERNELS.items():
        workload = build()
        ours, twin = workload.contenders().values()
        one, two = side_by_side(*(partial(held_to, n, ours) for n in THREADS), repeats=REPEATS)
        reference = held_to(2, partial(once, twin))
        for result in one.result, two.result:
            workload.assert_agree(workload.answer(result), workload.answer(reference.result))
        bound = ["", "", ""]  # for a kernel whose work is not counted
        if workload.cost is not None:
            least = [held_to(n, partial(limits.least_seconds, workload.cost)) for n in THREADS]
            shares = f"{least[0] / one.seconds:.0%}", f"{least[1] / two.seconds:.0%}"
            bound = [workload.cost.resource, *shares]
        gains[name] = one.seconds / two.seconds
        report.row(
            name,
            show(one.seconds),
            show(two.seconds),
            f"{gains[name]:.2f}x" if name in THREADED_KERNELS else "serial",
            show(reference.seconds),
            *bound,
        )
    slow = [name for name in THREADED_KERNELS if gains[name] < 1.6]
    report.target(f"kernels that gain under 1.6x: {', '.join(slow) or 'none'}", not slow)


def held_to(n_threads: int, work: Any) -> Any:
    with on_threads(n_threads):
        return work()


def ranking_metrics(report: Report) -> None:
    """A first call has a process to itself. It includes starting Numba, but not other imports."""
    report.table("three ranking metrics", "threads", "call", "fastml", "scikit-learn", "speed-up")
    speed_ups = {}
    for shape, title in ("1000x20", "1,000 x 20"), ("20000x50", "20,000 x 50"):
        name = f"ranking-metrics/{shape}"
        WORKLOADS[name]().run()  # fills Numba's cache
        for n_threads in THREADS:
            cold, warm = race(name, n_threads)
            first = {contender: call.seconds for contender, call in cold.items()}
            for call, seconds in ("first", first), ("later", warm):
                ours = seconds["compiled"]
                peer = seconds["peer"]
                speed_ups[shape, call, n_threads] = peer / ours
                times = f"{show(ours)} ms", f"{show(peer)} ms"
                report.row(title, n_threads, call, *times, f"{peer / ours:.0f}x")
    for (shape, call), least in METRIC_TARGETS.items():
        worst = min(speed_ups[shape, call, n_threads] for n_threads in THREADS)
        report.target(
            f"a {call} call at {shape} is {worst:.1f}x scikit-learn's, at least {least}x",
            worst >= least,
        )


def peers(report: Report) -> None:
    """Warm times beside scikit-learn, which does like work for other models."""
    tasks = {
        "swim/arts": "SWIM, arts; PLSCanonical",
        "swim/social": "SWIM, social; PLSCanonical",
        "pmlld/scene": "PMLLD, scene; KernelRidge",
        "pmlld/yeast": "PMLLD, yeast; KernelRidge",
        "noise-aware/scene": "NoiseAwareClassifier, scene; KernelRidge",
    }
    report.table(
        "task; peer", "threads", "fastml, ms", "our NumPy twin", "peer", "peer's time over ours"
    )
    is_quick = []
    for name, title in tasks.items():
        contenders = WORKLOADS[name]().contenders()
        for n_threads in THREADS:
            with on_threads(n_threads):
                times = [
                    t.seconds for t in side_by_side(*contenders.values(), repeats=min(3, REPEATS))
                ]
            report.row(title, n_threads, *map(show, times), f"{times[2] / times[0]:.2f}")
            is_quick += [times[0] <= 2 * times[2]] * name.startswith("pmlld")
    report.target("PMLLD within 2x KernelRidge", all(is_quick))


def start_up(report: Report) -> None:
    """Whole processes that import, read emotions, fit and predict."""
    programs = {
        "KernelRidge": "from sklearn.kernel_ridge import KernelRidge as K; m = K(kernel='rbf')",
        **{
            name: f"from fastml import {name}; m = {name}()"
            for name in (["SWIM"] if IS_TOY else ["SWIM", "PMLLD", "NoiseAwareClassifier"])
        },
    }
    ending = "; import numpy; X, Y = numpy.load('data.npz').values(); m.fit(X, Y).predict(X)"
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "data.npz"), *over_tagged("emotions"))

        def process(name: str, cache: str = "warm") -> None:
            environment = os.environ | {
                "NUMBA_CACHE_DIR": str(Path(folder, "cache", cache)),
                # Without bytecode, compiling Python would swamp the difference.
                "PYTHONDONTWRITEBYTECODE": "",
            }
            command = [sys.executable, "-W", "ignore", "-c", programs[name] + ending]
            subprocess.run(command, check=True, cwd=folder, env=environment)

        timings = side_by_side(*(partial(process, name) for name in programs), repeats=REPEATS)
        report.table("new process", "seconds", "over KernelRidge's", "with nothing compiled yet")
        ratios = {}
        for name, timing in zip(programs, timings, strict=True):
            ratios[name] = timing.seconds / timings[0].seconds
            first = once(partial(process, name, cache=name)).seconds
            report.row(name, f"{timing.seconds:.2f}", f"{ratios[name]:.2f}", f"{first:.2f}")
    report.target("at most 1.5 times KernelRidge's time", max(ratios.values()) <= 1.5)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The data does not pin down")
    run(__doc__, tasks, kernels, peers, ranking_metrics, start_up)
