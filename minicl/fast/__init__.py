"""Tuned training steps that compute what the reference step computes. Start with `sgd`.

`choice` decides which one runs, and `guard` turns them off when you change the readable code.
"""

from minicl.fast.choice import fastest_epoch, is_covered
from minicl.fast.layers import tuned_layers

__all__ = ["fastest_epoch", "is_covered", "tuned_layers"]
