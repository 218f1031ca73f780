"""Showing a dataset to a person: how it was read, a few of its examples, and a contact sheet."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from minicl.backend import Array
from minicl.data.dataset import Dataset
from minicl.data.own.choices import OPTIONS, flag
from minicl.data.own.pixels import as_squares
from minicl.errors import require
from minicl.plotting import new_figure, save_or_show
from minicl.tables import markdown_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BRIEF = ("kind", "size", "labels", "left out", "scaling", "split", "passed over")
ACROSS, MOST_TILES = 10, 100  # images in a row of the contact sheet, and on all of it


def summary(dataset: Dataset) -> str:
    """Return the main decisions about a user's data, in a line and without their reasons."""
    said = [(topic, dataset.description[topic]) for topic in BRIEF if topic in dataset.description]
    brief = [f"{topic}: {text.partition(', since')[0]}" for topic, text in said]
    sizes = (
        f"{len(dataset.x_train):,} + {len(dataset.x_test):,} examples, {dataset.classes} classes"
    )
    return " ".join(f"{dataset.name}: {'; '.join([sizes, *brief])}".split())


def describe(dataset: Dataset) -> str:
    """Return each decision with its option, a few examples, and the size of each class."""
    blocks, names = [repr(dataset)], _class_names(dataset)
    if said := dataset.description:
        lines = [f"{t + ':':<13}{' '.join(said[t].split())}  [{flag(OPTIONS[t])}]" for t in said]
        blocks.append("\n".join(["How it was read, and the option that changes it:", *lines]))

    rows = _of_each_class(dataset, 1)[:5]
    x = dataset.x_train[rows].reshape(len(rows), -1) / (
        255 if dataset.x_train.dtype == np.uint8 else 1
    )
    if dataset.is_table:
        values = x[:, :6]
        header = [f"feature {i + 1}" for i in range(values.shape[1])]
    else:
        header, values = ["lowest", "mean", "highest"], np.c_[x.min(1), x.mean(1), x.max(1)]
    labels = [names[c] for c in dataset.y_train[rows]]
    table = [[name, *(f"{v:.2f}" for v in row)] for name, row in zip(labels, values, strict=True)]
    blocks.append(
        "A few training examples, after scaling:\n\n" + markdown_table(["label", *header], table)
    )

    counts = (np.bincount(y, minlength=dataset.classes) for y in (dataset.y_train, dataset.y_test))
    blocks.append(
        markdown_table(["class", "training", "test"], [*zip(names, *counts, strict=True)])
    )
    return "\n\n".join([*blocks, f"Fingerprint of the contents: {dataset.digest}"])


def contact_sheet(dataset: Dataset, path: str | Path | None = None) -> Figure:
    """Draw training images of each class with their labels. Save that in `path`, or show it."""
    rows = _of_each_class(dataset, max(1, min(ACROSS, MOST_TILES // dataset.classes)))[:MOST_TILES]
    x = as_squares(dataset.x_train[rows]).astype(np.float32)
    require(
        x.ndim > 2 and not dataset.is_table,
        f"a contact sheet needs images, but {dataset.name} is a table; if its rows are square "
        "images, give --kind images",
    )
    if x.ndim == 4:  # the first three channels as colours, or else the first as grey
        x = x[..., :3] if x.shape[3] >= 3 else x[..., 0]
    x /= 255 if dataset.x_train.dtype == np.uint8 else 1
    low, high = min(x.min(), 0), max(x.max(), 1)  # so images that are too dark also look dark
    down, names = math.ceil(len(rows) / ACROSS), _class_names(dataset)
    figure, (axes,) = new_figure(size=(ACROSS, 1.2 * down + 0.4), on_screen=path is None)
    height, width = 0.9 * np.array(x.shape[1:3]) / max(x.shape[1:3])
    for k, (image, label) in enumerate(zip(x, dataset.y_train[rows], strict=True)):
        left, top = k % ACROSS, 1.2 * (k // ACROSS)
        box = (left, left + width, top + height, top)
        axes.imshow((image - low) / (high - low), "gray", vmin=0, vmax=1, extent=box)
        name = names[label] if len(names[label]) < 15 else f"{names[label][:7]}…{names[label][-6:]}"
        axes.text(left, top - 0.04, name, size="small", parse_math=False)
    axes.set(xlim=(0, ACROSS), ylim=(1.2 * down - 0.25, -0.25))
    axes.set_title(dataset.name, parse_math=False)
    axes.set_axis_off()
    return save_or_show(figure, path)


def _class_names(dataset: Dataset) -> list[str]:
    names = dataset.class_names or ()
    return [*names, *map(str, range(len(names), dataset.classes))]


def _of_each_class(dataset: Dataset, count: int) -> Array:
    """Return the rows of `count` training examples of each class, from all over the class."""
    each = [np.flatnonzero(dataset.y_train == c) for c in range(dataset.classes)]
    return np.concatenate([rows[:: max(1, len(rows) // count)][:count] for rows in each])
