"""The training loop: learn the tasks one after another, and test on all of them after each."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from tqdm import tqdm

from minicl.backend import Array, array_module
from minicl.continual.evaluation import evaluate, placement, untrained_result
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


class Hook:
    """Something that plugs into the loop. Override the moments that you care about."""

    def before_task(self, model: Model, task: int) -> None:
        """Called just before task number `task` is learned."""

    def after_task(self, model: Model, result: Result) -> None:
        """Called once a task is learned and its row has been added to `result.accuracy`."""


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
        rng = random_stream(self.seed, "batch order", t)
        label = f"task {t + 1}/{len(tasks)} ({tasks[t].name})"
        with model.training(t) as network:
            result.train_seconds += self.fit(network, x, y, rng, label)
        result.accuracy.append(evaluate(model, tasks))
        for hook in hooks:
            hook.after_task(model, result)

    def fit(
        self, network: Layer, x: Array, y: Array, rng: np.random.Generator, label: str
    ) -> float:
        """Train on one set of examples, and return the seconds that it took."""
        self.optimizer.reset()  # momentum gathered on another task points the wrong way
        start = time.perf_counter()
        bar = tqdm(range(self.epochs), label, leave=False, unit="epoch", disable=not self.progress)
        with bar, np.errstate(all="ignore"):  # an overflow shows in the loss, which is checked
            for epoch in bar:
                order = array_module(x).asarray(rng.permutation(len(x)))
                # float() is the only point in an epoch at which the host waits for a GPU.
                loss = float(self.run_epoch(network, self.optimizer, x, y, order, self.batch_size))
                self._check(loss, f"in epoch {epoch + 1} of {label}")
                bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
            batch = order[: self.batch_size]  # no loss has seen the very last step yet
            self._check(float(cross_entropy(network(x[batch]), y[batch])[0]), f"after {label}")
        return time.perf_counter() - start

    def _check(self, loss: float, when: str) -> None:
        if not loss < DIVERGED:  # written so that NaN counts too
            advice = f"try a lower learning rate than {self.optimizer.lr:g}"
            raise DivergenceError(f"the loss diverged to {loss:.3g} {when}; {advice}")
