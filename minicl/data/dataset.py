"""A labelled dataset, held as compactly as it came: images stay bytes until a task needs them."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from minicl.backend import Array
from minicl.data.own.columns import Columns
from minicl.data.own.steps import Step, run_steps
from minicl.errors import require, require_count
from minicl.seeding import random_stream


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Training and test examples. `from_arrays` makes one from arrays in any other form.

    `x` is (N, features), (N, height, width) or (N, height, width, channels). Bytes are pixels,
    and a network sees them divided by 255; other types are left unscaled. If `mean` and `std`
    are given, one of each per channel, the network sees (x - mean) / std.
    `y` is (N,), with integers from 0 to `classes` - 1.

    If the data says which task each example is in, `task_train` and `task_test` are (N,), with
    the place of that task in `task_names`.
    """

    x_train: Array
    y_train: Array
    x_test: Array
    y_test: Array
    name: str = "data"
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    classes: int = 0  # counted from the labels, unless given
    class_names: tuple[str, ...] | None = None  # what the labels were, before they were numbered
    task_names: tuple[str, ...] = ()
    task_train: Array | None = None
    task_test: Array | None = None
    shared_outputs: tuple[int, ...] = ()  # each class's output in the domain setting, if some share
    description: dict[str, str] = field(default_factory=dict)  # how a user's data was read
    # The rest lets `Preparation` treat new examples as these were treated.
    steps: tuple[Step, ...] = ()  # what has been done to the raw examples
    is_table: bool = False  # whether the rows were found not to be images
    columns: Columns | None = None  # of the table that it was read from
    axes: str | None = None  # of the array that it was read from, if the user named them
    deep: bool = False  # whether its image files kept their 16 bits

    def __post_init__(self) -> None:
        for part, x, y, tasks in [
            ("training", self.x_train, self.y_train, self.task_train),
            ("test", self.x_test, self.y_test, self.task_test),
        ]:
            where = f"the {part} set of {self.name}"
            require(x.ndim >= 2 and x.size > 0, f"{where} has shape {x.shape}, not (N, ...)")
            require(y.shape == x.shape[:1], f"{where} has {len(x)} examples but labels {y.shape}")
            require(y.dtype.kind in "iu" and y.min() >= 0, f"{where} needs labels 0, 1, 2, ...")
            require(np.isfinite([x.min(), x.max()]).all(), f"{where} contains NaN or infinity")
            if self.task_names or tasks is not None:
                require(
                    tasks is not None
                    and tasks.shape == y.shape
                    and tasks.dtype.kind in "iu"
                    and 0 <= tasks.min() <= tasks.max() < len(self.task_names),
                    f"{where} needs a task number for each example: its place in task_names",
                )
        shapes = self.x_train.shape[1:], self.x_test.shape[1:]
        require(shapes[0] == shapes[1], f"{self.name}'s training and test shapes differ: {shapes}")
        in_bytes = {x.dtype == np.uint8 for x in (self.x_train, self.x_test)}
        require(
            len(in_bytes) == 1,
            f"only one of {self.name}'s two sets is in bytes, so they would be scaled differently",
        )
        seen = int(max(self.y_train.max(), self.y_test.max())) + 1
        object.__setattr__(self, "classes", max(self.classes, seen))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one example."""
        return tuple(self.x_train.shape[1:])

    @cached_property
    def digest(self) -> str:
        """A fingerprint of the contents, by which a sweep notices that its data has changed."""
        sha256 = hashlib.sha256(repr((self.shape, self.mean, self.std)).encode())
        for array in (
            self.x_train,
            self.y_train.astype("<i8"),
            self.x_test,
            self.y_test.astype("<i8"),
        ):
            sha256.update(np.ascontiguousarray(array).data)
        if self.task_train is not None and self.task_test is not None:
            sha256.update(repr((self.task_names, self.shared_outputs)).encode())
            sha256.update(np.concatenate([self.task_train, self.task_test]).astype("<i8").data)
        return sha256.hexdigest()[:16]

    def take(self, train: Array | slice, test: Array | slice) -> Dataset:
        """Keep only the rows `train` of the training set, and the rows `test` of the test set."""
        return replace(
            self,
            x_train=self.x_train[train],
            y_train=self.y_train[train],
            x_test=self.x_test[test],
            y_test=self.y_test[test],
            task_train=None if self.task_train is None else self.task_train[train],
            task_test=None if self.task_test is None else self.task_test[test],
        )

    def subset(self, train_size: int | None, test_size: int | None = None) -> Dataset:
        """Keep a random `train_size` of the training examples and `test_size` of the test examples.

        They are the same ones every time. None keeps all, and so does too large a `test_size`.
        """
        if train_size is None and test_size is None:
            return self
        if train_size is not None:
            require_count(f"the training size for {self.name}", train_size, most=len(self.x_train))
        if test_size is not None:
            require_count(f"the test size for {self.name}", test_size)
        return self.take(
            _some_rows(len(self.x_train), train_size, "subset"),
            _some_rows(len(self.x_test), test_size, "test subset"),
        )

    def validation(self, share: float) -> Dataset:
        """For tuning: a random `share` of the training examples, the same ones every time, takes
        the place of the test set and is not trained on. A share of 0 changes nothing.

        Each class of each task has examples on both sides, if it has two or more.
        """
        if share == 0:
            return self
        require(0 < share < 1, f"the validation share must be from 0 to below 1, not {share}")
        count = round(share * len(self.x_train))
        require_count("the number of validation examples", count, most=len(self.x_train) - 1)
        order = random_stream(0, "validation").permutation(len(self.x_train))
        groups = self.y_train[order].astype(np.int64)
        if self.task_train is not None:
            groups += self.classes * self.task_train[order]
        # Move each group's first example to the front of the order, and its last to the back.
        # If the cut already lay between the two, the same examples are on each side of it.
        rank = np.ones(len(order), int)
        rank[np.unique(groups, return_index=True)[1]] = 0
        rank[::-1][np.unique(groups[::-1], return_index=True)[1]] = 2
        order = order[np.argsort(rank, kind="stable")]
        count = max(1, min(max(count, (rank == 0).sum()), (rank < 2).sum()))
        held, kept = np.sort(order[:count]), np.sort(order[count:])
        twice = replace(self, x_test=self.x_train, y_test=self.y_train, task_test=self.task_train)
        return twice.take(kept, held)

    def padded(self, pixels: int) -> Dataset:
        """With a border of zeros around each image."""
        if pixels == 0:
            return self
        require(len(self.shape) > 1, f"padding needs images, which {self.name} does not hold")
        require_count("the padding", pixels, least=0, most=max(self.shape[:2]))
        return self._after(("pad", int(pixels)))

    def standardised(self) -> Dataset:
        """So that each channel, or each column of a table, has mean 0 and SD 1 in training."""
        x, scale = self.x_train, 255 if self.x_train.dtype == np.uint8 else 1
        columns = x.reshape(-1, 1 if x.ndim == 3 else x.shape[-1])
        mean = columns.mean(axis=0, dtype=np.float64)
        pieces = np.array_split(columns, columns.size // 10**6 + 1)  # to save memory
        sd = np.sqrt(sum(((piece - mean) ** 2).sum(axis=0) for piece in pieces) / len(columns))
        sd = np.where(sd > 0, sd, scale)
        if x.ndim == 2:  # at once, since a scenario may move the columns
            step = ("standardise", tuple(mean.tolist()), tuple(sd.tolist()))
            return replace(self._after(step), mean=None, std=None)
        return replace(self, mean=tuple((mean / scale).tolist()), std=tuple((sd / scale).tolist()))

    def _after(self, step: Step) -> Dataset:
        x_train, x_test = (run_steps([step], x) for x in (self.x_train, self.x_test))
        return replace(self, x_train=x_train, x_test=x_test, steps=(*self.steps, step))

    def __repr__(self) -> str:
        return (
            f"Dataset({self.name!r}: {len(self.x_train):,} training and {len(self.x_test):,} test "
            f"examples of shape {self.shape}, {self.classes} classes)"
        )


def _some_rows(count: int, size: int | None, purpose: str) -> Array | slice:
    if size is None:
        return slice(None)
    return np.sort(random_stream(0, purpose).permutation(count)[:size])


def rows_of_each(tasks: Array, count: int) -> list[Array]:
    """Return the rows of each of `count` tasks, from the task number of each row."""
    ends = np.cumsum(np.bincount(tasks, minlength=count))
    return np.split(np.argsort(tasks, kind="stable"), ends[:-1])
