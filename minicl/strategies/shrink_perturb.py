"""Shrink and perturb (Ash and Adams, 2020): after each step, mix in a little of a new network.

    θ ← (1 - p) θ + σ · θ_fresh

Shrinking stops the weights from growing without end, and the noise wakes dead units. With
σ = √(2p - p²), a weight that gets no gradient keeps the spread of θ_fresh, which is drawn as for a
new Linear layer. This keeps a network able to learn. It is no remedy for forgetting.
"""

import math

from minicl.backend import Array
from minicl.continual import Step
from minicl.errors import require, require_not_negative
from minicl.nn import random_like
from minicl.strategies.base import Strategy


class ShrinkPerturb(Strategy):
    """Shrinks each layer's W and b by the share `shrink`, and adds `noise` times a fresh draw."""

    def __init__(self, shrink: float = 3e-4, noise: float | None = None) -> None:
        require_not_negative("the shrinking", shrink)
        require(shrink <= 1, f"the shrinking is a share, at most 1, not {shrink}")
        noise = math.sqrt(2 * shrink - shrink**2) if noise is None else noise
        require_not_negative("the noise", noise)
        self.shrink, self.noise = shrink, noise

    def after_step(self, step: Step) -> None:
        for name in step.grads:  # so not the heads of later tasks
            layer, _, key = name.rpartition(".")
            if key in ("W", "b") and (W := step.params.get(f"{layer}.W")) is not None:
                theta = step.params[name]
                theta *= 1 - self.shrink
                theta += self.noise * fresh_like(theta, fan_in=W.size // len(W))


def fresh_like(weights: Array, fan_in: int) -> Array:
    """Draw new values for `weights` as `Linear.random` does: uniform in ±1/√fan-in."""
    return (random_like(weights) - 0.5) * (2 / math.sqrt(fan_in))
