"""What the figures share."""

from typing import Any

from fastml._runtime.extras import require

_MARKERS = "osD^v<>"


def axes(ax: Any, width: float = 7, height: float = 4, n_series: int = 0) -> Any:
    """`ax`, or new Axes that are tall enough for a legend of `n_series`."""
    if ax is None:
        pyplot = require("matplotlib.pyplot", "plot", "Plotting")
        height = max(height, 0.2 * n_series + 0.5)
        _, ax = pyplot.subplots(figsize=(width, height), layout="constrained")
    return ax


def series_style(number: int) -> dict[str, Any]:
    """Ten colours and seven markers tell seventy series apart."""
    return {"color": f"C{number % 10}", "marker": _MARKERS[number % len(_MARKERS)], "markersize": 4}


def literal(name: object) -> str:
    """A name that matplotlib shows as it is: not as maths, and not hidden from a legend."""
    text = str(name).replace("$", r"\$")
    return " " + text if text.startswith("_") else text


def finish(ax: Any, x_label: str, y_label: str, legend: bool = True) -> Any:
    ax.set(xlabel=x_label.replace("_", " "), ylabel=y_label.replace("_", " "))
    ax.spines[["top", "right"]].set_visible(False)
    if legend:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    return ax
