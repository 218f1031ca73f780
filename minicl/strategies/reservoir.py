"""Reservoir sampling (Vitter, 1985): a fair sample of a sequence whose length is not known.

Example number i, counting from 1, draws one of i places. If that is a place in the buffer, which
has probability capacity / i, the example takes it. So at any time, all examples so far have the
same chance to be in the buffer.
"""

from collections.abc import Iterator
from types import ModuleType
from typing import NamedTuple

import numpy as np

from minicl.backend import Array, array_module
from minicl.errors import require_count

Columns = dict[str, Array]  # such as "x" and "y", each with a row for every example


class Offer(NamedTuple):
    """What becomes of a batch of `size` examples: its `rows` take these `places` in the buffer."""

    size: int
    rows: Array
    places: Array
    room: int  # the places that this batch and those planned with it will fill


class Reservoir:
    """A buffer of at most `capacity` examples. All that are offered have an equal chance."""

    def __init__(self, capacity: int) -> None:
        require_count("the buffer size", capacity, least=0)
        self.capacity, self.offered = capacity, 0
        self.columns: Columns = {}

    def __len__(self) -> int:
        return min(self.capacity, self.offered)

    def offer(self, examples: Columns, rng: np.random.Generator) -> None:
        """Offer `examples`, arrays such as "x" and "y" with a row for each. `rng` picks places."""
        first = next(iter(examples.values()))
        for offer in self.plan(len(first), max(len(first), 1), rng, array_module(first)):
            self.take(examples, offer)

    def plan(
        self, count: int, batch: int, rng: np.random.Generator, xp: ModuleType
    ) -> Iterator[Offer]:
        """Draw places for the next `count` examples, and give an `Offer` for each `batch` of them.

        All are drawn at once, so that no training step has to send numbers to a GPU.
        """
        before = self.offered + np.arange(count)  # how many came before each
        places = np.where(before < self.capacity, before, rng.integers(before + 1))
        room = min(self.capacity, self.offered + count)
        # If several in one batch draw the same place, the last one gets it. `np.unique` finds the
        # first of equal values, so we go backwards. It also sorts them by batch.
        lucky = np.flatnonzero(places < room)[::-1]
        batch_and_place = lucky // batch * room + places[lucky]
        lucky = lucky[np.unique(batch_and_place, return_index=True)[1]]
        rows, places = xp.asarray(lucky % batch), xp.asarray(places[lucky])
        starts = range(0, count, batch)
        cuts = np.searchsorted(lucky // batch, np.arange(len(starts) + 1)).tolist()
        return (
            Offer(min(batch, count - start), rows[a:b], places[a:b], room)
            for start, a, b in zip(starts, cuts, cuts[1:], strict=False)
        )

    def take(self, examples: Columns, offer: Offer) -> None:
        """Put a batch of `examples` where its `offer` says."""
        for name, new in examples.items():
            held = self.columns.get(name, new[:0])
            if name not in self.columns or len(held) < offer.room:
                shape = (offer.room, *new.shape[1:])
                self.columns[name] = array_module(new).zeros(shape, dtype=new.dtype)
                self.columns[name][: len(held)] = held
            self.columns[name][offer.places] = new[offer.rows]
        self.offered += offer.size
