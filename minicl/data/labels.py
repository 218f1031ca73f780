"""From labels as people write them to the classes 0, 1, 2, ..., and likewise for tasks."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np

from minicl.backend import Array
from minicl.data.limits import MOST_CLASSES
from minicl.errors import require

MISSING = ("", "nan", "n/a", "#n/a", "<na>", "null")  # but NA and None may well be classes


def is_missing(label: str) -> bool:
    return label.strip().lower() in MISSING


def number_labels(parts: Sequence[Array], where: str) -> tuple[tuple[str, ...], Array]:
    """The class names in order, and the place among them of each label in `parts`."""
    labels = np.concatenate([_as_text(y) for y in parts])
    spellings, index, counts = np.unique(labels, return_inverse=True, return_counts=True)
    require(
        not any(map(is_missing, spellings)),
        f"some labels in {where} are empty or NaN; remove those examples",
    )
    tidied = [tidy_label(text) for text in spellings.tolist()]
    keys = [class_key(text) for text in tidied]
    places = {key: place for place, key in enumerate(sorted(set(keys)))}
    require(
        2 <= len(places) <= MOST_CLASSES,
        f"{where} has {len(places):,} different labels; "
        f"there must be from 2 to {MOST_CLASSES:,} classes",
    )
    commonest = {keys[i]: tidied[i] for i in np.argsort(counts, kind="stable")}
    names = tuple(commonest[key] for key in places)
    y = np.array([places[key] for key in keys])[index]
    if lone := [names[i] for i in np.flatnonzero(np.bincount(y) == 1)]:
        warnings.warn(f"{where} has only one example of {lone[:5]}; a slip?", stacklevel=2)
    return names, y


def number_tasks(cells: Array) -> tuple[tuple[str, ...], Array]:
    """Return the task names in order, and the place among them of each of the `cells`.

    Numbers come first, in numerical order, and then text, in the order of first appearance.
    """
    counts = Counter(cells.tolist())
    keys = {text: class_key(tidy_label(text)) for text in counts}
    in_order = sorted(dict.fromkeys(keys.values()), key=lambda key: key[:2])
    places = {key: place for place, key in enumerate(in_order)}
    commonest = {keys[text]: tidy_label(text) for text, _ in reversed(counts.most_common())}
    names = tuple(commonest[key] for key in places)
    return names, np.array([places[keys[text]] for text in cells.tolist()])


def _as_text(y: Array) -> Array:
    if y.dtype == object:
        return np.array(["" if label is None else str(label) for label in y])
    return np.char.decode(y, "utf-8") if y.dtype.kind == "S" else y.astype(str)


def tidy_label(label: str) -> str:
    label = " ".join(unicodedata.normalize("NFKC", label).split())  # macOS spells é in two parts
    return re.sub(r"^(-?\d+)\.0*$", r"\1", label)


def class_key(label: str) -> tuple[int, float, str, str]:
    """Equal keys make one class: 1 and 1.0, or Cat and cat, but not the letters A and a.

    Numbers come first, in numerical order, and then text.
    """
    try:
        return (0, float(label), "", "")
    except ValueError:
        label = label.removesuffix(".")
        return (1, 0, label.casefold(), label if len(label) == 1 else "")
