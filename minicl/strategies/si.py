"""Synaptic Intelligence (Zenke, Poole and Ganguli, 2017).

A step Δθ lowers the loss by about -Σ g Δθ, and each parameter is credited with its own term:

    ω = -Σ g Δθ  over a task's steps        Ω ← Ω + max(ω, 0) / ((θ - θ at its start)² + ξ)

So a parameter is important if it gained much while moving little. g is the gradient of the task's
loss without the penalty, and the `damping` ξ keeps the quotient finite.
"""

from collections.abc import Mapping

from minicl.backend import array_module
from minicl.continual import Lesson, Origin, Step
from minicl.errors import require_positive
from minicl.nn.layers import Grads
from minicl.strategies.penalty import Arrays, Penalty, inherit


class SI(Penalty):
    """Synaptic Intelligence: holds in place the parameters whose moves lowered the loss the most.

    `strength` is λ, the weight of the penalty. `damping` is ξ, which limits the importance of a
    parameter that has hardly moved.
    """

    def __init__(self, strength: float = 1.0, damping: float = 0.1) -> None:
        super().__init__(strength)
        require_positive("the damping", damping)
        self.damping = damping

    def before_training(self, lesson: Lesson) -> None:
        super().before_training(lesson)
        self._start: Arrays = {}
        self._credit: Arrays = {}
        self._watch(lesson)

    def _watch(self, lesson: Lesson) -> None:
        for name, p in lesson.network.parameters().items():
            self._start.setdefault(name, p.copy())
            self._credit.setdefault(name, array_module(p).zeros_like(p))

    def extra_grads(self, step: Step) -> Grads:
        # θ is about to move, and `after_step` needs to know from where.
        self._before = {name: step.params[name].copy() for name in step.grads}
        return super().extra_grads(step)

    def after_step(self, step: Step) -> None:
        for name, gain in self._before.items():
            gain -= step.params[name]  # -Δθ
            gain *= step.grads[name]
            self._credit[name] += gain

    def consolidate(self, lesson: Lesson, importance: Arrays) -> Arrays:
        new = {}
        for name, p in lesson.network.parameters().items():
            credit = array_module(p).maximum(self._credit[name], 0)  # or the spring would push
            new[name] = importance[name] + credit / ((p - self._start[name]) ** 2 + self.damping)
        return new

    def after_growth(self, lesson: Lesson, origins: Mapping[str, Origin]) -> None:
        super().after_growth(lesson, origins)
        self._start = inherit(self._start, lesson, origins, power=1)
        self._credit = inherit(self._credit, lesson, origins, power=0, divided=True)
        self._watch(lesson)
