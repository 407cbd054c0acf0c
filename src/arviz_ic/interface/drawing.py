"""What the plots share: axes, legends, and labels that stay text."""

from typing import Any

import numpy as np

from arviz_ic.errors import require
from arviz_ic.interface.text import printable
from arviz_ic.kernels import Array
from arviz_ic.results.criterion import Criterion

MARKERS = "s^Dv<>ph*"  # for the observations that are named in the legend


def scatter(ax: Any, x: Array, y: Array, named: dict[int, str]) -> None:
    many = len(x) > 2000
    ax.plot(x, y, ".", color="C0", markersize=2 if many else 6, alpha=0.6, rasterized=many)
    for number, (marker, (place, name)) in enumerate(zip(MARKERS, named.items(), strict=False)):
        # The space keeps Matplotlib from hiding a label that starts with an underscore.
        style = {"color": f"C{number + 1}", "markerfacecolor": "none", "markersize": 9}
        ax.plot(x[place], y[place], marker, label=f" {short(name)}", **style)


def bars(ax: Any, x: Array, y: Array, error: Array, **style: Any) -> None:
    """Level error bars, as one broken line."""
    ends = x[:, None] + error[:, None] * [-1, 1, np.nan]
    ax.plot(ends.ravel(), y.repeat(3), solid_capstyle="butt", **style)


def axes(ax: Any, height: float = 4.6) -> Any:
    if ax is not None:
        return ax
    pyplot = require("matplotlib.pyplot", "plots")
    ax = pyplot.subplots(figsize=(7.5, height), layout="constrained")[1]
    # Ticks take most of a picture's time, and each spine in the layout places them all again.
    ax.locator_params(nbins=4)
    ax.spines[:].set_in_layout(False)
    return ax


def finish(ax: Any, title: str) -> Any:
    """Put the legend under the axis label, where it covers nothing."""
    from matplotlib.transforms import offset_copy

    ax.set_title(title, y=1, parse_math=False)
    drop = 24 + 13 * len(ax.get_xlabel().splitlines())
    below = offset_copy(ax.transAxes, ax.figure, y=-drop, units="points")
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
    for text in ax.legend(ncols=2, frameon=False, fontsize="small", **place).get_texts():
        text.set_parse_math(False)
    return ax


def axis_label(criterion: Criterion) -> str:
    return f"{criterion.title} ({criterion.scale}; lower is better)"


def short(name: object, most: int = 36) -> str:
    text = printable(" ".join(str(name).split()))
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-most // 2 :]}"
