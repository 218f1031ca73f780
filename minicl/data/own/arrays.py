"""From arrays as people have them to a `Dataset`: labels numbered, values scaled, a test set."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minicl.backend import Array
from minicl.data.dataset import Dataset, rows_of_each
from minicl.data.formats.images import reshaped
from minicl.data.formats.limits import require_size
from minicl.data.formats.listing import reading
from minicl.data.own.choices import OPTIONS, Choices, some_of
from minicl.data.own.evidence import counts_rows
from minicl.data.own.labels import number_labels, number_tasks
from minicl.data.own.pixels import are_images, as_squares, find_axes, in_our_order
from minicl.data.own.raw import Examples, Raw
from minicl.data.own.scaling import scaled
from minicl.data.own.splits import TEST_SHARE, hold_out
from minicl.data.own.steps import as_bytes
from minicl.errors import InputError, require


def from_arrays(
    x: ArrayLike,
    y: ArrayLike,
    x_test: ArrayLike | None = None,
    y_test: ArrayLike | None = None,
    name: str = "data",
    *,
    tasks: ArrayLike | None = None,
    **options: Any,
) -> Dataset:
    """Make a dataset of a table or of images. Labels may be any numbers or text, or one-hot rows.

    Without a test set, a fifth of each class is held out, the same fifth every time.
    `tasks` names each example's task: those of `x`, and then those of `x_test`. All tasks then
    share one numbering of the classes and one scaling, and `one_task_each` makes them.
    The `options` are those of `Choices` that apply to arrays, such as `kind="table"`.
    """
    require((x_test is None) == (y_test is None), "give both x_test and y_test, or neither")
    choices = Choices(**options)
    choices.refuse(["files", "header", "label_column", "task_column", "features"], "is for files")
    if x_test is not None or isinstance(choices.test_set, str):
        choices.refuse(["test_set"], "is the share to hold out from arrays without x_test")
    try:
        parts = [Examples(np.asarray(x), np.asarray(y), "the training set")]
        if x_test is not None:
            parts.append(Examples(np.asarray(x_test), np.asarray(y_test), "the test set"))
    except ValueError as error:
        raise InputError(f"{name} has rows of different lengths ({error})") from error
    said = {"split": "the test set is x_test"} if parts[1:] else {}
    raw = Raw(parts, said, name, tasks=None if tasks is None else np.ravel(tasks))
    return assemble(raw, choices)


def assemble(raw: Raw, choices: Choices) -> Dataset:
    """Make a dataset of `raw`. Every format of users' data comes through here."""
    parts, said, where = checked(raw, choices), raw.said, raw.parts[0].where
    with reading(where):
        names, y = number_labels([part.y for part in parts], where, choices.classes)
        if raw.tasks is None:
            held_out, more = choose_test_set(parts, y, choices, said), dict[str, Any]()
        else:
            held_out, more = _with_tasks(raw, raw.tasks, y, choices)
        if unseen := [names[i] for i in np.setdiff1d(y[held_out], y[~held_out])]:
            note = f"{parts[-1].where} has classes that training lacks: {unseen[:5]}"
            warnings.warn(note, stacklevel=2)
        return finished(raw._replace(parts=parts), names, y, held_out, choices, **more)


def finished(
    raw: Raw, names: tuple[str, ...], y: Array, held_out: Array, choices: Choices, **more: Any
) -> Dataset:
    """Decide between images and a table, scale the examples, and complete the description."""
    parts, said, columns, size = raw.parts, raw.said, raw.columns, choices.image_size
    images, why = are_images(parts, columns and columns.names, choices)
    if not images:
        parts = [part._replace(x=part.x.reshape(len(part.x), -1)) for part in parts]
        if columns is None:  # a table's file has had its row numbers taken out already
            _warn_of_row_numbers(parts[0])
    if size is not None:
        parts = [part._replace(x=as_squares(part.x)) for part in parts]
        if not images or parts[0].x.ndim == 2:
            choices.refuse(["image_size"], f"applies to images, but {parts[0].where} is a table")
        parts, said["size"] = in_shape(parts, (size, size, *parts[0].x.shape[3:])), f"{size}x{size}"
    shape = "x".join(map(str, as_squares(parts[0].x).shape[1:]))
    said["kind"] = (f"images of {shape} values" if images else "a table") + why
    said["classes"] = f"{len(names):,}: {some_of(names)}"
    scale = choices.scale or (None if images else "standardise")
    x_train, x_test, steps = scaled(parts, held_out, scale, columns.origin if columns else (), said)
    return Dataset(
        *(x_train, y[~held_out], x_test, y[held_out], raw.name),
        classes=len(names),
        class_names=names,
        description={topic: said[topic] for topic in OPTIONS if topic in said},
        is_table=not images,
        columns=columns,
        axes=choices.axes,
        deep=bool(raw.deep),
        steps=steps,
        **more,
    )


