"""From arrays as people have them to a `Dataset`: labels numbered, values scaled, a test set."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from minicl.backend import Array
from minicl.data.dataset import Dataset
from minicl.data.limits import MOST_CLASSES, require_size
from minicl.data.listing import reading
from minicl.errors import InputError, require
from minicl.seeding import random_stream

TEST_SHARE = 0.2


class Examples(NamedTuple):
    x: Array
    y: Array
    where: str  # they came from, for messages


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
    with reading(name):
        train = Examples(np.asarray(x), np.asarray(y), "the training set")
        test = (
            None
            if x_test is None
            else Examples(np.asarray(x_test), np.asarray(y_test), "the test set")
        )
    return assemble(train, test, name)


def assemble(train: Examples, test: Examples | None, name: str) -> Dataset:
    parts = [_checked(part) for part in (train, test) if part is not None]
    require(
        parts[0].x.shape[1:] == parts[-1].x.shape[1:],
        f"examples have shape {parts[0].x.shape[1:]} in {train.where}, "
        f"but {parts[-1].x.shape[1:]} in {parts[-1].where}",
    )
    names, y = _numbered([part.y for part in parts], train.where)
    x = np.concatenate([part.x for part in parts])
    if test is None:
        held_out = _hold_out(y, train.where)
    else:
        held_out = np.arange(len(y)) >= len(parts[0].y)
        unseen = [names[i] for i in np.setdiff1d(y[held_out], y[~held_out])]
        if unseen:
            warnings.warn(
                f"{test.where} has classes that training lacks: {unseen[:5]}", stacklevel=2
            )
    x = _scaled(x, ~held_out, name)
    return Dataset(x[~held_out], y[~held_out], x[held_out], y[held_out], name, class_names=names)


def _checked(part: Examples) -> Examples:
    x, y, where = part
    require(x.dtype.kind in "biuf", f"the examples in {where} must be numbers, not {x.dtype}")
    require(
        2 <= x.ndim <= 4 and x.size,
        f"the examples in {where} have shape {x.shape}; expected rows or images",
    )
    require_size(x.shape, where)
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    elif y.ndim == 2 and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        y = y.argmax(axis=1)
    require(y.ndim == 1, f"the labels in {where} have shape {y.shape}; expected one per example")
    require(len(x) == len(y), f"{where} has {len(x):,} examples but {len(y):,} labels")
    if not np.isfinite([x.min(), x.max()]).all():
        first = np.isfinite(x.reshape(len(x), -1)).all(axis=1).argmin()
        raise InputError(
            f"example {first + 1} in {where} contains NaN or infinity; remove or fill it"
        )
    if x.ndim == 4 and x.shape[1] in (1, 3) and x.shape[3] > 4:  # PyTorch puts channels first
        x = x.transpose(0, 2, 3, 1)
    return Examples(x[..., 0] if x.ndim == 4 and x.shape[3] == 1 else x, y, where)


def _numbered(labels: list[Array], where: str) -> tuple[tuple[str, ...], Array]:
    """The class names in order, and each label's place among them."""
    spellings, index = np.unique(
        np.concatenate([y.astype(str) for y in labels]), return_inverse=True
    )
    keys = [_class_key(text) for text in spellings.tolist()]
    require(None not in keys, f"some labels in {where} are empty or NaN; remove those examples")
    names = {key: text.strip() for key, text in zip(keys, spellings.tolist(), strict=True)}
    require(
        2 <= len(names) <= MOST_CLASSES,
        f"{where} has {len(names):,} different labels; "
        f"there must be from 2 to {MOST_CLASSES:,} classes",
    )
    places = {key: place for place, key in enumerate(sorted(names))}
    return tuple(names[key] for key in places), np.array([places[key] for key in keys])[index]


def _class_key(label: str) -> Any:
    """Equal keys make one class: 1 and 1.0, or Cat and cat, but not the letters A and a."""
    label = label.strip()
    if label.lower() in ("", "nan"):
        return None
    try:
        return (0, float(label))
    except ValueError:
        return (1, label.casefold(), label if len(label) == 1 else "")


def _hold_out(y: Array, where: str) -> Array:
    held_out, rng = np.zeros(len(y), bool), random_stream(0, "test split")
    for label in range(y.max() + 1):
        members = rng.permutation(np.flatnonzero(y == label))
        held_out[members[: min(math.ceil(TEST_SHARE * len(members)), len(members) - 1)]] = True
    require(held_out.any(), f"every label in {where} occurs only once, so none can be tested on")
    return held_out


def _scaled(x: Array, train: Array, name: str) -> Array:
    """Values of a size that the usual learning rates suit. Only training examples set the scale."""
    low, high = float(x.min()), float(x.max())
    side = math.isqrt(x.shape[1])
    if x.ndim == 2 and not (side >= 4 and side * side == x.shape[1] and low >= 0 and high <= 255):
        # A table, whose columns each have their own units.
        mean, std = x[train].mean(axis=0, dtype=np.float64), x[train].std(axis=0, dtype=np.float64)
        standard: Array = ((x - mean) / np.where(std > 1e-12 * np.abs(mean), std, 1)).astype(
            np.float32
        )
        return standard
    if low >= 0 and 1 < high <= 255:
        pixels = x.astype(np.uint8)
        return pixels if np.array_equal(pixels, x) else x.astype(np.float32) / 255
    if max(-low, high) > 10:
        largest = np.abs(x[train].astype(np.float32)).max() or 1
        warnings.warn(
            f"{name}'s values run from {low:g} to {high:g}; dividing them by {largest:g}",
            stacklevel=2,
        )
        return x.astype(np.float32) / float(largest)
    return x.astype(np.float32)
