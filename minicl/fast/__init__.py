"""Tuned training steps that compute what the reference step computes. Start with `sgd`."""

from minicl.fast.choice import fastest_epoch, is_covered

__all__ = ["fastest_epoch", "is_covered"]
