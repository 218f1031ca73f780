"""Tasks, and the scenarios that make a sequence of them out of one dataset."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from types import ModuleType

import numpy as np
from numpy.typing import DTypeLike

from minicl.backend import Array
from minicl.data import Dataset, rotate
from minicl.errors import require

PAPER_ANGLES = (0, 22.5, 45, 67.5, 90)


@dataclass(frozen=True)
class Task:
    """A dataset seen through a `transform` of its examples.

    Examples are transformed when they are asked for, so a hundred tasks take the memory of one.
    """

    name: str
    dataset: Dataset
    transform: Callable[[Array], Array] | None = None

    @property
    def inputs(self) -> int:
        return math.prod(self.dataset.shape)

    @property
    def classes(self) -> int:
        return self.dataset.classes

    def train_data(self, xp: ModuleType = np, dtype: DTypeLike = np.float32) -> tuple[Array, Array]:
        """x of shape (N, inputs) and y of shape (N,), on the back end `xp`."""
        return self._prepare(self.dataset.x_train, self.dataset.y_train, xp, dtype)

    def test_data(self, xp: ModuleType = np, dtype: DTypeLike = np.float32) -> tuple[Array, Array]:
        return self._prepare(self.dataset.x_test, self.dataset.y_test, xp, dtype)

    def _prepare(self, x: Array, y: Array, xp: ModuleType, dtype: DTypeLike) -> tuple[Array, Array]:
        x = xp.asarray(x)  # while the pixels are still bytes, there is less to send to a GPU
        if self.transform is not None:
            x = self.transform(x)
        x = x.astype(dtype, order="C")  # each example contiguous, so that batches gather quickly
        if self.dataset.x_train.dtype == np.uint8:
            x /= 255
        if self.dataset.mean is not None:
            x -= xp.asarray(self.dataset.mean, dtype=dtype)
        if self.dataset.std is not None:
            x /= xp.asarray(self.dataset.std, dtype=dtype)
        return x.reshape(len(x), -1), xp.asarray(y.astype(np.int64))


def rotated(dataset: Dataset, angles: Sequence[float] = PAPER_ANGLES) -> list[Task]:
    """One task per angle: the whole dataset, turned counter-clockwise by that many degrees."""
    require(
        len(dataset.shape) in (2, 3),
        f"rotation needs images, but {dataset.name} has examples of shape {dataset.shape}",
    )
    return [Task(f"{angle:g}°", dataset, partial(rotate, degrees=angle)) for angle in angles]
