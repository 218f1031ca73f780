"""A `Lesson`: one task while it is being learned. It keeps the books for the training loop."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from minicl.backend import Array, array_module
from minicl.continual.evaluation import placement, predict
from minicl.continual.hooks import Hook
from minicl.continual.measurements import Measurements, collect
from minicl.continual.paths import default_loss
from minicl.continual.progress import Stopwatch, progress_bar
from minicl.continual.recognition import Register
from minicl.continual.routing import Router, for_task, is_addressed, shown_to
from minicl.continual.scenarios import Task
from minicl.errors import DivergenceError, require
from minicl.nn import Layer, Loss, Model, Optimizer, Sequential, seeded
from minicl.seeding import random_stream

DIVERGED = 1000.0  # a mean cross-entropy this high gives the right class a probability of e⁻¹⁰⁰⁰
FIXED = ("model", "seed", "task", "tasks", "scenario")  # the fields that no hook may replace


@dataclass
class Lesson:
    """One task while it is being learned: its data, its network and its settings.

    A hook may replace `x`, `y`, `optimizer`, `epochs`, `batch_size` and `loss_function`. That
    holds from the next epoch on, until the task ends.
    """

    model: Model  # the whole model
    network: Sequential  # the part of it that is being trained
    x: Array  # the training examples, one in each row
    y: Array  # their labels
    optimizer: Optimizer
    epochs: int  # for this task
    batch_size: int
    seed: int
    task: int = 0  # its number, counted from 0
    tasks: int = 1  # how many there are
    hooks: Sequence[Hook] = ()
    scenario: Sequence[Task] = ()  # all the tasks

    epoch: int = 0  # how many of this task's are done
    loss: float = math.nan  # the mean over the last epoch
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    loss_function: Loss = field(default_factory=default_loss)
    measurements: Measurements = field(default_factory=dict)  # these two are the `Result`'s
    paths: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        """The task's name for messages, such as "task 2/5 (22.5°)"."""
        return f"task {self.task + 1}/{self.tasks} ({self.scenario[self.task].name})"

    @property
    def epochs_done(self) -> int:
        """The number of finished epochs, over all tasks, if each task has as many as this one."""
        return self.task * self.epochs + self.epoch

    @property
    def in_stream(self) -> bool:
        """Whether its examples are a stretch of a stream. They then come in their own order."""
        return bool(self.scenario) and self.scenario[self.task].in_stream

    @property
    def routed(self) -> bool:
        """Whether each row of x says which task it belongs to: see `routing.py`."""
        return is_addressed(self.network, self.x)

    def examples_of(self, task: int) -> tuple[Array, Array]:
        """Return the training data of task number `task`, in the form that `network` takes."""
        x, y = self.scenario[task].train_data(*placement(self.model))
        return for_task(self.network, x, task), y

    @cached_property
    def earlier_examples(self) -> Register:
        """The earlier tasks' training examples, for recognising those that a hook has kept."""
        xs = (task.train_data(*placement(self.model))[0] for task in self.scenario[: self.task])
        return Register.of_tasks(xs)

    def cut(self, whole: Mapping[str, Array]) -> dict[str, Array]:
        """Cut `network`'s part out of `whole`, whose arrays are shaped as the model's are."""
        return dict(whole) if isinstance(self.network, Router) else self.model.cut(whole, self.task)

    def paste(self, whole: dict[str, Array], part: Mapping[str, Array]) -> None:
        """Copy `part` into `network`'s place in `whole`. This is the reverse of `cut`."""
        self.model.paste(whole, part, None if isinstance(self.network, Router) else self.task)

    @contextmanager
    def rebuilding(self) -> Iterator[Layer]:
        """Give a `with` block the layers to change, as in growing. `network` then follows suit.

        Without masks that is `network` itself. With masks it is only a copy of some rows, so the
        block gets the whole model, and the copy is made again afterwards.
        """
        model, network = self.model, self.network
        if not model.masks:
            yield network
        elif isinstance(network, Router):
            network.restore_unused_rows()
            yield model
            network.remember_rows()
            network.make_gates()
        else:
            self.paste(model.task_parameters(self.task), network.parameters())
            yield model
            network.children = model.subnetwork(self.task).children

    def each_hook(self) -> Iterator[Hook]:
        """Yield the hooks in turn. After each, take its measurements, and check what it did."""
        for hook in self.hooks:
            seconds, fixed = self.stopwatch.read(), [getattr(self, name) for name in FIXED]
            with shown_to(hook, self):
                yield hook
            collect(hook, self.measurements, self.task, self.epoch)
            who = type(hook).__name__
            for name, value in zip(FIXED, fixed, strict=True):
                require(getattr(self, name) is value, f"{who} may not replace lesson.{name}")
            require(not callable(self.loss), f"{who} should set lesson.loss_function, not .loss")
            if not hook.timed:
                self.stopwatch.set(seconds)

    def each_epoch(self, rng: np.random.Generator, label: str, progress: bool) -> Iterator[int]:
        """Yield the number of each epoch that is left, under a `progress` bar called `label`."""
        self._label, self._order = label, np.arange(len(self.x))
        for _ in range(self.epoch):  # done before a checkpoint: these bring rng to where it was
            self._order = rng.permutation(len(self.x))
        bar = progress_bar(label, self.epoch, self.epochs, progress)
        with bar, np.errstate(all="ignore"):  # an overflow shows in the loss, which is checked
            while self.epoch < self.epochs:
                self._order = rng.permutation(len(self.x))
                with seeded(self.seed, self.task, self.epoch):
                    yield self.epoch
                bar.total = self.epochs
                bar.set_postfix(loss=f"{self.loss:.3f}", refresh=False)
                bar.update()
            batch = self.batch_order()[: self.batch_size]  # no loss has seen the last step yet
            loss, _ = self.loss_function(predict(self.network, self.x[batch]), self.y[batch])
            self._check(float(loss), f"after {label}")

    def batch_order(self) -> Array:
        """Return the row numbers of x in this epoch's random order, on the back end of x."""
        if self.in_stream:
            self._order = np.arange(len(self.x))
        elif len(self._order) != len(self.x):  # a hook has just added or removed examples
            rng = random_stream(self.seed, "batch order", self.task, self.epoch)
            self._order = rng.permutation(len(self.x))
        return array_module(self.x).asarray(self._order)

    def end_epoch(self, loss: Array) -> None:
        """Count an epoch whose mean loss was `loss`. Raises `DivergenceError` if that is huge."""
        self.loss = float(loss)  # the host waits for a GPU here, and never within a step
        self.epoch += 1
        self._check(self.loss, f"in epoch {self.epoch} of {self._label}")

    def _check(self, loss: float, when: str) -> None:
        limit = DIVERGED if self.loss_function is default_loss() else math.inf
        if not abs(loss) < limit:  # written so that NaN counts too
            advice = f"try a lower learning rate than {self.optimizer.lr:g}"
            for hook in self.hooks:
                if strength := getattr(hook, "strength", None):
                    advice += f", or a lower strength than {strength:g} for {type(hook).__name__}"
                if hook.if_diverged:
                    advice += f", or {hook.if_diverged}"
            raise DivergenceError(f"the loss diverged to {loss:.3g} {when}; {advice}")
