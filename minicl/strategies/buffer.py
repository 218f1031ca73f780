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
    """A buffer of at most `capacity` examples. All that are offered have the same chance to stay.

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
        """Offer `examples`, arrays such as "x" and "y" with a row for each. `rng` picks places."""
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
    """A strategy that keeps up to `buffer_size` old examples. Subclass this to use them.

    Each task offers the buffer every example once, after it is learned. Each step may `draw`
    once, and gets `ratio` times as many old examples as it has new ones.
    """

    def __init__(self, buffer_size: int = 200, ratio: float = 1.0) -> None:
        require_positive("the ratio", ratio)
        require(ratio <= 100, f"the ratio must be at most 100, not {ratio}")
        self._buffer, self._ratio = Reservoir(buffer_size), ratio
        self.revisits = buffer_size > 0

    def remember(self, lesson: Lesson) -> Columns:
        """Return what is to be kept of each of `lesson`'s examples: by default its x and its y."""
        return {"x": lesson.x, "y": lesson.y}

    def draw(self, batch: Array) -> Columns | None:
        """Return random old examples to go with the new `batch`; None while the buffer is empty."""
        if not len(self._buffer):
            return None
        if self._planned_for != (len(self._planned_lesson.x), self._planned_lesson.batch_size):
            self._plan_draws(self._planned_lesson)  # a later hook has changed the number of steps
        rows = next(self._plan)[: math.ceil(self._ratio * len(batch))]
        return {name: column[rows] for name, column in self._buffer.columns.items()}

    def before_training(self, lesson: Lesson) -> None:
        if lesson.task == 0:
            self._buffer = Reservoir(self._buffer.capacity)

    def before_epoch(self, lesson: Lesson) -> None:
        self._plan_draws(lesson)

    def _plan_draws(self, lesson: Lesson) -> None:
        """All of an epoch's draws are made at once, so that no step uploads one to a GPU."""
        rng = random_stream(lesson.seed, f"replay {type(self).__name__}", lesson.task, lesson.epoch)
        batch = min(lesson.batch_size, len(lesson.x))
        shape = math.ceil(len(lesson.x) / batch), math.ceil(self._ratio * batch)
        rows = rng.integers(max(len(self._buffer), 1), size=shape)
        self._plan = iter(array_module(lesson.x).asarray(rows))
        self._planned_lesson, self._planned_for = lesson, (len(lesson.x), lesson.batch_size)

    def after_training(self, lesson: Lesson) -> None:
        self._buffer.offer(self.remember(lesson), random_stream(lesson.seed, "buffer", lesson.task))
        vars(self).pop("_planned_lesson", None)  # or it would keep the whole task's data in memory

    def state(self) -> dict[str, Any]:
        return super().state() | {"buffer": vars(self._buffer)}

    def restore(self, model: Model, state: Mapping[str, Any]) -> None:
        rest = dict(state)
        vars(self._buffer).update(rest.pop("buffer"))
        super().restore(model, rest)
