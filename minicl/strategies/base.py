"""What all strategies have in common."""

from collections.abc import Mapping
from typing import Any

from minicl.continual import Hook


class Strategy(Hook):
    """Subclass this, and override any of `Hook`'s moments.

    The constructor's arguments become options on the command line. What has to outlast a task
    goes in attributes without a leading underscore, which checkpoints keep.
    """

    def stored_bytes(self) -> int:
        """The memory that it needs for the earlier tasks, beside the network itself."""
        return size_in_bytes(self.state())


class Naive(Strategy):
    """Nothing is done against forgetting: the baseline that every strategy has to beat."""


def size_in_bytes(value: Any) -> int:
    """Of the arrays in `value`, however they are nested in lists and dictionaries."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return sum(map(size_in_bytes, value))
    return int(getattr(value, "nbytes", 0))
