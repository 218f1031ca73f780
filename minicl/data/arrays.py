"""From arrays as people have them to a `Dataset`: labels numbered, values scaled, a test set."""

import math
import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from minicl.backend import Array
from minicl.data.columns import Columns
from minicl.data.dataset import Dataset, rows_of_each
from minicl.data.labels import number_labels, number_tasks
from minicl.data.limits import require_size
from minicl.data.listing import reading
from minicl.data.steps import Step, run_steps
from minicl.errors import InputError, require
from minicl.seeding import random_stream

TEST_SHARE = 0.2


class Examples(NamedTuple):
    x: Array
    y: Array
    where: str  # they came from, for messages


class Raw(NamedTuple):
    """A user's data as it was read: not yet numbered, scaled, or given a test set."""

    name: str
    train: Examples
    test: Examples | None
    columns: Columns | None = None
    tasks: Array | None = None  # each example's task as text: training, and then test


def from_arrays(
    x: ArrayLike,
    y: ArrayLike,
    x_test: ArrayLike | None = None,
    y_test: ArrayLike | None = None,
    name: str = "data",
) -> Dataset:
    """Labels may be any numbers or text, or one-hot rows. Pixels may be 0-255 or 0-1.

    Without a test set, a fifth of each class is held out, the same fifth every time.
    """
    require((x_test is None) == (y_test is None), "give both x_test and y_test, or neither")
    try:
        train = Examples(np.asarray(x), np.asarray(y), "the training set")
        test = None
        if x_test is not None:
            test = Examples(np.asarray(x_test), np.asarray(y_test), "the test set")
    except ValueError as error:
        raise InputError(f"{name} has rows of different lengths ({error})") from error
    return assemble(Raw(name, train, test))


def assemble(raw: Raw) -> Dataset:
    name, train, test, columns, task_cells = raw
    parts = [checked(part) for part in (train, test) if part is not None]
    require(
        parts[0].x.shape[1:] == parts[-1].x.shape[1:],
        f"examples have shape {parts[0].x.shape[1:]} in {train.where}, "
        f"but {parts[-1].x.shape[1:]} in {parts[-1].where}",
    )
    with reading(train.where):
        names, y = number_labels([part.y for part in parts], train.where)
    task_names, tasks = ((), None) if task_cells is None else number_tasks(task_cells)
    if test is None and tasks is not None:
        held_out = np.zeros(len(y), bool)
        for task, rows in zip(task_names, rows_of_each(tasks, len(task_names)), strict=True):
            held_out[rows] = hold_out(y[rows], f"task {task} of {train.where}")
    elif test is None:
        held_out = hold_out(y, train.where)
    else:
        held_out = np.arange(len(y)) >= len(parts[0].y)
        unseen = [names[i] for i in np.setdiff1d(y[held_out], y[~held_out])]
        if unseen:
            warnings.warn(
                f"{test.where} has classes that training lacks: {unseen[:5]}", stacklevel=2
            )
        if tasks is not None:
            for part, rows in [(train, ~held_out), (test, held_out)]:
                absent = [task_names[t] for t in np.setdiff1d(tasks, tasks[rows])]
                require(
                    not absent,
                    f"{part.where} has no example of task {', '.join(absent[:5])}; "
                    "each task needs training and test examples",
                )
    x, steps = scaled(parts, held_out, name)
    return Dataset(
        *(x[~held_out], y[~held_out], x[held_out], y[held_out], name),
        class_names=names,
        task_names=task_names,
        task_train=None if tasks is None else tasks[~held_out],
        task_test=None if tasks is None else tasks[held_out],
        columns=columns,
        steps=steps,
    )


def scaled(parts: list[Examples], held_out: Array, name: str) -> tuple[Array, tuple[Step, ...]]:
    """Return the examples of all `parts` on a scale that suits a network, and the steps taken."""
    x = np.concatenate([part.x for part in parts])
    if are_images(x):
        require_one_scale(parts)
        steps = _pixel_steps(x, name)
    else:
        steps = _table_steps(x[~held_out])
    return run_steps(steps, x), steps


