"""What all of minicl's plots share. Matplotlib is imported only when something is drawn."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = ["accuracy_heat_map", "learning_curves", "new_figure", "save_or_show", "width_axis"]


def new_figure(
    panels: int = 1, size: tuple[float, float] = (5.6, 4.2), on_screen: bool = False
) -> tuple[Figure, list[Axes]]:
    """A figure with `panels` sets of axes, each of `size` inches, at most three to a row."""
    from matplotlib.figure import Figure

    columns = 2 if panels == 4 else min(panels, 3)
    rows = math.ceil(panels / columns)
    inches = (size[0] * columns, size[1] * rows)
    if on_screen:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=inches, layout="constrained")
    else:  # without pyplot, no display is needed and no global state is touched
        figure = Figure(figsize=inches, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(panels)]


def save_or_show(figure: Figure, path: str | Path | None) -> Figure:
    """Save `figure` in the file `path`, or show it if that is None. Returns the figure."""
    if path is not None:
        figure.savefig(path, dpi=120)
        return figure
    from matplotlib import pyplot

    pyplot.show()
    if shell := notebook_shell():
        # A cell that ends in this call would draw the returned figure a second time.
        def drawable_again(_: object) -> None:
            vars(figure).pop("_ipython_display_", None)
            shell.events.unregister("post_run_cell", drawable_again)

        vars(figure)["_ipython_display_"] = lambda: None
        shell.events.register("post_run_cell", drawable_again)
    return figure


def notebook_shell() -> Any:
    """IPython's shell if this program is a notebook, and otherwise None."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell if hasattr(shell, "kernel") else None


def width_axis(axes: Axes, widths: Sequence[int]) -> None:
    """A logarithmic x axis, labelled at the widths that were run."""
    ticks = sorted(set(widths))
    axes.set_xscale("log", base=2)
    axes.set_xticks(ticks, [f"{w:,}" for w in ticks], rotation=45 if len(ticks) > 7 else 0)
    axes.minorticks_off()
    axes.set_xlabel("Width")
    axes.grid(alpha=0.3)


def accuracy_heat_map(axes: Axes, R: ArrayLike, tasks: Sequence[str], title: str) -> None:
    percent = 100 * np.asarray(R)
    rows, columns = percent.shape
    image = axes.imshow(percent, vmin=0, vmax=100, cmap="viridis")
    every = math.ceil(columns / 10)
    axes.set_xticks(range(0, columns, every), tasks[::every], parse_math=False)
    axes.set_yticks(range(0, rows, every), tasks[:rows:every], parse_math=False)
    axes.set(xlabel="Tested on", ylabel="After training on", title=title)
    if every > 1:  # too many cells to write a number in each
        axes.figure.colorbar(image)
        return
    for (i, j), value in np.ndenumerate(percent):
        if np.isnan(value):  # not tested
            continue
        colour = "white" if value < 60 else "black"
        axes.text(j, i, f"{value:.0f}", ha="center", va="center", color=colour)


def learning_curves(
    axes: Axes, steps: Sequence[int], accuracy: ArrayLike, ends: Sequence[int], tasks: Sequence[str]
) -> None:
    """A line for each task's accuracy, and a dotted one wherever a new task starts."""
    for name, percent in zip(tasks, 100 * np.transpose(accuracy), strict=True):
        axes.plot(steps, percent, label=name.replace("$", r"\$"))
    for end in ends[:-1]:
        axes.axvline(end, color="grey", linestyle=":")
    axes.set(xlabel="Steps", ylabel="Accuracy (%)", ylim=(0, 102))
    if len(tasks) <= 10:
        axes.legend(title="Tested on", fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
