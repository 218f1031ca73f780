"""The training loop: learn the tasks one after another, and test on all of them after each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from tqdm import tqdm

from minicl.backend import Array, array_module
from minicl.continual.evaluation import evaluate, placement, untrained_result
from minicl.continual.hooks import Hook, Lesson
from minicl.continual.result import Result
from minicl.continual.scenarios import Task
from minicl.errors import DivergenceError, require_count, require_type
from minicl.nn import Layer, Model, Optimizer, cross_entropy
from minicl.seeding import random_stream

EpochRoutine: TypeAlias = Callable[[Layer, Optimizer, Array, Array, Array, int], Array]

DIVERGED = 1000.0  # a mean loss this high gives the right class a probability of e⁻¹⁰⁰⁰


def reference_epoch(
    network: Layer, optimizer: Optimizer, x: Array, y: Array, order: Array, batch_size: int
) -> Array:
    """One step per batch, taking the examples in `order`. Returns their mean loss."""
    params = network.parameters()
    total = array_module(x).zeros((), dtype=x.dtype)
    for start in range(0, len(order), batch_size):
        batch = order[start : start + batch_size]
        logits, cache = network.forward(x[batch])
        loss, dlogits = cross_entropy(logits, y[batch])
        optimizer.step(params, network.param_grads(dlogits, cache))
        total += loss * len(batch)
    mean: Array = total / len(order)
    return mean


@dataclass
class Trainer:
    """How to train. `run_epoch` may be any routine that computes what `reference_epoch` does."""

    optimizer: Optimizer
    epochs: int = 5
    batch_size: int = 32
    seed: int = 0  # of the batch order
    run_epoch: EpochRoutine = reference_epoch
    progress: bool = True

    def __post_init__(self) -> None:
        require_type("the optimiser", self.optimizer, Optimizer)
        require_count("epochs", self.epochs)
        require_count("batch size", self.batch_size)

    def learn(self, model: Model, tasks: Sequence[Task], hooks: Sequence[Hook] = ()) -> Result:
        """Train `model` on each task in turn."""
        require_type("hooks", hooks, Sequence)
        for hook in hooks:
            require_type("a hook", hook, Hook)
        result = untrained_result(model, tasks)
        for _ in tasks:
            self.learn_next(model, tasks, result, hooks)
        return result

    def learn_next(
        self, model: Model, tasks: Sequence[Task], result: Result, hooks: Sequence[Hook] = ()
    ) -> None:
        """Train on the first task that `result` has no row for, and add that row."""
        t = len(result.accuracy)
        for hook in hooks:
            hook.before_task(model, t)
        x, y = tasks[t].train_data(*placement(model))
        with model.training(t) as network:
            lesson = self.lesson(model, network, x, y, task=t, tasks=len(tasks), hooks=hooks)
            rng = random_stream(self.seed, "batch order", t)
            self.fit(lesson, rng, f"task {t + 1}/{len(tasks)} ({tasks[t].name})")
            result.train_seconds += lesson.stopwatch.read()
        result.accuracy.append(evaluate(model, tasks))
        for hook in hooks:
            hook.after_task(model, result)

    def lesson(self, model: Model, network: Layer, x: Array, y: Array, **more: Any) -> Lesson:
        self.optimizer.reset()  # momentum gathered on another task points the wrong way
        settings = (self.optimizer, self.epochs, self.batch_size, self.seed)
        return Lesson(model, network, x, y, *settings, **more)

    def fit(self, lesson: Lesson, rng: np.random.Generator, label: str) -> None:
        """Train on one set of examples."""
        lesson.tell_hooks("before_training")
        bar = tqdm(range(self.epochs), label, leave=False, unit="epoch", disable=not self.progress)
        with bar, np.errstate(all="ignore"):  # an overflow shows in the loss, which is checked
            for epoch in bar:
                order = array_module(lesson.x).asarray(rng.permutation(len(lesson.x)))
                if epoch < lesson.epoch:  # a checkpoint has taken the lesson past this one
                    continue
                lesson.tell_hooks("before_epoch")
                data = (lesson.x, lesson.y, order, self.batch_size)
                # float() is the only point in an epoch at which the host waits for a GPU.
                lesson.loss = float(self.run_epoch(lesson.network, self.optimizer, *data))
                lesson.epoch += 1
                self._check(lesson.loss, f"in epoch {lesson.epoch} of {label}")
                lesson.tell_hooks("after_epoch")
                bar.set_postfix(loss=f"{lesson.loss:.3f}", refresh=False)
            batch = order[: self.batch_size]  # no loss has seen the very last step yet
            loss, _ = cross_entropy(lesson.network(lesson.x[batch]), lesson.y[batch])
            self._check(float(loss), f"after {label}")
        lesson.tell_hooks("after_training")

    def _check(self, loss: float, when: str) -> None:
        if not loss < DIVERGED:  # written so that NaN counts too
            advice = f"try a lower learning rate than {self.optimizer.lr:g}"
            raise DivergenceError(f"the loss diverged to {loss:.3g} {when}; {advice}")
