"""What all strategies have in common."""

from collections.abc import Mapping
from typing import Any

from minicl.continual import Hook
from minicl.nn import Layer, Optimizer


class Strategy(Hook):
    """A method against forgetting. Subclass this, and override any of `Hook`'s moments.

    The constructor's arguments become options on the command line. What has to outlast a task
    goes in attributes without a leading underscore, which checkpoints keep.
    """

    def stored_bytes(self) -> int:
        """Return the bytes that it keeps for the earlier tasks, beside the network itself."""
        return size_in_bytes(self.state())


class Naive(Strategy):
    """Does nothing against forgetting. It is the baseline that every strategy has to beat."""


def size_in_bytes(value: Any) -> int:
    """Add up the bytes of the arrays in `value`: in its lists, tables, networks and optimisers."""
    if isinstance(value, Layer | Optimizer):
        value = value.arrays() if isinstance(value, Layer) else value.state
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return sum(map(size_in_bytes, value))
    return int(getattr(value, "nbytes", 0))
