"""Elastic weight consolidation (Kirkpatrick et al., 2017), and online EWC (Schwarz et al., 2018).

Near the parameters θₖ that solved task k, that task's loss rises like a bowl, whose curvature is
about the Fisher information Fₖ. EWC adds the bowls of all earlier tasks:

    loss + (λ / 2) Σₖ Σ Fₖ (θ - θₖ)²        gradient:  λ Σₖ Fₖ (θ - θₖ)
"""

from minicl.backend import Array, array_module
from minicl.continual import Lesson
from minicl.errors import require, require_count, require_not_negative
from minicl.seeding import random_stream
from minicl.strategies.fisher import fisher
from minicl.strategies.penalty import Arrays, Penalty


class EWC(Penalty):
    """Elastic weight consolidation: holds in place the parameters that old answers depend on.

    `strength` is λ, the weight of the penalty. F is a mean over `samples` of the task's examples,
    or over all. The bowls add up to a single one, with Ω = Σₖ Fₖ and θ* = Σₖ Fₖ θₖ / Ω. So
    neither time nor memory grows with the number of tasks.
    """

    def __init__(self, strength: float = 20.0, samples: int | None = None) -> None:
        super().__init__(strength)
        if samples is not None:
            require_count("samples", samples)
        self.samples = samples

    def consolidate(self, lesson: Lesson, importance: Arrays) -> Arrays:
        rows = random_stream(lesson.seed, "fisher", lesson.task).permutation(len(lesson.x))
        x = lesson.x[array_module(lesson.x).asarray(rows[: self.samples])]
        return {name: importance[name] + F for name, F in fisher(lesson.network, x).items()}

    def new_anchor(self, theta: Array, anchor: Array, old: Array, new: Array) -> Array:
        earlier = old / array_module(new).where(new > 0, new, 1)  # the earlier tasks' share of Ω
        return theta + earlier * (anchor - theta)


class OnlineEWC(EWC):
    """EWC with one anchor, where the latest task ended, and with an importance that can fade.

    After each task, Ω ← `decay` · Ω + F. `strength` and `samples` are those of `EWC`.
    """

    def __init__(
        self, strength: float = 20.0, samples: int | None = None, decay: float = 1.0
    ) -> None:
        super().__init__(strength, samples)
        require_not_negative("the decay", decay)
        require(decay <= 1, f"the decay must be from 0 to 1, not {decay}")
        self.decay = decay

    def consolidate(self, lesson: Lesson, importance: Arrays) -> Arrays:
        # All of Ω decays, also in the rows that this task's mask leaves out of `importance`.
        self.importance = {k: self.decay * v for k, v in self.importance.items()}
        return super().consolidate(lesson, {k: self.decay * v for k, v in importance.items()})

    def new_anchor(self, theta: Array, anchor: Array, old: Array, new: Array) -> Array:
        return theta
