"""Rehearsal: keeping a few old examples in a buffer, and drawing batches from them."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from minicl.backend import Array, array_module
from minicl.continual import Lesson, Step
from minicl.errors import require, require_choice, require_positive
from minicl.nn import Model
from minicl.seeding import random_stream
from minicl.strategies.base import Strategy
from minicl.strategies.reservoir import Columns, Reservoir

__all__ = ["Columns", "Rehearsal", "Reservoir", "join"]


class Rehearsal(Strategy):
    """A strategy that keeps up to `buffer_size` old examples. Subclass this to use them.

    Each step may `draw` once, and gets `ratio` times as many old examples as it has new ones.
    `fill` says when examples are offered to the buffer: all at once when their "task" ends, or
    each batch after its "step". By default it is "task", and "step" in a stream.
    """

    def __init__(self, buffer_size: int = 200, ratio: float = 1.0, fill: str | None = None) -> None:
        require_positive("the ratio", ratio)
        require(ratio <= 100, f"the ratio must be at most 100, not {ratio}")
        require_choice("fill", "task" if fill is None else fill, ("task", "step"))
        self._buffer, self._ratio, self._fill = Reservoir(buffer_size), ratio, fill
        self.revisits = buffer_size > 0
        if fill == "task":
            self.needs_boundaries = "with fill=task, its buffer is filled when a task ends"

    def fills_each_step(self, lesson: Lesson) -> bool:
        """Tell whether each batch of `lesson` is offered to the buffer after its step."""
        return self._fill == "step" or lesson.in_stream

    def remember(self, lesson: Lesson) -> Columns:
        """Return what is to be kept of each of `lesson`'s examples: by default its x and its y."""
        return {"x": lesson.x, "y": lesson.y}

    def draw(self, batch: Array) -> Columns | None:
        """Return random old examples to go with the new `batch`; None while the buffer is empty."""
        if not len(self._buffer):
            return None
        self._keep_plan_up_to_date()
        rows = next(self._plan)[: math.ceil(self._ratio * len(batch))]
        return {name: column[rows] for name, column in self._buffer.columns.items()}

    @property
    def draws_in_advance(self) -> bool:
        """Whether the buffer stays the same in this epoch, so that `all_draws` can be used."""
        lesson = vars(self).get("_planned_lesson")
        return lesson is not None and not self.fills_each_step(lesson)

    def all_draws(self) -> tuple[Columns, Array, float] | None:
        """Return the buffer, each step's rows of it, and the ratio. The fast path uses this."""
        self._keep_plan_up_to_date()
        return (self._buffer.columns, self._rows, self._ratio) if len(self._buffer) else None

    def before_training(self, lesson: Lesson) -> None:
        if lesson.task == 0:
            self._buffer = Reservoir(self._buffer.capacity)

    def before_epoch(self, lesson: Lesson) -> None:
        self._plan_draws(lesson)

    def _plan_draws(self, lesson: Lesson) -> None:
        """All of an epoch's draws are made at once, so that no step uploads one to a GPU."""
        rng = random_stream(lesson.seed, f"replay {type(self).__name__}", lesson.task, lesson.epoch)
        buffer, count, xp = self._buffer, len(lesson.x), array_module(lesson.x)
        batch = min(lesson.batch_size, count)
        steps, each = math.ceil(count / batch), math.ceil(self._ratio * batch)
        if self.fills_each_step(lesson):
            held = np.minimum(buffer.offered + batch * np.arange(steps), buffer.capacity)
            held = held[held > 0]  # before each step that can draw
            rows = rng.integers(held[:, None], size=(len(held), each))
            self._offers = buffer.plan(count, batch, rng, xp)
        else:
            rows = rng.integers(max(len(buffer), 1), size=(steps, each))
        self._rows = xp.asarray(rows)  # of the buffer, for each step
        self._plan = iter(self._rows)
        self._planned_lesson, self._planned_for = lesson, (count, lesson.batch_size)

    def _keep_plan_up_to_date(self) -> None:
        if self._planned_for != (len(self._planned_lesson.x), self._planned_lesson.batch_size):
            self._plan_draws(self._planned_lesson)  # a later hook has changed the number of steps

    def after_step(self, step: Step) -> None:
        if (lesson := vars(self).get("_planned_lesson")) and self.fills_each_step(lesson):
            self._keep_plan_up_to_date()
            offer = next(self._offers)  # of the first rows: any replayed ones come after those
            examples = self.remember(replace(lesson, x=step.x, y=step.y))
            require(
                min(map(len, examples.values())) >= offer.size,
                "a buffer that fills at each step needs the whole batch, but a hook or "
                "`remember` has made it smaller",
            )
            self._buffer.take(examples, offer)

    def after_training(self, lesson: Lesson) -> None:
        if not self.fills_each_step(lesson):
            rng = random_stream(lesson.seed, "buffer", lesson.task)
            self._buffer.offer(self.remember(lesson), rng)
        else:
            advice = (
                f"{type(self).__name__} has to call super().after_step and super().before_epoch"
            )
            require(self._buffer.offered, f"to fill its buffer at each step, {advice}")
        vars(self).pop("_planned_lesson", None)  # or it would keep the whole task's data in memory

    def state(self) -> dict[str, Any]:
        return super().state() | {"buffer": vars(self._buffer)}

    def restore(self, model: Model, state: Mapping[str, Any]) -> None:
        rest = dict(state)
        vars(self._buffer).update(rest.pop("buffer"))
        super().restore(model, rest)


def join(step: Step, old: Columns) -> None:
    """Put the `old` examples after the new ones in the batch of `step`."""
    xp = array_module(step.x)
    step.x, step.y = xp.concatenate([step.x, old["x"]]), xp.concatenate([step.y, old["y"]])
