"""What all of minicl's plots share. Matplotlib is imported only when something is drawn."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from minicl.errors import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = ["accuracy_heat_map", "learning_curves", "new_figure", "save_or_show", "width_axis"]

FEW_TASKS = 10  # up to this many, a plot names every task
LONGEST_NAME = 20  # letters of a task's name in a plot
LETTERS_ACROSS = 30  # how many fit side by side under a small plot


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


def spread(count: int, most: int) -> list[int]:
    """Pick at most `most` of the numbers 0 to `count` - 1, evenly from the first to the last."""
    return [round(i) for i in np.linspace(0, count - 1, min(count, most))]


def accuracy_heat_map(axes: Axes, R: ArrayLike, tasks: Sequence[str], title: str) -> None:
    """Draw the accuracy matrix `R` as coloured cells. An untested cell, with NaN, stays blank."""
    percent = 100 * np.asarray(R)
    rows, columns = percent.shape
    few = columns <= FEW_TASKS
    # Square cells would leave only a thin strip, if few of many tasks have been learned.
    aspect: Literal["equal", "auto"] = "equal" if few else "auto"
    image = axes.imshow(percent, vmin=0, vmax=100, cmap="viridis", aspect=aspect)
    places, names = _task_ticks(tasks[:columns])
    axes.set_xticks(places, names, parse_math=False)
    if len(names) * (1 + max(map(len, names))) > LETTERS_ACROSS:
        axes.tick_params(axis="x", labelrotation=90)
    axes.set_yticks(*_task_ticks(tasks[:rows]), parse_math=False)
    axes.set(xlabel="Tested on", ylabel="After training on", title=title)
    if max(map(len, names)) > LONGEST_NAME / 2:
        axes.tick_params(labelsize="x-small")
    if not few:  # too many cells to write a number in each
        axes.figure.colorbar(image)
        return
    size = "medium" if columns <= 5 else "x-small"
    for (i, j), value in np.ndenumerate(percent):
        if not np.isnan(value):
            colour = "white" if value < 60 else "black"
            axes.text(j, i, f"{value:.0f}", ha="center", va="center", color=colour, size=size)


def learning_curves(
    axes: Axes,
    steps: Sequence[int],
    accuracy: ArrayLike,
    ends: Sequence[int],
    tasks: Sequence[str],
    sd: ArrayLike | None = None,
) -> None:
    """Draw a line for each task j: `accuracy[i][j]` is its accuracy after `steps[i]` steps.

    A few tasks get a legend, and a dotted line at each of the `ends`, where a new task starts.
    Many get a colour scale, and only those that it names are drawn strongly.
    `sd` is shaped as `accuracy`, and adds a band of ± `sd` to each line.
    """
    percent = 100 * np.transpose(accuracy)  # (tasks, tests)
    require(sd is None or np.shape(sd) == np.shape(accuracy), "sd must have the shape of accuracy")
    bands = None if sd is None else 100 * np.transpose(sd)
    few = len(tasks) <= FEW_TASKS
    colours = [None] * len(tasks) if few else _colour_scale(axes, tasks)
    named, _ = _task_ticks(tasks)
    for j, (name, y) in enumerate(zip(tasks, percent, strict=True)):
        alpha = 1.0 if j in named else max(0.02, 5 / len(tasks))  # or they would hide each other
        label, layer = _short(name).replace("$", r"\$"), 2 + alpha
        (line,) = axes.plot(steps, y, label=label, color=colours[j], alpha=alpha, zorder=layer)
        if bands is not None:
            low, high = y - bands[j], y + bands[j]
            axes.fill_between(
                steps, low, high, color=line.get_color(), alpha=alpha / 5, linewidth=0
            )
    axes.set(xlabel="Steps", ylabel="Accuracy (%)", ylim=(0, 102))
    if few:
        for end in ends[:-1]:
            axes.axvline(end, color="grey", linestyle=":")
        axes.legend(title="Tested on", fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))


def _colour_scale(axes: Axes, tasks: Sequence[str]) -> list[Any]:
    """Draw a colour scale from the first task to the last. Returns each task's colour."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize

    scale = ScalarMappable(Normalize(0, len(tasks) - 1), "viridis")
    bar = axes.figure.colorbar(scale, ax=axes, label="Tested on")
    bar.ax.set_yticks(*_task_ticks(tasks), parse_math=False)
    return list(scale.to_rgba(np.arange(len(tasks))))


def _task_ticks(tasks: Sequence[str]) -> tuple[list[int], list[str]]:
    """Choose the tasks to name on an axis. Returns their numbers and their short names."""
    places = spread(len(tasks), FEW_TASKS if len(tasks) <= FEW_TASKS else 6)
    return places, [_short(tasks[j]) for j in places]


def _short(name: str) -> str:
    """Cut the middle out of a long name. Names often differ only at their end."""
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"
