"""Learning without Forgetting (Li and Hoiem, 2017): keep the old answers on the new examples.

The teacher is a copy of the network from before this task. With its probabilities q and the
network's p, both softened by the temperature τ and taken over the classes seen so far:

    loss + λ τ² · mean of -Σ q log p        gradient at the logits:  λ τ (p - q) / N

If tasks have their own heads or masks, there is such a term for each earlier task.
"""

import numpy as np

from minicl.backend import Array, array_module, to_host
from minicl.continual import Lesson, Step
from minicl.errors import require, require_not_negative, require_positive
from minicl.nn import Layer, PerTask, log_softmax
from minicl.nn.layers import Grads
from minicl.strategies.base import Strategy, size_in_bytes


class LwF(Strategy):
    def __init__(self, strength: float = 1.0, temperature: float = 2.0) -> None:
        require_not_negative("the strength", strength)
        require_positive("the temperature", temperature)
        self.strength, self.temperature = strength, temperature
        self.revisits = strength > 0
        self.classes: list[int] = []  # those of the earlier tasks
        self._teacher: Layer | None = None

    def before_training(self, lesson: Lesson) -> None:
        first = next(iter(lesson.model.children.values()))
        require(
            not isinstance(first, PerTask),
            "LwF shows new examples to the old tasks' networks, so it needs a shared input layer",
        )
        if lesson.task == 0:
            self.classes, self._teacher = [], None
        elif self.strength > 0:
            self._teacher = lesson.network.copy()
            self._paths = lesson.task if lesson.routed else 0
            outputs = np.arange(lesson.network(lesson.x[:1]).shape[1])
            self._seen = array_module(lesson.x).asarray(np.isin(outputs, self.classes))

    def extra_grads(self, step: Step) -> Grads:
        if self._teacher is None:
            return {}
        xp, x = array_module(step.x), step.x
        if self._paths:  # the batch once for each earlier task, whose number comes last
            x = xp.concatenate([x] * self._paths)
            x[:, -1] = xp.arange(len(x)) // len(step.x)
        logits, cache = step.network.forward(x)
        p, q = self._soften(logits), self._soften(self._teacher(x))
        dlogits = (p - q) * (self.strength * self.temperature / len(step.x))
        return step.network.param_grads(dlogits, cache)

    def _soften(self, logits: Array) -> Array:
        xp = array_module(logits)
        p: Array = xp.exp(log_softmax(xp.where(self._seen, logits / self.temperature, -np.inf)))
        return p

    def after_training(self, lesson: Lesson) -> None:
        self.classes = sorted({*self.classes, *np.unique(to_host(lesson.y)).tolist()})

    def stored_bytes(self) -> int:
        return size_in_bytes(self._teacher.arrays()) if self._teacher else 0
