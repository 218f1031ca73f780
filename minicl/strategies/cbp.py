"""Continual backprop (Dohare et al., 2024): now and then, replace the least useful unit.

After each step, every hidden unit's utility u follows what it gives to the next layer:

    u ← 0.99 u + 0.01 · |its output| · the mean |weight| that leaves it

A replaced unit gets fresh incoming weights, so it can learn again. Its outgoing weights become 0,
so that those random weights disturb nothing. It is then safe until it is mature, as it would
otherwise be the least useful unit at once. This is no remedy for forgetting.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from minicl.backend import Array, array_module
from minicl.continual import Hook, Lesson, Step, Task
from minicl.errors import require, require_count, require_not_negative
from minicl.nn import Linear, Model
from minicl.strategies.base import Strategy
from minicl.strategies.needs import require_whole_network
from minicl.strategies.shrink_perturb import fresh_like

DECAY = 0.99


class ContinualBackprop(Strategy):
    """Continual backprop: replaces the share `rate` of the mature units, for each example seen.

    With a rate of 0.0001, batches of 10 and 100 mature units, that is one unit in every ten steps.
    A unit is mature when it is more than `maturity` steps old.
    """

    def __init__(self, rate: float = 1e-4, maturity: int = 100) -> None:
        require_not_negative("the replacement rate", rate)
        require(rate <= 1, f"the replacement rate is a share, at most 1, not {rate}")
        require_count("the maturity", maturity, least=0)
        self.rate, self.maturity, self.steps = rate, maturity, 0
        # Each of these has an entry for each hidden layer.
        self.utility: dict[str, Array] = {}
        self.due: dict[str, float] = {}  # how many replacements are owed; usually below 1
        self.born: dict[str, Array] = {}  # the step at which each unit was last replaced
        self.young: dict[str, list[int]] = {}  # the same steps, of immature units, on the host

    def check_run(self, model: Model, tasks: Sequence[Task], hooks: Sequence[Hook]) -> None:
        require_whole_network("continual backprop", model, hooks)
        require(
            not model.needs_task,
            "continual backprop would replace units that another task's head needs, so it takes "
            "no per-task layers; use the domain or the class setting",
        )
        for name, layer in model.children.items():
            require(
                type(layer) is Linear or not layer.arrays(),
                f"continual backprop needs a plain chain of Linear layers, not {name}; use an mlp",
            )

    def before_training(self, lesson: Lesson) -> None:
        self._layers, self._optimizer = lesson.model.children, lesson.optimizer
        linear = [name for name, layer in self._layers.items() if type(layer) is Linear]
        self._before = {following: name for name, following in pairwise(linear)}
        if lesson.task == 0:
            xp, widths = array_module(lesson.x), {k: len(self._W(k)) for k in linear[:-1]}
            self.utility = {k: xp.zeros(n, dtype=lesson.x.dtype) for k, n in widths.items()}
            self.born = {k: xp.zeros(n, dtype=np.int64) for k, n in widths.items()}
            self.due, self.young = dict.fromkeys(widths, 0.0), {k: [] for k in widths}
            self.steps = 0

    def before_epoch(self, lesson: Lesson) -> None:
        self._optimizer = lesson.optimizer  # a hook may have replaced it

    def after_step(self, step: Step) -> None:
        self.steps += 1
        h = step.x
        for name, layer in self._layers.items():
            if name in self._before:  # then h is the output of the hidden units before it
                W, utility = self._W(name), self.utility[self._before[name]]
                gives = abs(h).sum(axis=0) * abs(W).sum(axis=0) / (len(h) * len(W))
                utility += (1 - DECAY) * (gives - utility)
            h = layer(h)
        for following, name in self._before.items():
            if count := self._count_due(name, len(step.x)):
                self._replace(name, following, self._least_useful(name, count))

    def _count_due(self, name: str, examples: int) -> int:
        self.young[name] = [born for born in self.young[name] if self.steps - born <= self.maturity]
        mature = len(self.born[name]) - len(self.young[name]) if self.steps > self.maturity else 0
        count, self.due[name] = divmod(self.due[name] + min(self.rate * examples, 1) * mature, 1)
        self.young[name] += [self.steps] * int(count)
        return int(count)

    def _least_useful(self, name: str, count: int) -> Array:
        age, xp = self.steps - self.born[name], array_module(self.born[name])
        utility = self.utility[name] / (1 - DECAY**age)  # it started at 0, as Adam's means do
        return xp.argsort(xp.where(age > self.maturity, utility, np.inf))[:count]

    def _replace(self, name: str, following: str, units: Array) -> None:
        self.utility[name][units], self.born[name][units] = 0, self.steps
        self._clear(name, "W", units)
        self._clear(name, "b", units)
        self._clear(following, "W", (slice(None), units))
        W = self._W(name)
        W[units] = fresh_like(W[units], fan_in=W.shape[1])

    def _clear(self, layer: str, key: str, entries: Any) -> None:
        """Set those `entries` of a parameter to 0, and also the optimiser's memory of them."""
        if (param := self._layers[layer].params.get(key)) is not None:
            for array in [param, *self._optimizer.state.get(f"{layer}.{key}", {}).values()]:
                if getattr(array, "shape", None) == param.shape:
                    array[entries] = 0

    def _W(self, layer: str) -> Array:
        return self._layers[layer].params["W"]
