"""Tasks, and the scenarios that make a sequence of them out of one dataset."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from types import ModuleType

import numpy as np
from numpy.typing import DTypeLike

from minicl.backend import Array
from minicl.data import Dataset, permute, rotate
from minicl.errors import require, require_choice, require_count
from minicl.seeding import random_stream

PAPER_ANGLES = (0, 22.5, 45, 67.5, 90)
SETTINGS = ("domain", "task", "class")


@dataclass(frozen=True)
class Task:
    """One thing to learn: a `dataset`, with a `name` and an optional `transform` of its examples.

    Examples are transformed when they are asked for, so a hundred tasks take the memory of one.
    A transform gets the examples as they are stored, so pixels still run from 0 to 255.
    """

    name: str
    dataset: Dataset
    transform: Callable[[Array], Array] | None = None

    @property
    def inputs(self) -> int:
        """The size of an example after the transform, which may crop it."""
        x, _ = self._prepare(self.dataset.x_train[:1], self.dataset.y_train[:1], np, np.float32)
        return x.size

    @property
    def classes(self) -> int:
        """The number of classes."""
        return self.dataset.classes

    def train_data(self, xp: ModuleType = np, dtype: DTypeLike = np.float32) -> tuple[Array, Array]:
        """Return the training data on the back end `xp`: x, (N, inputs) of `dtype`, and y, (N,)."""
        return self._prepare(self.dataset.x_train, self.dataset.y_train, xp, dtype)

    def test_data(self, xp: ModuleType = np, dtype: DTypeLike = np.float32) -> tuple[Array, Array]:
        """Return the test data, in the same form as `train_data`."""
        return self._prepare(self.dataset.x_test, self.dataset.y_test, xp, dtype)

    def _prepare(self, x: Array, y: Array, xp: ModuleType, dtype: DTypeLike) -> tuple[Array, Array]:
        x = xp.asarray(x)  # while the pixels are still bytes, there is less to send to a GPU
        if self.transform is not None:
            x = self.transform(x.copy())  # a copy, in case it works in place
        x = x.astype(dtype, order="C")  # each example contiguous, so that batches gather quickly
        if self.dataset.x_train.dtype == np.uint8:
            x /= 255
        if self.dataset.mean is not None:
            x -= xp.asarray(self.dataset.mean, dtype=dtype)
        if self.dataset.std is not None:
            x /= xp.asarray(self.dataset.std, dtype=dtype)
        return x.reshape(len(x), -1), xp.asarray(y.astype(np.int64))


def rotated(dataset: Dataset, angles: Sequence[float] = PAPER_ANGLES) -> list[Task]:
    """Make a task for each of the `angles`: all of `dataset`, turned by so many degrees.

    The images turn counter-clockwise.
    """
    dataset = _as_images(dataset, otherwise="use the permuted scenario")
    return [Task(f"{angle:g}°", dataset, partial(rotate, degrees=angle)) for angle in angles]


def _as_images(dataset: Dataset, otherwise: str) -> Dataset:
    """Rows of a square number of values are taken to be flattened images."""
    side = math.isqrt(dataset.shape[0])
    if dataset.shape == (side * side,) and side >= 4:  # 4 or 9 columns are a table
        warnings.warn(
            f"taking {dataset.name}'s rows of {side * side} values as {side}x{side} images",
            stacklevel=3,
        )
        x_train, x_test = (x.reshape(-1, side, side) for x in (dataset.x_train, dataset.x_test))
        dataset = replace(dataset, x_train=x_train, x_test=x_test)
    require(
        len(dataset.shape) in (2, 3),
        f"rotation needs images, but {dataset.name} has examples of shape {dataset.shape}; "
        f"{otherwise}",
    )
    return dataset


def split(dataset: Dataset, tasks: int = 5, setting: str = "class") -> list[Task]:
    """Divide the classes of `dataset` among `tasks` tasks: MNIST becomes 0/1, 2/3, and so on.

    In the class `setting` they keep their labels. Otherwise each task numbers its own from 0, for
    a head of its own (task) or for one that all share (domain).
    """
    require_choice("the setting", setting, SETTINGS)
    require_count("tasks", tasks)
    fewest = 1 if setting == "class" else 2  # a task with one class leaves nothing to decide
    require(
        dataset.classes >= fewest * tasks,
        f"{dataset.name} has {dataset.classes} classes, too few for {tasks} tasks of at least "
        f"{fewest} each in the {setting} setting; use fewer tasks",
    )
    require(
        setting != "domain" or dataset.classes % tasks == 0,
        f"in the domain setting tasks share their outputs, so {dataset.classes} classes must "
        f"divide evenly among the {tasks} tasks; change the tasks or the setting",
    )
    groups = np.array_split(np.arange(dataset.classes), tasks)
    return [_some_classes(dataset, int(g[0]), int(g[-1]), setting == "class") for g in groups]


def _some_classes(dataset: Dataset, first: int, last: int, keep_labels: bool) -> Task:
    names = (dataset.class_names or [*map(str, range(dataset.classes))])[first : last + 1]
    name = "/".join(names) if len(names) < 3 else f"{names[0]} to {names[-1]}"

    def pick(x: Array, y: Array, part: str) -> tuple[Array, Array]:
        rows = (first <= y) & (y <= last)
        require(
            rows.any(), f"the {part} set has no example of {name}; use more data or fewer tasks"
        )
        return x[rows], y[rows] - (0 if keep_labels else first)

    x_train, y_train = pick(dataset.x_train, dataset.y_train, "train")
    x_test, y_test = pick(dataset.x_test, dataset.y_test, "test")
    some = replace(dataset, x_train=x_train, y_train=y_train, x_test=x_test, y_test=y_test)
    if not keep_labels:
        some = replace(some, classes=len(names), class_names=tuple(names))
    return Task(name, some)


def with_new_classes(tasks: Sequence[Task]) -> list[Task]:
    """Give each of the `tasks` classes of its own, so that a 7 is another class in each of them."""
    firsts = [0, *accumulate(task.classes for task in tasks)]
    relabelled = []
    for task, first in zip(tasks, firsts, strict=False):
        old = task.dataset
        y_train, y_test = (y.astype(np.int64) + first for y in (old.y_train, old.y_test))
        new = replace(old, y_train=y_train, y_test=y_test, classes=firsts[-1], class_names=None)
        relabelled.append(replace(task, dataset=new))
    return relabelled


def mixed_rotations(dataset: Dataset, angles: Sequence[float] = PAPER_ANGLES) -> Task:
    """Make one harder task from `dataset`: its images are turned by each of `angles` in turn."""
    require(len(angles) > 0, "there must be at least one angle")

    def turn(images: Array) -> Array:
        for i, angle in enumerate(angles[: len(images)]):
            images[i :: len(angles)] = rotate(images[i :: len(angles)], angle)
        return images

    return Task("mixed rotations", _as_images(dataset, otherwise="leave it unrotated"), turn)


def permuted(dataset: Dataset, tasks: int = 5, seed: int = 0) -> list[Task]:
    """Make `tasks` tasks from `dataset`, each with its pixels or features in another order.

    The first task keeps the usual order. `seed` decides the others.
    """
    require_count("tasks", tasks)
    positions = math.prod(dataset.shape[:2])  # a pixel's channels stay together
    orders = (random_stream(seed, "permutation", t).permutation(positions) for t in range(1, tasks))
    shuffled = [
        Task(f"order {t}", dataset, partial(permute, order=order))
        for t, order in enumerate(orders, 2)
    ]
    return [Task("order 1", dataset), *shuffled]
