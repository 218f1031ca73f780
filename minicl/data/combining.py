"""Several datasets as one, in which each of them is a task."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from minicl.backend import Array
from minicl.data.arrays import (
    Examples,
    Raw,
    are_images,
    as_squares,
    checked,
    hold_out,
    require_one_scale,
    scaled,
)
from minicl.data.columns import FEATURE, Columns
from minicl.data.dataset import Dataset
from minicl.data.images import USUAL_SIZE, reshaped
from minicl.data.labels import class_key, number_labels
from minicl.data.limits import require_size
from minicl.data.own import in_same_order
from minicl.data.steps import as_bytes
from minicl.errors import require, require_count

Member = Dataset | Raw  # a published dataset, or a user's own files


def combine(members: Sequence[Member], image_size: int | None = None) -> Dataset:
    """Make one dataset with a task for each of the `members`. Each keeps its own test set."""
    task_names = _distinct([member.name for member in members])
    name = "+".join(task_names)
    sets = [_sets(member) for member in members]  # for each: training, and test if it has one
    tables = [member.columns if isinstance(member, Raw) else None for member in members]
    if all(part.x.ndim == 2 for parts in sets for part in parts):
        parts, columns = _same_features(sets, tables)
    else:
        parts = _same_images([part for parts in sets for part in parts], image_size, name)
        columns = next(filter(None, tables), None)

    class_names, outputs, labels = _classes(members, sets, name)
    tests = [
        np.arange(len(y)) >= len(train.y) if test else hold_out(y, train.where)
        for y, (train, *test) in zip(labels, sets, strict=True)
    ]
    y, held_out = np.concatenate(labels), np.concatenate(tests)
    tasks = np.repeat(np.arange(len(members)), [len(y) for y in labels])
    x, steps = scaled(parts, held_out, name)
    dataset = Dataset(
        *(x[~held_out], y[~held_out], x[held_out], y[held_out], name),
        classes=len(class_names),
        class_names=class_names,
        task_names=task_names,
        task_train=tasks[~held_out],
        task_test=tasks[held_out],
        columns=columns,
        steps=steps,
    )
    return replace(dataset, shared_outputs=outputs) if len(set(outputs)) < len(outputs) else dataset


def _distinct(names: Sequence[str]) -> tuple[str, ...]:
    """Number the names that come again: a/data.csv and b/data.csv become data and data (2)."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return tuple(distinct)


def _sets(member: Member) -> list[Examples]:
    if isinstance(member, Raw):
        return [checked(part) for part in (member.train, member.test) if part is not None]
    return [
        Examples(member.x_train, member.y_train, member.name),
        Examples(member.x_test, member.y_test, member.name),
    ]


def _same_features(
    sets: list[list[Examples]], tables: list[Columns | None]
) -> tuple[list[Examples], Columns | None]:
    """Put every table's features in the order of the first table that has a header."""
    t = next((t for t, columns in enumerate(tables) if columns and columns.names), 0)
    first, wanted = sets[t][0], tables[t]
    parts = [
        in_same_order(part, columns, first, wanted)
        for parts, columns in zip(sets, tables, strict=True)
        for part in parts
    ]
    for part in parts:
        require(
            part.x.shape[1] == first.x.shape[1],
            f"{first.where} has {first.x.shape[1]} features, but {part.where} has "
            f"{part.x.shape[1]}; tables must have the same features",
        )
    if wanted and len({columns.roles for columns in tables if columns}) > 1:
        wanted = wanted._replace(roles=FEATURE * first.x.shape[1])  # no one layout is the usual
    return parts, wanted


def _same_images(parts: list[Examples], size: int | None, name: str) -> list[Examples]:
    """Give all images one size, and colour if any has colour, as is done for image files."""
    for part in parts:
        require(
            are_images(part.x),
            f"{part.where} is a table, so it cannot be in one dataset with images",
        )
    parts = [part._replace(x=as_squares(part.x)) for part in parts]
    sizes = {part.x.shape[1:3] for part in parts}
    if size is None and len(sizes) > 1:
        size = USUAL_SIZE
        warnings.warn(
            f"the images of {name} differ in size, so they are resized to {size}x{size}; "
            "--image-size chooses another size",
            stacklevel=2,
        )
    if size is not None:
        require_count("the image size", size)
    channels = max(part.x.shape[3:] for part in parts)  # () is grey
    shape = (*((size, size) if size else sizes.pop()), *channels)
    require_size((sum(len(part.x) for part in parts), *shape), name)
    if all(part.x.shape[1:] == shape and part.x.dtype != np.uint8 for part in parts):
        return parts
    parts = [part._replace(x=as_bytes(part.x, part.where)) for part in parts]
    require_one_scale(parts)
    return [part._replace(x=reshaped(part.x, shape, part.where)) for part in parts]


def _classes(
    members: Sequence[Member], sets: list[list[Examples]], where: str
) -> tuple[tuple[str, ...], tuple[int, ...], list[Array]]:
    """Return the class names, each class's output in the domain setting, and each member's labels.

    A user's own datasets are numbered together. A published one has classes that no other has,
    such as "mnist: 0". Classes that had the same label, here 0, share an output.
    """
    own = [i for i, member in enumerate(members) if isinstance(member, Raw)]
    own_names: tuple[str, ...] = ()
    labels = {i: np.concatenate([part.y for part in sets[i]]) for i in range(len(members))}
    if own:
        own_names, y = number_labels([part.y for i in own for part in sets[i]], where)
        labels |= zip(own, np.split(y, np.cumsum([len(labels[i]) for i in own])), strict=False)

    classes: list[tuple[str, str]] = []  # ("mnist: ", "0") or ("", "cat")
    firsts: dict[str, int] = {}
    for i, member in enumerate(members):
        prefix = "" if isinstance(member, Raw) else f"{member.name}: "
        if prefix not in firsts:
            firsts[prefix] = len(classes)
            names = own_names if isinstance(member, Raw) else map(str, range(member.classes))
            classes += [(prefix, name) for name in names]
        labels[i] = labels[i].astype(np.int64) + firsts[prefix]
    keys = [class_key(name) for _, name in classes]
    outputs = {key: output for output, key in enumerate(sorted(set(keys)))}
    return tuple(map("".join, classes)), tuple(outputs[key] for key in keys), [*labels.values()]