def checked(part: Examples) -> Examples:
    x, y, where = checked_examples(part.x, part.where), part.y, part.where
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    elif y.ndim == 2 and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        y = y.argmax(axis=1)
    require(y.ndim == 1, f"the labels in {where} have shape {y.shape}; expected one per example")
    require(len(x) == len(y), f"{where} has {len(x):,} examples but {len(y):,} labels")
    return Examples(x, y, where)


def checked_examples(x: Array, where: str) -> Array:
    """Return `x` as rows, grey images, or images with their channels last."""
    require(x.dtype.kind in "biuf", f"the examples in {where} must be numbers, not {x.dtype}")
    require(
        2 <= x.ndim <= 4 and x.size,
        f"the examples in {where} have shape {x.shape}; expected rows or images",
    )
    require_size(x.shape, where)
    if not np.isfinite([x.min(), x.max()]).all():
        first = np.isfinite(x.reshape(len(x), -1)).all(axis=1).argmin()
        raise InputError(
            f"example {first + 1} in {where} contains NaN or infinity; remove or fill it"
        )
    if x.ndim == 4 and x.shape[1] in (1, 3) and x.shape[3] > 4:  # PyTorch puts channels first
        x = x.transpose(0, 2, 3, 1)
    return x[..., 0] if x.ndim == 4 and x.shape[3] == 1 else x


def hold_out(y: Array, where: str) -> Array:
    held_out, rng = np.zeros(len(y), bool), random_stream(0, "test split")
    for label in np.unique(y):
        members = rng.permutation(np.flatnonzero(y == label))
        held_out[members[: min(math.ceil(TEST_SHARE * len(members)), len(members) - 1)]] = True
    require(held_out.any(), f"every label in {where} occurs only once, so none can be tested on")
    return held_out


def are_images(x: Array) -> bool:
    """Rows of 16x16 or more values are; so are rows from 4x4 up, if they are within 0-255."""
    side = math.isqrt(x.shape[1])
    if x.ndim > 2 or side * side != x.shape[1]:
        return x.ndim > 2
    return side >= 16 or bool(side >= 4 and x.min() >= 0 and x.max() <= 255)


def as_squares(x: Array) -> Array:
    """Return flat rows of pixels as square images. Images stay as they are."""
    return x if x.ndim > 2 else x.reshape(len(x), math.isqrt(x.shape[1]), -1)


def require_one_scale(parts: list[Examples]) -> None:
    dim, bright = (choose(parts, key=lambda part: float(part.x.max())) for choose in (min, max))
    require(
        not (0 < dim.x.max() <= 1 and bright.x.max() > 100),
        f"values go up to {dim.x.max():g} in {dim.where}, but to {bright.x.max():g} in "
        f"{bright.where}; scale both alike",
    )


def _pixel_steps(x: Array, name: str) -> tuple[Step, ...]:
    """Make bytes, which a task divides by 255, or floats that suit the usual learning rates."""
    low, high = float(x.min()), float(x.max())
    if low >= 0 and 1 < high <= 255 and np.array_equal(x.astype(np.uint8), x):
        return (("bytes",),)
    largest = max(-low, high)
    if largest <= 10:  # 0-1, or normalised already
        return (("divide", 1),)
    if low >= 0 and high <= 255:
        return ("divide", 1), ("divide", 255)  # the first makes them float32
    warnings.warn(
        f"{name}'s values run from {low:g} to {high:g}; dividing them by {largest:g}", stacklevel=2
    )
    return (("divide", largest),)


def _table_steps(train: Array) -> tuple[Step, ...]:
    """A table's columns each have their own units, so each gets mean 0 and deviation 1."""
    mean, std = train.mean(axis=0, dtype=np.float64), train.std(axis=0, dtype=np.float64)
    varies = std > 1e-12 * np.abs(mean)
    return (("standardise", tuple(mean.tolist()), tuple(np.where(varies, std, 1).tolist())),)
