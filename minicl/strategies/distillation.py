"""Distillation: training the network to answer as a frozen copy of its older self, the teacher.

The teacher's probabilities q and the network's p are both softened by a temperature τ, which
means that the logits are divided by τ. For N examples:

    loss = τ² · mean of -Σ q log p        gradient at the logits:  τ (p - q) / N

LwF distils on the new examples, generative replay on made-up ones, and iCaRL on stored ones too.
"""

from functools import partial

import numpy as np

from minicl.backend import Array, array_module, to_host
from minicl.continual import Lesson, Step
from minicl.errors import require_positive
from minicl.nn import Grads, Layer, Loss, log_softmax, trial
from minicl.nn.losses import among, loss_among
from minicl.strategies.base import Strategy, size_in_bytes


class Distillation(Strategy):
    """A strategy with a teacher: a copy of the network from before the present task.

    `_old` says which outputs are classes of earlier tasks, `_new` which are this task's, and
    `_so_far` which are either.
    """

    needs_boundaries = "it copies the network as its teacher when a task ends"

    def __init__(self, temperature: float) -> None:
        require_positive("the temperature", temperature)
        self.temperature = temperature
        self.classes: list[int] = []  # those of the earlier tasks
        self._teacher: Layer | None = None

    def before_training(self, lesson: Lesson) -> None:
        if lesson.task == 0:
            self.classes = []
        self._teacher = lesson.network.copy() if lesson.task > 0 else None
        outputs = np.arange(lesson.network(lesson.x[:1]).shape[1])
        old, new = np.isin(outputs, self.classes), np.isin(outputs, to_host(lesson.y))
        xp = array_module(lesson.x)
        self._old, self._new, self._so_far = (xp.asarray(a) for a in (old, new, old | new))
        self._share = 1 / (lesson.task + 1)  # of the new task, among all so far

    def after_training(self, lesson: Lesson) -> None:
        self.classes = sorted({*self.classes, *np.unique(to_host(lesson.y)).tolist()})

    def soften(self, logits: Array, classes: Array) -> Array:
        """Return the probabilities at the temperature τ, among the `classes`. The rest get 0."""
        return array_module(logits).exp(log_softmax(among(logits / self.temperature, classes)))

    def distil(self, network: Layer, x: Array, q: Array, classes: Array, weight: float) -> Grads:
        """Return the gradient of `weight` times the loss above, with p taken among `classes`."""
        with trial():
            logits, cache = network.forward(x)
        dlogits = (self.soften(logits, classes) - q) * (weight * self.temperature / len(x))
        return network.param_grads(dlogits, cache)

    def count_tasks_equally(self, step: Step) -> None:
        """Weigh the new batch's loss by 1/t in task t, and leave future classes out of it.

        The old tasks then get the weight 1 - 1/t (van de Ven and Tolias, 2019).
        """
        step.loss_function = partial(_weighted, self._share, step.loss_function, self._so_far)

    def stored_bytes(self) -> int:
        return super().stored_bytes() + size_in_bytes(self._teacher)


def _weighted(weight: float, loss: Loss, classes: Array, z: Array, y: Array) -> tuple[Array, Array]:
    value, dlogits = loss_among(loss, classes, z, y)
    return weight * value, weight * dlogits
