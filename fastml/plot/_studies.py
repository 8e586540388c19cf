"""Figures of a `Comparison`."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fastml._core.arrays import Floats
from fastml.model_selection import Comparison
from fastml.model_selection.comparison import name_of
from fastml.plot._style import axes, finish, literal, series_style


def methods_by_dataset(
    comparison: Comparison, metric: str = "average_precision", *, ax: Any = None
) -> Any:
    """Each method's mean and standard deviation in each setting."""
    ax = axes(ax, n_series=len(comparison.methods))
    places = np.arange(len(comparison.settings))
    for number, method in enumerate(comparison.methods):
        offset = 0.7 * ((number + 0.5) / len(comparison.methods) - 0.5)
        found = [comparison.values(metric, setting, method) for setting in comparison.settings]
        _draw(ax, places + offset, found, method, number, linestyle="none")
    names = [literal(name_of(setting)) for setting in comparison.settings]
    ax.set_xticks(places, names, rotation=30, ha="right")
    for place in places[1::2]:
        ax.axvspan(place - 0.5, place + 0.5, color="0.95", zorder=0)
    return finish(ax, "", metric)


def metric_by_noise(
    comparison: Comparison,
    metric: str = "average_precision",
    *,
    dataset: str | None = None,
    ax: Any = None,
) -> Any:
    """A line for each method over the levels of noise of `dataset`, which one set need not name."""
    noisy = [(name, level) for name, level in comparison.settings if level is not None]
    settings = sorted(setting for setting in noisy if dataset in (None, setting[0]))
    if len({name for name, _ in settings}) != 1:
        raise ValueError(f"Pass one of the noisy sets as dataset: {sorted({n for n, _ in noisy})}.")
    ax = axes(ax, n_series=len(comparison.methods))
    levels = [level for _, level in settings]
    for number, method in enumerate(comparison.methods):
        found = [comparison.values(metric, setting, method) for setting in settings]
        _draw(ax, levels, found, method, number)
    ax.set(xticks=levels, title=literal(settings[0][0]))
    noise_kind = next(record["noise_kind"] for record in comparison.records if record["noise_kind"])
    return finish(ax, noise_kind, metric)


def sensitivity(
    comparison: Comparison, parameter: str, metric: str = "average_precision", *, ax: Any = None
) -> Any:
    """A line for each setting over the values of `parameter`, from a study of a `sweep`."""
    prefix = parameter.rpartition("__")[2] + "="
    methods = [method for method in comparison.methods if method.startswith(prefix)]
    if not methods:
        raise ValueError(f"No method is named {prefix}VALUE. Make them with model_selection.sweep.")
    values: list[Any] = [literal(method.removeprefix(prefix)) for method in methods]
    with suppress(ValueError):  # values that are not numbers keep their order
        numbers = [float(value) for value in values]
        in_order = sorted(zip(numbers, methods, strict=True))
        values = [value for value, _ in in_order]
        methods = [method for _, method in in_order]
    ax = axes(ax, n_series=len(comparison.settings))
    for number, setting in enumerate(comparison.settings):
        found = [comparison.values(metric, setting, method) for method in methods]
        _draw(ax, values, found, name_of(setting), number)
    if isinstance(values[0], float):
        ax.set_xscale("log" if 0 < 100 * values[0] <= values[-1] else "linear")
        ax.set_xticks(values, [f"{value:g}" for value in values])
        ax.minorticks_off()
    return finish(ax, prefix[:-1], metric)


def critical_difference(
    comparison: Comparison,
    metric: str = "average_precision",
    *,
    alpha: float = 0.05,
    control: str | None = None,
    ax: Any = None,
) -> Any:
    """Mean ranks, best on the left. A bar joins methods that Nemenyi's test cannot tell apart.

    With a `control`, the one bar covers the ranks that Bonferroni-Dunn's cannot tell from its own.
    """
    test = comparison.friedman(metric, alpha=alpha)
    ranks = np.array(list(test.mean_ranks.values()))
    count = len(test.mean_ranks)
    if control is None:
        difference = test.critical_difference
        name_of_test = "Nemenyi"
        reach = np.searchsorted(ranks, ranks + difference) - 1
        bars = []
        for i, end in enumerate(reach):
            is_covered = end <= reach[:i].max(initial=0)  # by an earlier bar
            if end > i and not is_covered:
                bars.append(ranks[[i, end]])
    else:
        test.against(control)  # it checks the name
        difference = test.bonferroni_dunn_difference(alpha)
        name_of_test = "Bonferroni-Dunn"
        bars = [np.clip(test.mean_ranks[control] + np.array([-difference, difference]), 1, count)]
    top = 0.4 * len(bars) + 0.8
    half = (count + 1) // 2
    width = max(7, 5.5 + 0.17 * max(map(len, test.mean_ranks)))
    ax = axes(ax, width, 1.4 + 0.3 * (top + half))
    margin = 0.05 * count
    for level, ends in enumerate(bars, 1):
        ax.plot(ends, [0.4 * level] * 2, color="C3", linewidth=4, zorder=3)
    for place, (name, rank) in enumerate(test.mean_ranks.items()):
        if place < half:
            edge = 1 - margin
            depth = top + place
            alignment = "right"
        else:
            edge = count + margin
            depth = top + count - 1 - place
            alignment = "left"
        ax.plot([rank, rank, edge], [0, depth, depth], color="0.3", linewidth=1)
        ax.text(edge, depth, f" {literal(name)} ({rank:.2f}) ", ha=alignment, va="center")
    ax.set(
        xlim=(1 - margin, count + margin),
        ylim=(top + half - 0.5, 0),
        yticks=[],
        xticks=range(1, count + 1, 1 + count // 13),
    )
    ax.xaxis.tick_top()
    ax.spines[["left", "right", "bottom"]].set_visible(False)
    title = f"mean rank by {metric}; {name_of_test} critical difference {difference:.2f}"
    ax.set_title(title.replace("_", " "), fontsize="medium")
    return ax


def _draw(
    ax: Any, x: Any, found: Sequence[Floats | None], name: str, number: int, **style: Any
) -> None:
    """A failed cell leaves a gap."""
    means = [np.nan if values is None else values.mean() for values in found]
    spreads = [0 if values is None or len(values) < 2 else values.std(ddof=1) for values in found]
    if all(values is None for values in found):
        name += " (failed)"
    ax.errorbar(
        x, means, spreads, label=literal(name), elinewidth=0.7, **series_style(number), **style
    )
