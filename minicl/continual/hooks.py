"""How anything plugs into the training loop: the moments of a `Hook`, and what it sees at each."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from minicl.backend import Array
from minicl.continual.evaluation import placement
from minicl.continual.result import Result
from minicl.continual.routing import Router
from minicl.continual.scenarios import Task
from minicl.nn import Layer, Model, Optimizer
from minicl.nn.layers import Grads


class Origin(NamedTuple):
    """Where a parameter of a grown network came from: it is `factor` times the old `name`."""

    name: str
    factor: float = 1.0


class Hook:
    """Override the moments that you care about. They are listed in the order in which they come."""

    timed = True  # False for one that only watches: its time between epochs is then not counted
    revisits = False  # True for one that needs earlier tasks' own heads or masks: see `Router`

    def before_task(self, model: Model, task: int) -> None:
        """Task number `task` is next."""

    def before_training(self, lesson: Lesson) -> None:
        """Its data and its network are ready."""

    def before_epoch(self, lesson: Lesson) -> None:
        """The moment to change the learning rate, the data or the depth."""

    def after_growth(self, lesson: Lesson, origins: Mapping[str, Origin]) -> None:
        """The network has just grown. A parameter that is not in `origins` is new."""

    def before_step(self, step: Step) -> None:
        """The moment to change the batch, `step.x` and `step.y`."""

    def extra_grads(self, step: Step) -> Grads:
        """The gradient of a term that this hook adds to the loss. `step.grads` is without it."""
        return {}

    def constrain(self, step: Step, grads: Grads) -> Grads:
        """The last word on the whole gradient, before the optimiser gets it."""
        return grads

    def after_step(self, step: Step) -> None:
        """The parameters have moved."""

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

    @property
    def acts_on_steps(self) -> bool:
        """If any hook does, training takes the reference path."""
        moments = ("before_step", "extra_grads", "constrain", "after_step")
        return any(getattr(type(self), moment) is not getattr(Hook, moment) for moment in moments)


class Stopwatch:
    """To leave something out of the time, `read` before it and `set` that reading afterwards."""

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
    scenario: Sequence[Task] = ()

    epoch: int = 0  # how many of this task's are done
    loss: float = math.nan
    stopwatch: Stopwatch = field(default_factory=Stopwatch)

    @property
    def epochs_done(self) -> int:
        """Counted over all tasks."""
        return self.task * self.epochs + self.epoch

    @property
    def routed(self) -> bool:
        """Whether `network` is the whole model, and each row of x ends in its task's number."""
        return isinstance(self.network, Router)

    def examples_of(self, task: int) -> tuple[Array, Array]:
        """Any task's training data, in the form that `network` takes."""
        x, y = self.scenario[task].train_data(*placement(self.model))
        if isinstance(self.network, Router):
            x = self.network.address(x, task)
        return x, y

    def cut(self, whole: Mapping[str, Array]) -> dict[str, Array]:
        """Of arrays shaped like the model's parameters, the part that `network` has."""
        return dict(whole) if self.routed else self.model.cut(whole, self.task)

    def paste(self, whole: dict[str, Array], part: Mapping[str, Array]) -> None:
        """The reverse of `cut`: copy `part` into its place in `whole`."""
        self.model.paste(whole, part, None if self.routed else self.task)

    def each_hook(self) -> Iterator[Hook]:
        """The hooks in turn. The stopwatch does not count the turn of one that is not `timed`."""
        for hook in self.hooks:
            seconds = self.stopwatch.read()
            yield hook
            if not hook.timed:
                self.stopwatch.set(seconds)


@dataclass
class Step:
    """One batch while it is being learned."""

    network: Layer
    params: Mapping[str, Array]  # the network's own, not copies
    x: Array
    y: Array
    grads: Grads = field(default_factory=dict)  # of the cross-entropy on x and y; do not modify
