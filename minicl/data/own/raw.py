"""A user's data as it was read: not yet numbered, scaled, or given a test set."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from minicl.backend import Array
from minicl.data.own.columns import Columns

PIECE = 2**18  # values that are worked on at a time, so that a large table is never copied whole


class Examples(NamedTuple):
    x: Array
    y: Array
    where: str  # they came from, for messages


class Raw(NamedTuple):
    parts: list[Examples]  # the training set, and then the test set if there is one
    said: dict[str, str]  # what has been said about it so far, by topic: its description
    name: str = "data"
    columns: Columns | None = None  # of a table. x holds its numbers less `columns.origin`.
    tasks: Array | None = None  # each example's task: training, and then test
    deep: bool | None = None  # whether image files have kept their 16 bits; None for other data


def pieces(
    parts: Sequence[Examples], chosen: Array | None = None, origin: Sequence[float] = ()
) -> Iterator[Array]:
    """Yield the examples of all `parts`, a few at a time, with any `origin` added to each.

    `chosen` is a mask of the examples to yield, which runs over all the parts.
    """
    dtype, start = np.result_type(*(part.x for part in parts)), 0
    for part in parts:
        step = max(1, PIECE // part.x[0].size)
        for first in range(0, len(part.x), step):
            piece = part.x[first : first + step].astype(dtype, order="C")
            start, rows = start + len(piece), slice(start, start + len(piece))
            piece = piece if chosen is None else piece[chosen[rows]]
            if len(piece):
                yield piece + np.array(origin) if origin else piece
