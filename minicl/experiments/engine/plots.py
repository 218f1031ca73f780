"""What the plots of all reports share."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from minicl.experiments.engine.settings import Settings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

T = TypeVar("T")


def label(config: Settings, names: Sequence[str]) -> str:
    """Describe `config` for a legend. A $ is escaped, or Matplotlib would read a formula."""
    short = re.sub(r"[^ +]*\.py:", "", config.describe(names))  # of FILE.py:CLASS, the class
    return short.replace("$", r"\$")


def with_error_bars(
    axes: Axes, x: Sequence[float], samples: Sequence[Sequence[float]], i: int, name: str
) -> None:
    """Means over seeds, with one SD either way wherever there are several.

    `i` picks the colour. Matplotlib leaves the name "_" out of the legend.
    """
    sds = [float(np.std(values, ddof=1)) if len(values) > 1 else np.nan for values in samples]
    means = [float(np.mean(values)) for values in samples]
    axes.errorbar(
        x, means, sds, fmt=f"o-C{i % 10}", markersize=4, capsize=3, label=name or "minicl"
    )


def spread(items: list[T], most: int) -> list[T]:
    """At most `most` of the items, evenly spaced from the first to the last."""
    return [items[round(i)] for i in np.linspace(0, len(items) - 1, min(len(items), most))]


def finish(axes: Axes, xlabel: str, ylabel: str) -> None:
    """Add the labels, a grid and, if anything has a name, a legend."""
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.grid(alpha=0.3)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize="small")
