"""L2-init (Kumar et al., 2023): keep a network able to learn, by pulling it back to its start θ₀.

    loss + (λ / 2) Σ (θ - θ₀)²        gradient:  λ (θ - θ₀)

A new network learns well. So a weight that the present task does not need returns to its initial
value, and a dead unit comes back to life. This is no remedy for forgetting.
"""

from collections.abc import Mapping

from minicl.continual import Lesson, Origin, Step
from minicl.errors import require_not_negative
from minicl.nn import Grads
from minicl.strategies.base import Strategy
from minicl.strategies.penalty import Arrays, inherit


class L2Init(Strategy):
    """Pulls every parameter towards its initial value, with the `strength` λ."""

    def __init__(self, strength: float = 0.01) -> None:
        require_not_negative("the strength", strength)
        self.strength = float(strength)
        self.start: Arrays = {}

    def before_training(self, lesson: Lesson) -> None:
        if lesson.task == 0:
            self.start = lesson.model.copy().parameters()
        self._start = lesson.cut(self.start)

    def extra_grads(self, step: Step) -> Grads:
        return {k: self.strength * (step.params[k] - self._start[k]) for k in step.grads}

    def after_growth(self, lesson: Lesson, origins: Mapping[str, Origin]) -> None:
        """A clone takes over its parent's θ₀, and a new block starts from where it is."""
        inherited = inherit(self.start, lesson, origins, power=1)
        self.start = lesson.model.copy().parameters() | inherited
        self._start = lesson.cut(self.start)
