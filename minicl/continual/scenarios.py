"""Tasks, and the scenarios that make a sequence of them out of one dataset."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from numbers import Integral
from types import ModuleType
from typing import ClassVar

import numpy as np
from numpy.typing import DTypeLike

from minicl.backend import Array
from minicl.data import Dataset, permute, rotate
from minicl.data.dataset import rows_of_each
from minicl.data.own.labels import class_key, tidy_label
from minicl.data.own.pixels import side_of
from minicl.errors import InputError, require, require_choice, require_count
from minicl.seeding import random_stream

PAPER_ANGLES = (0, 22.5, 45, 67.5, 90)
SETTINGS = ("domain", "task", "class")


@dataclass(frozen=True)
class Task:
    """One thing to learn: a `dataset`, with a `name` and an optional `transform` of its examples.

    Examples are transformed when they are asked for, so a hundred tasks take the memory of one.
    A transform gets the examples as they are stored, so pixels still run from 0 to 255.
    """

    in_stream: ClassVar[bool] = False  # see `streams.py`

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

    def sample(self, examples: int) -> "Task":
        """Return this task with a sample of its training `examples`, the same one every time."""
        return replace(
            self, dataset=self.dataset.subset(min(examples, len(self.dataset.x_train)), 1)
        )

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
    side = side_of(dataset.shape[0]) if len(dataset.shape) == 1 else 0
    if side and dataset.is_table and dataset.columns:  # a file, which was found to be no images
        otherwise += ", or give --kind images if its rows are square images"
    elif side:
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


def split(
    dataset: Dataset,
    tasks: int = 5,
    setting: str = "class",
    class_order: Sequence[int | str] | None = None,
) -> list[Task]:
    """Divide the classes of `dataset` among `tasks` tasks: MNIST becomes 0/1, 2/3, and so on.

    In the class `setting` they keep their labels. Otherwise each task numbers its own from 0, for
    a head of its own (task) or for one that all share (domain).

    `class_order` lists the classes to use, in order. An int is a class's number. Text is a class's
    name or, if no class has that name, its number.
    """
    require_choice("the setting", setting, SETTINGS)
    require_count("tasks", tasks)
    order = list(range(dataset.classes)) if class_order is None else _numbers(dataset, class_order)
    source = dataset.name if class_order is None else "the class order"
    fewest = 1 if setting == "class" else 2  # a task with one class leaves nothing to decide
    require(
        len(order) >= fewest * tasks,
        f"{source} has {len(order)} classes, too few for {tasks} tasks of at least "
        f"{fewest} each in the {setting} setting; use fewer tasks",
    )
    require(
        setting != "domain" or len(order) % tasks == 0,
        f"in the domain setting tasks share their outputs, so {len(order)} classes must "
        f"divide evenly among the {tasks} tasks; change the tasks or the setting",
    )
    groups = np.array_split(np.array(order), tasks)
    return [_some_classes(dataset, group, setting == "class") for group in groups]


def _class_names(dataset: Dataset) -> tuple[str, ...]:
    names = dataset.class_names or ()
    return (*names, *map(str, range(len(names), dataset.classes)))


def _numbers(dataset: Dataset, class_order: Sequence[int | str]) -> list[int]:
    names = _class_names(dataset)
    given: dict[int, int | str] = {}
    for wanted in class_order:
        number = _number(dataset.name, names, wanted)
        require(
            number not in given,
            f"the class order has class {names[number]} twice, as {given.get(number)} and as "
            f"{wanted}; give each class once",
        )
        given[number] = wanted
    return list(given)


def _number(where: str, names: tuple[str, ...], wanted: int | str) -> int:
    if isinstance(wanted, str):
        text = tidy_label(wanted)
        found = [c for c, name in enumerate(names) if name in (wanted, text)]
        found = found or [c for c, name in enumerate(names) if name.casefold() == text.casefold()]
        require(
            len(found) < 2,
            f"{wanted!r} could be class {' or '.join(names[c] for c in found)}; spell it exactly",
        )
        if found:
            return found[0]
        wanted = int(text) if text.isdecimal() else wanted
    if isinstance(wanted, Integral) and 0 <= int(wanted) < len(names):
        return int(wanted)
    raise InputError(
        f"{where} has no class {wanted}; give a number from 0 to {len(names) - 1}, or one of the "
        f"names {', '.join(names[:12])}{', ...' * (len(names) > 12)}"
    )


def _some_classes(dataset: Dataset, classes: Array, keep_labels: bool) -> Task:
    all_names = _class_names(dataset)
    names = [all_names[c] for c in classes]
    in_a_row = len(names) > 2 and (np.diff(classes) == 1).all()
    name = f"{names[0]} to {names[-1]}" if in_a_row else "/".join(names)
    train, test = np.isin(dataset.y_train, classes), np.isin(dataset.y_test, classes)
    for part, rows in [("train", train), ("test", test)]:
        require(
            rows.any(), f"the {part} set has no example of {name}; use more data or fewer tasks"
        )
    some = dataset.take(train, test)
    return Task(name, some if keep_labels else _numbered_from_0(some, classes))


def _numbered_from_0(dataset: Dataset, classes: Array) -> Dataset:
    """Give `classes`, which are all that `dataset` has examples of, the labels 0, 1, 2, ..."""
    labels, names = np.zeros(dataset.classes, np.int64), _class_names(dataset)
    labels[classes] = np.arange(len(classes))
    return _relabelled(dataset, labels, [names[c] for c in classes])


def _relabelled(dataset: Dataset, labels: Array, names: Sequence[str]) -> Dataset:
    """Give each class c the label `labels[c]`. `names` are those of the new labels."""
    y_train, y_test = (labels[y].astype(y.dtype) for y in (dataset.y_train, dataset.y_test))
    return replace(
        dataset,
        y_train=y_train,
        y_test=y_test,
        classes=len(names),
        class_names=tuple(names),
        shared_outputs=(),
    )


def one_task_each(dataset: Dataset, setting: str = "domain") -> list[Task]:
    """Make the tasks that the data itself names: by a task column, or as several datasets.

    In the class `setting` all examples keep their labels. In the domain setting they do too, but
    classes such as MNIST's 0 and Fashion-MNIST's 0 share an output. In the task setting each task
    numbers its own classes from 0.
    """
    require_choice("the setting", setting, SETTINGS)
    if dataset.task_train is None or dataset.task_test is None:
        raise InputError(
            f"{dataset.name} does not say which task each example is in; give a table's task "
            "column, or several datasets"
        )
    count = len(dataset.task_names)
    rows = rows_of_each(dataset.task_train, count), rows_of_each(dataset.task_test, count)
    plain = replace(dataset, task_names=(), task_train=None, task_test=None)
    tasks = []
    for name, train, test in zip(dataset.task_names, *rows, strict=True):
        require(len(train), f"task {name} has no training examples; use more of the data")
        require(len(test), f"task {name} has no test or validation examples; use more of the data")
        some = plain.take(train, test)
        classes = np.union1d(some.y_train, some.y_test)
        if setting == "task":
            require(
                len(classes) > 1,
                f"task {name} has only one class, which leaves nothing to decide in the task "
                "setting; use the class or domain setting",
            )
            some = _numbered_from_0(some, classes)
        elif setting == "domain" and dataset.shared_outputs:
            some = _on_shared_outputs(some, classes)
        tasks.append(Task(name, some))
    return tasks


def _on_shared_outputs(dataset: Dataset, classes: Array) -> Dataset:
    """Label each class by its output. An output is named after one of `classes`, if it has one."""
    outputs, names = dataset.shared_outputs, _class_names(dataset)
    named = {outputs[c]: names[c] for c in [*reversed(range(len(names))), *classes]}
    return _relabelled(dataset, np.array(outputs), [named[output] for output in sorted(named)])


def warn_of_separate_labels(tasks: Sequence[Task]) -> None:
    """Warn if `tasks` come from separate datasets in which one label stands for different classes.

    The parts of one dataset share its description. They may differ so on purpose, as in `split`.
    """
    own = [task for task in tasks if task.dataset.description]
    for first, task in [(own[0], task) for task in own[1:]]:
        pairs = zip(_class_names(first.dataset), _class_names(task.dataset), strict=False)
        clashes = [(a, b) for a, b in pairs if class_key(a) != class_key(b)]
        if clashes and task.dataset.description is not first.dataset.description:
            warnings.warn(
                f"one output stands for class {clashes[0][0]} in task {first.name}, but for class "
                f"{clashes[0][1]} in task {task.name}, since their datasets were made separately. "
                "To share labels and scaling, use one_task_each(from_arrays(x, y, tasks=groups))",
                stacklevel=2,
            )
            return


def with_new_classes(tasks: Sequence[Task]) -> list[Task]:
    """Give each of the `tasks` classes of its own, so that a 7 is another class in each of them.

    The classes are named after their tasks, such as "22.5°: 7".
    """
    firsts = [0, *accumulate(task.classes for task in tasks)]
    names = tuple(f"{task.name}: {name}" for task in tasks for name in _class_names(task.dataset))
    relabelled = []
    for task, first in zip(tasks, firsts, strict=False):
        old = replace(task.dataset, shared_outputs=())
        y_train, y_test = (y.astype(np.int64) + first for y in (old.y_train, old.y_test))
        new = replace(old, y_train=y_train, y_test=y_test, classes=firsts[-1], class_names=names)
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
