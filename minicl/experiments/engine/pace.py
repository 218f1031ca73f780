"""Deciding when to write a large file again, so that writing stays a small part of the work."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

WAIT = 10  # times as long as the last writing took. So writing takes a tenth of the time at most.


class Pace:
    def __init__(self) -> None:
        self._next = 0.0

    @property
    def due(self) -> bool:
        """Whether it is time to write again."""
        return time.monotonic() >= self._next

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Time a `with` block, and set the next turn by it."""
        start = time.monotonic()
        yield
        self._next = time.monotonic() + WAIT * (time.monotonic() - start)
