"""Several datasets as one, in which each of them is a task."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from minicl.backend import Array
from minicl.data.dataset import Dataset
from minicl.data.formats.images import USUAL_SIZE, note_resizing
from minicl.data.formats.limits import require_size
from minicl.data.own.arrays import checked, choose_test_set, finished, in_shape
from minicl.data.own.choices import Choices
from minicl.data.own.columns import FEATURE, Columns
from minicl.data.own.labels import class_key, number_labels
from minicl.data.own.pixels import are_images, as_squares
from minicl.data.own.raw import Examples, Raw
from minicl.data.own.steps import as_bytes
from minicl.errors import require

Member = Dataset | Raw  # a published dataset, or a user's own files


def combine(members: Sequence[Member], choices: Choices) -> Dataset:
    """Make one dataset with a task for each of the `members`. Each keeps its own test set."""
    task_names = _distinct([member.name for member in members])
    name, raws = "+".join(task_names), [_as_raw(member, choices) for member in members]
    class_names, outputs, labels = _classes(members, [raw.parts for raw in raws], name, choices)
    tests = [
        choose_test_set(raw.parts, y, choices, raw.said)
        for raw, y in zip(raws, labels, strict=True)
    ]
    said = _said_of_all(dict(zip(task_names, raws, strict=True)))
    if all(raw.parts[0].x.ndim == 2 for raw in raws):
        parts, columns = _same_features(raws)
    else:
        parts = _same_images(raws, choices, name, said)
        columns = next((raw.columns for raw in raws if raw.columns), None)
    held_out = np.concatenate(tests)
    tasks = np.repeat(np.arange(len(members)), [len(y) for y in labels])
    whole = Raw(parts, said, name, columns, deep=all(raw.deep for raw in raws))
    return finished(
        *(whole, class_names, np.concatenate(labels), held_out, choices),
        task_names=task_names,
        task_train=tasks[~held_out],
        task_test=tasks[held_out],
        shared_outputs=outputs if len(set(outputs)) < len(outputs) else (),
    )


def _distinct(names: Sequence[str]) -> tuple[str, ...]:
    """Number the names that come again: a/data.csv and b/data.csv become data and data (2)."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return tuple(distinct)


def _said_of_all(raws: dict[str, Raw]) -> dict[str, str]:
    """Join the descriptions. Where they differ, each dataset's is given under its name."""
    said = {"tasks": "one for each dataset"}
    for topic in {topic for raw in raws.values() for topic in raw.said}:
        texts = {name: raw.said[topic] for name, raw in raws.items() if topic in raw.said}
        first, *others = texts.values()
        alike = others == [first] * (len(raws) - 1)
        said[topic] = first if alike else "; ".join(map(": ".join, texts.items()))
    return said


def _as_raw(member: Member, choices: Choices) -> Raw:
    if isinstance(member, Raw):
        return member._replace(parts=checked(member, choices))
    train = Examples(member.x_train, member.y_train, member.name)
    return Raw([train, Examples(member.x_test, member.y_test, member.name)], {})


def _same_features(raws: list[Raw]) -> tuple[list[Examples], Columns | None]:
    """Give every table the order of features, and the origin, of the first that has a header."""
    first = next((raw for raw in raws if raw.columns and raw.columns.names), raws[0])
    wanted, count, parts = first.columns, first.parts[0].x.shape[1], []
    for raw in raws:
        names, where = raw.columns and raw.columns.names, raw.parts[0].where
        order = list(range(raw.parts[0].x.shape[1]))
        if names and wanted and wanted.names:
            require(
                sorted(names) == sorted(wanted.names),
                f"{first.parts[0].where} and {where} have different columns: "
                f"{sorted(set(names) ^ set(wanted.names))[:5]}",
            )
            order = wanted.by_name(names, where)
        require(
            len(order) == count,
            f"{first.parts[0].where} has {count} features, but {where} has {len(order)}; "
            "tables must have the same features",
        )
        shift = _origin(raw)[order] - _origin(first)
        for x, y, where in raw.parts:
            parts.append(Examples(x[:, order] + shift if shift.any() else x[:, order], y, where))
    if wanted and len({raw.columns.roles for raw in raws if raw.columns}) > 1:
        wanted = wanted._replace(roles=FEATURE * count)  # no one layout is the usual
    return parts, wanted


def _origin(raw: Raw) -> Array:
    return np.array((raw.columns and raw.columns.origin) or np.zeros(raw.parts[0].x.shape[1]))


def _same_images(
    raws: list[Raw], choices: Choices, name: str, said: dict[str, str]
) -> list[Examples]:
    """Give all images one size, and colour if any has colour, as is done for image files."""
    for raw in raws:
        images, _ = are_images(raw.parts, raw.columns and raw.columns.names, choices)
        require(
            as_squares(raw.parts[0].x).ndim > 2 and (images or choices.kind),
            f"{raw.parts[0].where} is a table, so it cannot be in one dataset with images",
        )
    parts = [part._replace(x=as_squares(part.x)) for raw in raws for part in raw.parts]
    sizes, size = {part.x.shape[1:3] for part in parts}, choices.image_size
    if size is None and len(sizes) > 1:
        size = USUAL_SIZE
        note_resizing(said)
    channels = max(part.x.shape[3:] for part in parts)  # () is grey
    shape = (*((size, size) if size else sizes.pop()), *channels)
    require_size((sum(len(part.x) for part in parts), *shape), name)
    if any(part.x.dtype == np.uint8 for part in parts):
        parts = [part._replace(x=as_bytes(part.x, part.where)) for part in parts]
    return in_shape(parts, shape)


def _classes(
    members: Sequence[Member], sets: list[list[Examples]], where: str, choices: Choices
) -> tuple[tuple[str, ...], tuple[int, ...], list[Array]]:
    """Return the class names, each class's output in the domain setting, and each member's labels.

    A user's own datasets are numbered together. A published one has classes that no other has,
    such as "mnist: 0". Classes that had the same label, here 0, share an output.
    """
    own = [i for i, member in enumerate(members) if isinstance(member, Raw)]
    own_names: tuple[str, ...] = ()
    labels = {i: np.concatenate([part.y for part in sets[i]]) for i in range(len(members))}
    if own:
        own_names, y = number_labels(
            [part.y for i in own for part in sets[i]], where, choices.classes
        )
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
