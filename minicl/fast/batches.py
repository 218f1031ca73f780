"""An epoch's batches, all known before its first step. Under replay, that includes the old part."""

import math
from typing import NamedTuple

from minicl.backend import Array, array_module
from minicl.continual.loop import batch_weight


class Source(NamedTuple):
    """Examples x and y, and the `rows` of them that each step takes: (steps, examples a step)."""

    x: Array
    y: Array
    rows: Array


class Batches:
    """Batches of equal size. Each joins some rows of each of the `sources`, the new ones first.

    `weight` multiplies their gradients, and `share` is their part in the epoch's mean loss.
    """

    def __init__(self, sources: list[Source], weight: float, share: float) -> None:
        self.sources, self.weight, self.share = sources, weight, share
        self.steps, self.size = len(sources[0].rows), sum(each.rows.shape[1] for each in sources)
        self.labels = _joined([y[rows] for _, y, rows in sources]).reshape(-1)

    def inputs(self, first: int, steps: int = 1) -> Array:
        """Return the x of some `steps` in a row, from step number `first`: (steps · size, D)."""
        parts = [x.take(rows[first : first + steps], axis=0) for x, _, rows in self.sources]
        return _joined(parts).reshape(-1, parts[0].shape[-1])


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else array_module(parts[0]).concatenate(parts, axis=1)


def batches_of(
    x: Array, y: Array, order: Array, size: int, old: Source | None = None, ratio: float = 0.0
) -> list[Batches]:
    """Cut `order` into the full batches of `size`, and a short one if any examples are left over.

    Each new example is joined by `ratio` of the `old` ones.
    """
    size = min(size, len(order))
    steps, left = divmod(len(order), size)
    epoch = []
    for first, count, n in [(0, steps, size), (steps, 1, left)][: 2 if left else 1]:
        sources = [Source(x, y, order[first * size :][: count * n].reshape(count, n))]
        if old is not None:
            sources += [old._replace(rows=old.rows[first : first + count, : math.ceil(ratio * n)])]
        epoch.append(Batches(sources, batch_weight(n, size), count * n / len(order)))
    return epoch
