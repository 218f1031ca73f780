"""Quadratic penalties, which tie each parameter θ to an anchor θ* with a spring of stiffness λ Ω.

    loss + (λ / 2) Σ Ω (θ - θ*)²        gradient:  λ Ω (θ - θ*)

λ is the `strength`. L2, EWC and SI differ only in how they find the importance Ω. Some libraries
leave out the 1/2, and some sum over examples where we average, so a λ does not carry over.
"""

from collections import Counter
from collections.abc import Mapping

from minicl.backend import Array, array_module
from minicl.continual import Lesson, Origin, Step
from minicl.errors import require_not_negative
from minicl.nn.layers import Grads
from minicl.strategies.base import Strategy

Arrays = dict[str, Array]  # by parameter name


class Penalty(Strategy):
    """A strategy that pulls important parameters back to their old values, with the `strength` λ.

    Subclass this, and write `consolidate` to say how important each one is.
    """

    needs_boundaries = "it takes its anchor and the importances when a task ends"

    def __init__(self, strength: float = 1.0) -> None:
        require_not_negative("the strength", strength)
        self.strength = float(strength)
        self.importance: Arrays = {}  # both have the whole model's shapes
        self.anchor: Arrays = {}

    def consolidate(self, lesson: Lesson, importance: Arrays) -> Arrays:
        """Return the new Ω, now that `lesson` is learned. `importance` is the old Ω, or zeros."""
        raise NotImplementedError

    def new_anchor(self, theta: Array, anchor: Array, old: Array, new: Array) -> Array:
        """Return the new θ* of one parameter. By default it is `theta`, its present value.

        `anchor` is the θ* so far, and the parameter's Ω has gone from `old` to `new`.
        """
        return theta

    def before_training(self, lesson: Lesson) -> None:
        if lesson.task == 0:
            self.importance, self.anchor = {}, {}
        self._look_up(lesson)

    def _look_up(self, lesson: Lesson) -> None:
        self._anchor = lesson.cut(self.anchor)
        self._stiffness = {k: self.strength * v for k, v in lesson.cut(self.importance).items()}

    def extra_grads(self, step: Step) -> Grads:
        grads = {name: step.params[name] - anchor for name, anchor in self._anchor.items()}
        for name, grad in grads.items():
            grad *= self._stiffness[name]
        return grads

    def after_training(self, lesson: Lesson) -> None:
        params = lesson.network.parameters()
        zeros = {name: array_module(p).zeros_like(p) for name, p in params.items()}
        old = zeros | lesson.cut(self.importance)  # a parameter that is new had no importance,
        anchor = params | self._anchor  # and no anchor either
        new = self.consolidate(lesson, old)
        anchor = {k: self.new_anchor(params[k], anchor[k], old[k], new[k]) for k in new}
        lesson.paste(self.importance, new)
        lesson.paste(self.anchor, anchor)  # a copy: were θ* θ itself, the penalty would stay 0

    def after_growth(self, lesson: Lesson, origins: Mapping[str, Origin]) -> None:
        """Pass Ω and θ* on to the new blocks. Each of k clones gets Ω / k.

        That is because moving all k clones by δ does what moving their parent by δ did.
        """
        self.importance = inherit(self.importance, lesson, origins, power=-2, divided=True)
        self.anchor = inherit(self.anchor, lesson, origins, power=1)
        self._look_up(lesson)


def inherit(
    arrays: Arrays, lesson: Lesson, origins: Mapping[str, Origin], power: int, divided: bool = False
) -> Arrays:
    """Carry `arrays`, one for each parameter, over to `lesson`'s network, which has just grown.

    If `origins` says that θ was multiplied by c, its array is multiplied by c to the `power`. An
    anchor needs the power 1. Ω needs -2, so that Ω (θ - θ*)² stays the same. With `divided`, a
    parameter's clones share its array equally. A new block's parameters get none.
    """
    grown = lesson.network.parameters()
    clones = Counter(origin.name for origin in origins.values())
    inherited = {name: array for name, array in arrays.items() if name not in grown}  # other heads
    for name, (old, factor) in origins.items():
        if old in arrays:
            inherited[name] = arrays[old] * (factor**power / (clones[old] if divided else 1))
    return inherited
