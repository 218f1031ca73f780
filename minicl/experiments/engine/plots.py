"""What the plots of all reports share."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from minicl import plotting
from minicl.experiments.engine.settings import Settings, without_files

if TYPE_CHECKING:
    from matplotlib.axes import Axes

T = TypeVar("T")
MOST_LINES = 10  # as many as there are colours


def label(config: Settings, names: Sequence[str]) -> str:
    """Describe `config` for a legend. A $ is escaped, or Matplotlib would read a formula."""
    return textwrap.fill(without_files(config.describe(names)), 45).replace("$", r"\$")


def with_error_bars(
    axes: Axes,
    x: Sequence[float],
    samples: Sequence[Sequence[float]],
    i: int,
    name: str,
    style: str = "o-",
) -> None:
    """Means over seeds, with one SD either way wherever there are several.

    `i` picks the colour. Matplotlib leaves the name "_" out of the legend.
    """
    sds = [float(np.std(values, ddof=1)) if len(values) > 1 else np.nan for values in samples]
    means = [float(np.mean(values)) for values in samples]
    axes.errorbar(
        x, means, sds, fmt=f"{style}C{i % 10}", markersize=4, capsize=3, label=name or "minicl"
    )


def spread(items: list[T], most: int) -> list[T]:
    """At most `most` of the items, evenly spaced from the first to the last."""
    return [items[i] for i in plotting.spread(len(items), most)]


def with_band(
    axes: Axes, curves: Sequence[Mapping[float, float]], i: int, name: str, line: str = "-"
) -> None:
    """Draw the mean of `curves`, one for each seed, in colour `i` and in a band of ± 1 SD."""
    x = sorted({point for curve in curves for point in curve})
    y = np.ma.masked_invalid([[curve.get(point, np.nan) for point in x] for curve in curves])
    mean, style = y.mean(axis=0), f"{'o' * (len(x) <= 30)}{line}C{i % 10}"
    axes.plot(x, mean.filled(np.nan), style, markersize=3, linewidth=1.2, label=name)
    if len(curves) > 1:
        sd = y.std(axis=0, ddof=1)
        low, high = (mean - sd).filled(np.nan), (mean + sd).filled(np.nan)
        axes.fill_between(x, low, high, color=f"C{i % 10}", alpha=0.2, linewidth=0)


def some_lines(axes: Axes, lines: list[T], most: int = MOST_LINES) -> list[T]:
    """Return as many of the `lines` as a plot can show. If that is not all, say so on the plot."""
    if len(lines) > most:
        axes.set_title(f"{most} of {len(lines):,} shown", loc="right", size="small")
    return spread(lines, most)


def finish(axes: Axes, xlabel: str, ylabel: str, beside: bool = False) -> None:
    """Add the labels, a grid and, if anything has a name, a legend: inside, or `beside` it."""
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.grid(alpha=0.3)
    if axes.get_legend_handles_labels()[0]:
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if beside else {}
        axes.legend(fontsize="small", **place)
