"""Keeping a few examples of the earlier tasks, and drawing batches from them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from minicl.backend import Array, array_module
from minicl.continual import Lesson
from minicl.errors import require, require_count, require_positive
from minicl.nn import Model
from minicl.seeding import random_stream
from minicl.strategies.base import Strategy

Columns = dict[str, Array]  # such as "x" and "y", each with a row for every example


class Reservoir:
    """At most `capacity` of the examples offered, each as likely to be there as any other.

    Example number i, counting from 1, draws one of i places. If that is a place in the buffer,
    which has probability capacity / i, the example takes it (Vitter, 1985).
    """

    def __init__(self, capacity: int) -> None:
        require_count("the buffer size", capacity, least=0)
        self.capacity, self.offered = capacity, 0
        self.columns: Columns = {}

    def __len__(self) -> int:
        return min(self.capacity, self.offered)

    def offer(self, examples: Columns, rng: np.random.Generator) -> None:
        first = next(iter(examples.values()))
        xp, held = array_module(first), len(self)
        before = self.offered + np.arange(len(first))  # how many came before each
        places = np.where(before < self.capacity, before, rng.integers(before + 1))
        self.offered += len(first)

        taker = np.full(len(self), -1)  # of each place; where several took it, the last
        np.maximum.at(taker, places[places < len(self)], np.flatnonzero(places < len(self)))
        taken = np.flatnonzero(taker >= 0)
        for name, new in examples.items():
            column = xp.zeros((len(self), *new.shape[1:]), dtype=new.dtype)
            if held:
                column[:held] = self.columns[name]
            column[xp.asarray(taken)] = new[xp.asarray(taker[taken])]
            self.columns[name] = column


class Rehearsal(Strategy):
    """A strategy with a buffer. Each task offers it every example once, after it is learned.

    Each step may `draw` once, and gets `ratio` times as many examples as its own batch has.
    """

    def __init__(self, buffer_size: int = 200, ratio: float = 1.0) -> None:
        require_positive("the ratio", ratio)
        require(ratio <= 100, f"the ratio must be at most 100, not {ratio}")
        self._buffer, self._ratio = Reservoir(buffer_size), ratio
        self.revisits = buffer_size > 0

    def remember(self, lesson: Lesson) -> Columns:
        """What is kept of each example."""
        return {"x": lesson.x, "y": lesson.y}

    def draw(self, batch: Array) -> Columns | None:
        """Random examples to go with this batch, or None while the buffer is empty."""
        if not len(self._buffer):
            return None
        rows = next(self._plan)[: math.ceil(self._ratio * len(batch))]
        return {name: column[rows] for name, column in self._buffer.columns.items()}

    def before_training(self, lesson: Lesson) -> None:
        if lesson.task == 0:
            self._buffer = Reservoir(self._buffer.capacity)

    def before_epoch(self, lesson: Lesson) -> None:
        """All of an epoch's draws are made now, so that no step has to upload one to a GPU."""
        rng = random_stream(lesson.seed, f"replay {type(self).__name__}", lesson.task, lesson.epoch)
        batch = min(lesson.batch_size, len(lesson.x))
        shape = math.ceil(len(lesson.x) / batch), math.ceil(self._ratio * batch)
        rows = rng.integers(max(len(self._buffer), 1), size=shape)
        self._plan = iter(array_module(lesson.x).asarray(rows))

    def after_training(self, lesson: Lesson) -> None:
        self._buffer.offer(self.remember(lesson), random_stream(lesson.seed, "buffer", lesson.task))

    def state(self) -> dict[str, Any]:
        return super().state() | {"buffer": vars(self._buffer)}

    def restore(self, model: Model, state: Mapping[str, Any]) -> None:
        rest = dict(state)
        vars(self._buffer).update(rest.pop("buffer"))
        super().restore(model, rest)
