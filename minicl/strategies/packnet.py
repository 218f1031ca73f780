"""PackNet (Mallya and Lazebnik, 2018): each task permanently keeps the weights it needs most.

Every weight belongs to a task, or is free. Task t goes through three stages:

1. Train all the free weights. The earlier tasks' weights are used too, but they are frozen.
2. Prune: the largest of those weights now belong to task t. Set the others to 0, and free them.
3. Train task t's weights a little longer, to make up for the pruning.

Task t is tested with the weights of tasks 1 to t, and 0 for the rest. None of them ever changes
again, so it forgets nothing at all. In return it must be told the task, and the weights run out.
"""

from collections.abc import Sequence

import numpy as np

from minicl.backend import Array, array_module, to_host
from minicl.continual import Hook, Lesson, Step, Task
from minicl.errors import require, require_positive
from minicl.nn import Model, Sequential
from minicl.strategies.base import Strategy
from minicl.strategies.needs import require_whole_network, shared_layers


class PackNet(Strategy):
    """PackNet: gives each task the `share` of each layer's weights, by default an equal one.

    After pruning it trains for `retraining` times the usual epochs, and for at least one. Biases
    belong to the first task.
    """

    needs_boundaries = "it shares out the weights when a task ends, and must be told the task"

    def __init__(self, share: float | None = None, retraining: float = 0.5) -> None:
        if share is not None:
            require_positive("the share", share)
        require_positive("the retraining", retraining)
        require(retraining <= 100, f"the retraining must be at most 100, not {retraining}")
        self._share, self._retraining = share, retraining
        self.owners: dict[str, Array] = {}  # each weight's task; for a free one, the task count
        self.packed = 0  # how many tasks have their weights

    def check_run(self, model: Model, tasks: Sequence[Task], hooks: Sequence[Hook]) -> None:
        require_whole_network("PackNet", model, hooks)
        require(
            model.needs_task,
            "PackNet must be told each example's task, so give each task a head of its own, as in "
            "mlp(784, 100, classes=[10] * 5)",
        )
        for name, layer in shared_layers(model).walk():
            reason = "whose running statistics would change under the old tasks"
            require(not layer.buffers, f"PackNet cannot freeze {name}, {reason}; use an mlp")
        require(
            (self._share or 0) * len(tasks) < 1 + 1e-9,
            f"{len(tasks)} tasks cannot each have the share {self._share} of the weights",
        )

    def before_training(self, lesson: Lesson) -> None:
        self._weights, xp = shared_layers(lesson.model).parameters(), array_module(lesson.x)
        if lesson.task == 0:
            free, dtype = lesson.tasks, np.min_scalar_type(lesson.tasks)
            self.owners = {k: xp.full(W.shape, free, dtype=dtype) for k, W in self._weights.items()}
            self.packed = 0
        self._train_only(lesson.tasks)
        self._prune_at = lesson.epochs
        lesson.epochs += max(1, int(self._retraining * lesson.epochs))

    def _train_only(self, owner: int) -> None:
        self._open = {
            k: (self.owners[k] == owner).astype(W.dtype) for k, W in self._weights.items()
        }
        self._frozen = {k: W * (1 - self._open[k]) for k, W in self._weights.items()}

    def after_step(self, step: Step) -> None:
        # A gradient of 0 would not be enough: momentum and weight decay would still move them.
        for name, W in self._weights.items():
            W *= self._open[name]
            W += self._frozen[name]

    def before_epoch(self, lesson: Lesson) -> None:
        if lesson.epoch == self._prune_at:
            self._prune(lesson.task, lesson.tasks)
            self._train_only(lesson.task)

    def _prune(self, task: int, tasks: int) -> None:
        """Give `task` the largest free weights of each layer, and set the other free ones to 0."""
        share = self._share or 1 / tasks
        for name, W in self._weights.items():
            count = round(share * (task + 1) * W.size) - round(share * task * W.size)
            free = np.flatnonzero(to_host(self.owners[name]) == tasks)
            largest_first = free[np.argsort(-abs(to_host(W).ravel()[free]), kind="stable")]
            kept = largest_first[:count] if W.ndim > 1 else free
            self.owners[name].ravel()[array_module(W).asarray(kept)] = task
            W *= self.owners[name] < tasks
        self.packed = task + 1

    def after_training(self, lesson: Lesson) -> None:
        if self.packed == lesson.task:  # a hook has ended the task early
            self._prune(lesson.task, lesson.tasks)

    def class_scores(self, network: Sequential, x: Array, task: int) -> Array | None:
        if task >= self.packed:
            return None
        own = network.copy()
        weights = own.parameters()
        for name, owners in self.owners.items():
            weights[name] *= owners <= task
        return own(x)