def _warn_of_row_numbers(part: Examples) -> None:
    """An array has no option that leaves a column out, so the user has to."""
    first = np.sort(part.x[:64], axis=0).astype(np.float64)
    possible = (first % 1 == 0).all(axis=0) & np.diff(first, axis=0).all(axis=0)
    for i in np.flatnonzero(possible):  # whole numbers, with no repeat so far
        if counts_rows(part.x[:, i].astype(np.float64)):
            note = f"column {i + 1} of {part.where} seems to number the rows, which can give the"
            warnings.warn(f"{note} labels away; if so, remove it from the array", stacklevel=2)
            return


def in_shape(parts: list[Examples], shape: tuple[int, ...]) -> list[Examples]:
    """Give the images of all `parts` one `shape`. If any has to change, they all become bytes."""
    if all(part.x.shape[1:] == shape for part in parts):
        return parts
    return [p._replace(x=reshaped(as_bytes(p.x, p.where), shape, p.where)) for p in parts]


def checked(raw: Raw, choices: Choices) -> list[Examples]:
    """Return the parts of `raw` with their axes in minicl's order, and one label an example."""
    parts, axes = [], choices.axes
    for x, y, where in raw.parts:
        check_examples(x, where)
        from_image_files = raw.deep is not None  # whose axes are known
        if axes or (x.ndim > 2 and choices.kind != "table" and not from_image_files):
            order = axes or find_axes(x.shape, where)
            raw.said.setdefault("axes", f"{order}, for the shape {x.shape}")
            x = in_our_order(x, order, where)
        if y.ndim == 2 and y.shape[1] == 1:
            y = y[:, 0]
        elif y.ndim == 2 and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
            y = y.argmax(axis=1)
        require(
            y.ndim == 1, f"the labels in {where} have shape {y.shape}; expected one per example"
        )
        advice = "; if the examples are along another axis, give --axes" * (len(y) in x.shape[1:])
        require(len(x) == len(y), f"{where} has {len(x):,} examples but {len(y):,} labels{advice}")
        parts.append(Examples(x, y, where))
    require(
        parts[0].x.shape[1:] == parts[-1].x.shape[1:],
        f"examples have shape {parts[0].x.shape[1:]} in {parts[0].where}, "
        f"but {parts[-1].x.shape[1:]} in {parts[-1].where}",
    )
    return parts


def check_examples(x: Array, where: str) -> None:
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


def choose_test_set(
    parts: Sequence[Examples], y: Array, choices: Choices, said: dict[str, str]
) -> Array:
    """Return a mask of the test examples: the second of the `parts`, or a share of the only one."""
    if parts[1:]:
        return np.arange(len(y)) >= len(parts[0].y)
    share = choices.test_set if isinstance(choices.test_set, float) else TEST_SHARE
    said["split"] = f"{100 * share:g}% of each class is held out for testing"
    return hold_out(y, parts[0].where, share)


def _with_tasks(raw: Raw, cells: Array, y: Array, choices: Choices) -> tuple[Array, dict[str, Any]]:
    """Return the mask of the test examples, and the fields of a `Dataset` that give its tasks."""
    train, *test = raw.parts
    require(len(cells) == len(y), f"{raw.name} has {len(y):,} examples, but {len(cells):,} tasks")
    names, tasks = number_tasks(cells, train.where)
    held_out = np.arange(len(y)) >= len(train.y)
    for name, rows in zip(names, rows_of_each(tasks, len(names)), strict=True):
        if not test:
            part = train._replace(where=f"task {name} of {train.where}")
            held_out[rows] = choose_test_set([part], y[rows], choices, raw.said)
        for part, chosen in zip(raw.parts, (~held_out[rows], held_out[rows]), strict=False):
            require(
                chosen.any(),
                f"{part.where} has no example of task {name}; "
                "each task needs training and test examples",
            )
    return held_out, {
        "task_names": names,
        "task_train": tasks[~held_out],
        "task_test": tasks[held_out],
    }
