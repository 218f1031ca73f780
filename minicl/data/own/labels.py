"""From labels as people write them to the classes 0, 1, 2, ..., and likewise for tasks."""

import re
import unicodedata
import warnings
from collections.abc import Iterable, Sequence

import numpy as np

from minicl.backend import Array
from minicl.data.formats.limits import MOST_CLASSES
from minicl.errors import require

MISSING = ("", "nan", "n/a", "#n/a", "<na>", "null")  # but NA and None may well be classes
MISSING_NUMBER = ("na", "none", "?", "-", "--", ".")  # unless all the other labels are numbers

Key = tuple[int, float, str, str]


def is_missing(label: str) -> bool:
    return label.strip().lower() in MISSING


def number_labels(
    parts: Sequence[Array], where: str, classes: int | None = None
) -> tuple[tuple[str, ...], Array]:
    """Return the class names in order, and the place among them of each label in `parts`.

    A given number of `classes` says that the labels are classes, whatever they look like.
    """
    keys, names, y = _numbered((label for y in parts for label in y), "labels", where, 4)
    counts = np.bincount(y)
    numbers = np.array([key[1] for key in keys if key[0] == 0])
    others = list(names[len(numbers) :])
    confirm = f"If they really are {len(names):,} classes, give --classes {len(names)}"
    if classes is None and len(numbers) > 0:
        require(
            not others or not all(name.lower() in MISSING_NUMBER for name in others),
            f"some labels in {where} are missing, and written {others[:1]}; remove those "
            f"examples. {confirm}",
        )
        require(
            others or not _are_measurements(numbers, counts),
            f"the labels in {where} take {len(names):,} values from {names[0]} to {names[-1]}. "
            "These look like regression targets, and minicl does classification only; put them "
            f"into a few bins, or choose another --label-column. {confirm}",
        )
    require(classes in (None, len(names)), f"{where} has {len(names):,} classes, not {classes}")
    require(
        2 <= len(names) <= MOST_CLASSES,
        f"{where} has {len(names):,} different labels; "
        f"there must be from 2 to {MOST_CLASSES:,} classes",
    )
    if lone := [names[i] for i in np.flatnonzero(counts == 1)]:
        warnings.warn(f"{where} has only one example of {lone[:5]}; a slip?", stacklevel=2)
    return names, y


def _are_measurements(numbers: Array, counts: Array) -> bool:
    """Many labels are measurements if they have fractions, or have gaps and often occur once."""
    fractions = not all(number.is_integer() for number in numbers)
    scattered = numbers[-1] - numbers[0] >= len(numbers) and np.mean(counts == 1) > 0.1
    return bool(len(numbers) > 20 and (fractions or scattered))


def number_tasks(cells: Array, where: str) -> tuple[tuple[str, ...], Array]:
    """Return the task names in order, and the place among them of each of the `cells`.

    Numbers come first, in numerical order, and then text, in the order of first appearance.
    """
    return _numbered(cells, "tasks", where, 2)[1:]


def _numbered(
    labels: Iterable[object], what: str, where: str, sorted_by: int
) -> tuple[list[Key], tuple[str, ...], Array]:
    """Return the different keys, the commonest spelling of each, and each label's place.

    The keys are in the order of their first `sorted_by` parts.
    """
    spellings: dict[str, int] = {}
    index = np.fromiter((spellings.setdefault(_text(x), len(spellings)) for x in labels), np.int64)
    require(
        not any(map(is_missing, spellings)),
        f"some {what} in {where} are empty or NaN; remove those examples",
    )
    keys = {text: class_key(tidy_label(text)) for text in spellings}
    in_order = sorted(dict.fromkeys(keys.values()), key=lambda key: key[:sorted_by])
    places = {key: place for place, key in enumerate(in_order)}
    rarest_first = sorted(zip(np.bincount(index).tolist(), spellings, strict=True))
    commonest = {keys[text]: tidy_label(text) for _, text in rarest_first}
    y = np.array([places[key] for key in keys.values()])[index]
    return in_order, tuple(commonest[key] for key in in_order), y


def _text(label: object) -> str:
    return "" if label is None else label.decode() if isinstance(label, bytes) else str(label)


def tidy_label(label: str) -> str:
    label = " ".join(unicodedata.normalize("NFKC", label).split())  # macOS spells é in two parts
    return re.sub(r"^(-?\d+)\.0*$", r"\1", label)


def class_key(label: str) -> Key:
    """Equal keys make one class: 1 and 1.0, or Cat and cat, but not the letters A and a.

    Numbers come first, in numerical order, and then text. In text, class_2 comes before class_10.
    """
    try:
        return (0, float(label), "", "")
    except ValueError:
        label = label.removesuffix(".")
        padded = re.sub(r"\d+", lambda digits: digits[0].zfill(20), label.casefold())
        return (1, 0, padded, label if len(label) == 1 else label.casefold())
