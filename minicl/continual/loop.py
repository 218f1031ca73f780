"""The training loop: learn the tasks one after another, and test on all of them after each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from tqdm import tqdm

from minicl.backend import Array, array_module
from minicl.continual.evaluation import evaluate, placement, untrained_result
from minicl.continual.hooks import Hook, Lesson, Step
from minicl.continual.result import Result
from minicl.continual.routing import Router, routing
from minicl.continual.scenarios import Task
from minicl.errors import DivergenceError, require, require_count, require_type
from minicl.nn import Layer, Model, Optimizer, cross_entropy
from minicl.nn.layers import Grads
from minicl.seeding import random_stream

EpochRoutine: TypeAlias = Callable[[Layer, Optimizer, Array, Array, Array, int], Array]

DIVERGED = 1000.0  # a mean loss this high gives the right class a probability of e⁻¹⁰⁰⁰


def reference_epoch(
    network: Layer,
    optimizer: Optimizer,
    x: Array,
    y: Array,
    order: Array,
    batch_size: int,
    hooks: Sequence[Hook] = (),
) -> Array:
    """One step per batch, taking the examples in `order`. Returns their mean cross-entropy."""
    params = network.parameters()
    total = array_module(x).zeros((), dtype=x.dtype)
    for start in range(0, len(order), batch_size):
        batch = order[start : start + batch_size]
        step = Step(network, params, x[batch], y[batch])
        for hook in hooks:
            hook.before_step(step)
        logits, cache = network.forward(step.x)
        loss, dlogits = cross_entropy(logits, step.y)
        step.grads = network.param_grads(dlogits, cache)
        del cache  # or it would take up memory all through the next forward pass
        optimizer.step(params, whole_gradient(step, hooks))
        for hook in hooks:
            hook.after_step(step)
        total += loss * len(batch)
    mean: Array = total / len(order)
    return mean


def whole_gradient(step: Step, hooks: Sequence[Hook]) -> Grads:
    """The batch's gradient, plus what the hooks add, within the limits that they set."""
    grads = dict(step.grads)
    for hook in hooks:
        for name, extra in hook.extra_grads(step).items():
            if name in grads:  # a parameter without a gradient of its own is frozen
                grads[name] = grads[name] + extra
    for hook in hooks:
        grads = hook.constrain(step, grads)
    return grads


@dataclass
class Trainer:
    """How to train. `run_epoch` may be any routine that computes what `reference_epoch` does."""

    optimizer: Optimizer
    epochs: int = 5
    batch_size: int = 32
    seed: int = 0  # of the batch order
    run_epoch: EpochRoutine = reference_epoch
    progress: bool = True
    keep_optimizer: bool = False  # whether its state, such as momentum, goes on to the next task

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
        self._ready_optimizer(model, t)
        x, y = tasks[t].train_data(*placement(model))
        revisits = model.needs_task and any(hook.revisits for hook in hooks)
        with routing(model, tasks, t) if revisits else model.training(t) as network:
            x = network.address(x, t) if isinstance(network, Router) else x
            lesson = self.lesson(model, network, x, y)
            lesson = replace(lesson, task=t, tasks=len(tasks), scenario=tasks, hooks=hooks)
            rng = random_stream(self.seed, "batch order", t)
            self.fit(lesson, rng, f"task {t + 1}/{len(tasks)} ({tasks[t].name})")
            result.train_seconds += lesson.stopwatch.read()
        result.accuracy.append(evaluate(model, tasks))
        for hook in hooks:
            hook.after_task(model, result)

    def _ready_optimizer(self, model: Model, task: int) -> None:
        require(
            not (self.keep_optimizer and model.masks),
            "the optimiser's state cannot be kept under row masks: it would move inactive rows",
        )
        if task == 0 or not self.keep_optimizer:
            self.optimizer.reset()  # momentum gathered on another task points the wrong way

    def lesson(self, model: Model, network: Layer, x: Array, y: Array) -> Lesson:
        """As for a first and only task, without hooks."""
        return Lesson(model, network, x, y, self.optimizer, self.epochs, self.batch_size, self.seed)

    def fit(self, lesson: Lesson, rng: np.random.Generator, label: str) -> None:
        """Train on one set of examples."""
        for hook in lesson.each_hook():
            hook.before_training(lesson)
        bar = tqdm(range(self.epochs), label, leave=False, unit="epoch", disable=not self.progress)
        with bar, np.errstate(all="ignore"):  # an overflow shows in the loss, which is checked
            for epoch in bar:
                order = array_module(lesson.x).asarray(rng.permutation(len(lesson.x)))
                if epoch < lesson.epoch:  # done before a checkpoint; drawn to keep rng in step
                    continue
                for hook in lesson.each_hook():
                    hook.before_epoch(lesson)
                # The host waits for a GPU only here, at float(), and never within a step.
                lesson.loss = float(self._epoch(lesson, order))
                lesson.epoch += 1
                _check(lesson, lesson.loss, f"in epoch {lesson.epoch} of {label}")
                for hook in lesson.each_hook():
                    hook.after_epoch(lesson)
                bar.set_postfix(loss=f"{lesson.loss:.3f}", refresh=False)
            batch = order[: self.batch_size]  # no loss has seen the very last step yet
            loss, _ = cross_entropy(lesson.network(lesson.x[batch]), lesson.y[batch])
            _check(lesson, float(loss), f"after {label}")
        for hook in lesson.each_hook():
            hook.after_training(lesson)

    def _epoch(self, lesson: Lesson, order: Array) -> Array:
        arguments = (lesson.network, self.optimizer, lesson.x, lesson.y, order, self.batch_size)
        if hooks := [hook for hook in lesson.hooks if hook.acts_on_steps]:
            return reference_epoch(*arguments, hooks)
        return self.run_epoch(*arguments)


def _check(lesson: Lesson, loss: float, when: str) -> None:
    if not loss < DIVERGED:  # written so that NaN counts too
        advice = f"try a lower learning rate than {lesson.optimizer.lr:g}"
        for hook in lesson.hooks:
            if strength := getattr(hook, "strength", None):
                advice += f", or a lower strength than {strength:g} for {type(hook).__name__}"
        raise DivergenceError(f"the loss diverged to {loss:.3g} {when}; {advice}")
