"""Learning without Forgetting (Li and Hoiem, 2017): keep the old answers on the new examples.

The teacher is a copy of the network from before this task. With its probabilities q and the
network's p, both softened by the temperature τ and taken over the classes seen so far:

    loss + λ τ² · mean of -Σ q log p        gradient at the logits:  λ τ (p - q) / N

If tasks have their own heads or masks, there is such a term for each earlier task. Both networks
compute in the same way, with the batch's statistics and the same dropout. So while they are equal,
the gradient is 0.
"""

import numpy as np

from minicl.backend import Array, array_module, to_host
from minicl.continual import Lesson, Step, for_earlier_tasks
from minicl.edits import is_patch
from minicl.errors import require, require_not_negative, require_positive
from minicl.nn import Layer, PerTask, log_softmax, trial
from minicl.nn.layers import Grads
from minicl.strategies.base import Strategy, size_in_bytes


class LwF(Strategy):
    """Learning without Forgetting: keeps the network's answers near those of its older self.

    `strength` is λ, the weight of that term. A higher `temperature` makes it care more about the
    classes that were not the answer.
    """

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
            # A layer with its own way to predict may be random in a way that no trial repeats.
            self._predicts = any(is_patch(layer.__call__) for _, layer in self._teacher.walk())
            outputs = np.arange(lesson.network(lesson.x[:1]).shape[1])
            self._seen = array_module(lesson.x).asarray(np.isin(outputs, self.classes))

    def extra_grads(self, step: Step) -> Grads:
        if self._teacher is None:
            return {}
        x = for_earlier_tasks(step.network, step.x)
        with trial():
            q = self._soften(self._teacher(x) if self._predicts else self._teacher.forward(x)[0])
        with trial():
            logits, cache = step.network.forward(x)
        p = self._soften(logits)
        dlogits = (p - q) * (self.strength * self.temperature / len(step.x))
        return step.network.param_grads(dlogits, cache)

    def _soften(self, logits: Array) -> Array:
        xp = array_module(logits)
        return xp.exp(log_softmax(xp.where(self._seen, logits / self.temperature, -np.inf)))

    def after_training(self, lesson: Lesson) -> None:
        self.classes = sorted({*self.classes, *np.unique(to_host(lesson.y)).tolist()})

    def stored_bytes(self) -> int:
        return size_in_bytes(self._teacher.arrays()) if self._teacher else 0
