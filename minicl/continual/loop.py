"""The training loop. A batch goes from the data to the update through these functions:

    Trainer.learn          for each task:
      Trainer.learn_next     train on it, and then test on the tasks
        Trainer.fit            for each epoch: shuffle the examples
          reference_epoch        for each batch:
            train_step             forward, loss, backward, update

Without hooks, every loop over hooks does nothing. You can skip those lines on a first reading.
`lesson.each_hook()` gives the same hooks, and also times them and collects what they log.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from minicl.backend import Array, array_module
from minicl.continual.evaluation import evaluate, tasks_to_test
from minicl.continual.hooks import Hook, Step
from minicl.continual.lesson import Lesson
from minicl.continual.paths import EpochRoutine, check_settings, default_loss, routine_for
from minicl.continual.result import Result
from minicl.continual.scenarios import Task
from minicl.continual.setup import lesson_for, new_run
from minicl.nn import Grads, Layer, Loss, Model, Optimizer, Sequential, cross_entropy
from minicl.nn.layers import WithoutDx
from minicl.nn.mode import short_batch
from minicl.seeding import random_stream


def train_step(step: Step, optimizer: Optimizer, hooks: Sequence[Hook]) -> Array:
    """Learn from one batch, `step.x` and `step.y`. Returns its loss."""
    for hook in hooks:
        hook.before_step(step)

    logits, cache = step.network.forward(step.x)
    loss, dlogits = step.loss_function(logits, step.y)
    _, step.grads = WithoutDx(step.network).backward(dlogits, cache)  # the data needs no gradient
    del cache  # to leave the memory to any pass that a hook makes
    optimizer.step(step.params, whole_gradient(step, hooks))

    for hook in hooks:
        hook.after_step(step)
    return loss


def whole_gradient(step: Step, hooks: Sequence[Hook]) -> Grads:
    """Return the batch's gradient, plus what the hooks add, within the limits that they set."""
    grads = dict(step.grads)
    for hook in hooks:
        for name, extra in hook.extra_grads(step).items():
            if name in grads:  # a parameter without a gradient of its own is frozen
                grads[name] = grads[name] + extra
    if step.weight < 1:
        grads = {name: step.weight * grad for name, grad in grads.items()}
    for hook in hooks:
        grads = hook.constrain(step, grads)
    return grads


def batch_weight(size: int, full: int) -> float:
    """Return the factor for the gradient of a batch of `size`: 1, unless it is under half `full`.

    An epoch may end with only one example left over. A whole step on that can undo the epoch.
    The square is for batch norm, whose gradient is larger on fewer examples.
    """
    return min(1.0, 2 * size / full) ** 2


def reference_epoch(
    network: Layer,
    optimizer: Optimizer,
    x: Array,
    y: Array,
    order: Array,
    batch_size: int,
    hooks: Sequence[Hook] = (),
    loss: Loss | None = None,
) -> Array:
    """Train `network` for one epoch: a step for each batch of x and y. Returns the mean loss.

    `order` holds the examples' row numbers, in the order in which to take them. The `hooks` are
    called in each step. `loss` is the loss function, by default the cross-entropy.
    """
    params = network.parameters()  # not copies: the optimiser changes the network through these
    total, loss = array_module(x).zeros((), dtype=x.dtype), loss or cross_entropy
    for start in range(0, len(order), batch_size):
        batch = order[start : start + batch_size]
        step = Step(network, params, x[batch], y[batch], loss_function=loss, rows=batch)
        if len(batch) < batch_size < len(order):  # the last batch, of the examples left over
            step.weight = batch_weight(len(batch), batch_size)
        with short_batch(step.weight < 1):  # batch norm needs to know
            total += train_step(step, optimizer, hooks) * len(batch)
    return total / len(order)


@dataclass
class Trainer:
    """Trains a model on one task after another. `train_continually` makes one for you."""

    optimizer: Optimizer
    epochs: int = 5  # for each task
    batch_size: int = 32
    seed: int = 0  # of the batch order, and of dropout
    run_epoch: EpochRoutine = reference_epoch  # or one with the same results: `fastest_epoch`
    progress: bool = True  # whether to show a progress bar
    keep_optimizer: bool = False  # whether its state, such as momentum, goes on to the next task
    loss: Loss | None = None  # by default the cross-entropy
    test_on: str = "all"  # the tasks to test after each one; or "seen" or "needed", to save time

    def __post_init__(self) -> None:
        check_settings(self)

    def learn(self, model: Model, tasks: Sequence[Task], hooks: Sequence[Hook] = ()) -> Result:
        """Train `model` on each of the `tasks` in turn. Returns the accuracies after each."""
        with new_run(self, model, tasks, hooks) as result:
            for _ in tasks:
                self.learn_next(model, tasks, result, hooks)
        return result

    def learn_next(
        self, model: Model, tasks: Sequence[Task], result: Result, hooks: Sequence[Hook] = ()
    ) -> None:
        """Train `model` on the first task that `result` has no row for. Then test, and add it."""
        t = len(result.accuracy)
        for hook in hooks:
            hook.before_task(model, t)
        # A lesson holds the task's x and y, and the network that `model.training(t)` cuts out.
        with lesson_for(self, model, tasks, result, hooks) as lesson:
            self.fit(lesson, random_stream(self.seed, "batch order", t), lesson.title)
        tested = tasks_to_test(self.test_on, t, len(tasks))
        result.accuracy.append(evaluate(model, tasks, hooks, tested))
        for hook in lesson.each_hook():
            hook.after_task(model, result)

    def fit(self, lesson: Lesson, rng: np.random.Generator, label: str) -> None:
        """Train for all of `lesson`'s epochs. `rng` shuffles, and `label` names it in messages."""
        for hook in lesson.each_hook():
            hook.before_training(lesson)
        for _ in lesson.each_epoch(rng, label, self.progress):
            for hook in lesson.each_hook():
                hook.before_epoch(lesson)
            # This is `reference_epoch`, with the lesson's hooks and loss function filled in.
            # Or it is a faster routine that gives the same result.
            run_epoch = routine_for(lesson, self.run_epoch)
            x, y, order = lesson.x, lesson.y, lesson.batch_order()
            loss = run_epoch(lesson.network, lesson.optimizer, x, y, order, lesson.batch_size)
            lesson.end_epoch(loss)
            for hook in lesson.each_hook():
                hook.after_epoch(lesson)
        for hook in lesson.each_hook():
            hook.after_training(lesson)

    def lesson(self, model: Model, network: Sequential, x: Array, y: Array) -> Lesson:
        """Make a Lesson that trains `network` on x and y, with this trainer's settings."""
        settings = self.optimizer, self.epochs, self.batch_size, self.seed
        return Lesson(model, network, x, y, *settings, loss_function=self.loss or default_loss())
