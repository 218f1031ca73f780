"""How anything plugs into the training loop: the moments of a `Hook`, and what it sees at each."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from minicl.backend import Array
from minicl.continual.result import Result
from minicl.nn import Layer, Model, Optimizer


class Origin(NamedTuple):
    """Where a parameter of a grown network came from: it is `factor` times the old `name`."""

    name: str
    factor: float = 1.0


class Hook:
    """Override the moments that you care about. They are listed in the order in which they come."""

    timed = True  # False for a hook that only watches: its time is then not training time

    def before_task(self, model: Model, task: int) -> None:
        """Task number `task` is next."""

    def before_training(self, lesson: Lesson) -> None:
        """Its data and its network are ready."""

    def before_epoch(self, lesson: Lesson) -> None:
        """The moment to change the learning rate, the data or the depth."""

    def after_growth(self, lesson: Lesson, origins: Mapping[str, Origin]) -> None:
        """The network has just grown. A parameter that is not in `origins` is new."""

    def after_epoch(self, lesson: Lesson) -> None:
        """`lesson.epoch` has gone up, and `lesson.loss` is that epoch's."""

    def after_training(self, lesson: Lesson) -> None:
        """The task is learned. This is the last chance to see its data."""

    def after_task(self, model: Model, result: Result) -> None:
        """The task's row has been added to `result.accuracy`."""

    def state(self) -> dict[str, Any]:
        """What a checkpoint keeps: every attribute whose name does not start with _.

        Those must be arrays, numbers, text, or lists and text-keyed dictionaries of them.
        """
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def restore(self, model: Model, state: Mapping[str, Any]) -> None:
        """Go on from a checkpoint. The model's saved weights are loaded after this."""
        vars(self).update(state)


class Stopwatch:
    def __init__(self) -> None:
        self.set(0.0)

    def read(self) -> float:
        return time.perf_counter() - self._zero

    def set(self, seconds: float) -> None:
        self._zero = time.perf_counter() - seconds


@dataclass
class Lesson:
    """One task while it is being learned."""

    model: Model
    network: Layer  # the part of the model that is being trained
    x: Array
    y: Array
    optimizer: Optimizer
    epochs: int  # for each task
    batch_size: int
    seed: int
    task: int = 0
    tasks: int = 1  # how many there are
    hooks: Sequence[Hook] = ()

    epoch: int = 0  # how many of this task's are done
    loss: float = math.nan
    stopwatch: Stopwatch = field(default_factory=Stopwatch)

    @property
    def epochs_done(self) -> int:
        """Counted over all tasks."""
        return self.task * self.epochs + self.epoch

    def tell_hooks(self, moment: str, *more: object) -> None:
        for hook in self.hooks:
            seconds = self.stopwatch.read()
            getattr(hook, moment)(self, *more)
            if not hook.timed:
                self.stopwatch.set(seconds)
