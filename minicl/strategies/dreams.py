"""A picture of what a generator has made up, with a row for each task."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from minicl.backend import Array
from minicl.continual import Task
from minicl.errors import require
from minicl.plotting import FEW_TASKS, new_figure, save_or_show, spread
from minicl.strategies.templates import squared_distances

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS, COMPARED = 12, 500  # dreams in a row; real examples of each task to compare them with


def nearest_task(dreams: Array, tasks: Sequence[Task]) -> Array:
    """Return the number of each dream's task: the one that has the nearest real example."""
    real = (task.sample(COMPARED).train_data()[0] for task in tasks)
    return np.argmin([squared_distances(dreams, x).min(axis=1) for x in real], axis=0)


def plot_by_task(dreams: Array, tasks: Sequence[Task], path: str | Path | None) -> Figure:
    """Draw the first few `dreams` of each task, and say what share of all dreams that task has."""
    shape = tasks[0].dataset.shape
    is_image = len(shape) > 1 and shape[2:] in [(), (1,), (3,)]
    require(is_image and math.prod(shape) == dreams.shape[1], "only images can be drawn")
    owners, shown = nearest_task(dreams, tasks), spread(len(tasks), FEW_TASKS)
    images = ((dreams - dreams.min()) / (np.ptp(dreams) or 1)).reshape(-1, *shape)

    sheet = np.zeros((len(shown), COLUMNS, *shape))
    for row, t in zip(sheet, shown, strict=True):
        own = images[owners == t][:COLUMNS]
        row[: len(own)] = own
    figure, (axes,) = new_figure(size=(8, 0.8 + 0.55 * len(shown)), on_screen=path is None)
    axes.imshow(np.vstack([np.hstack(list(row)) for row in sheet]), cmap="gray")
    labels = [f"{tasks[t].name}: {np.mean(owners == t):.0%}" for t in shown]
    axes.set_yticks((np.arange(len(shown)) + 0.5) * shape[0], labels, parse_math=False)
    axes.set(xticks=[], title="Dreams, by the task that they resemble", ylabel="Share of dreams")
    return save_or_show(figure, path)
