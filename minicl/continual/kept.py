"""Keeping test sets during a run, so that they are not rotated and scaled again for each test.

The first ones that fit are kept, and stay. Making room for newer ones would save nothing: tasks
are tested in a circle, so each set would be thrown away before its next turn.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import ModuleType
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from minicl.backend import Array
from minicl.continual.scenarios import Task
from minicl.nn.mode import Temporarily


class Prepared(NamedTuple):
    """The test data of a task. If it is `kept`, later tests need it, so it must not change."""

    x: Array
    y: Array
    kept: bool


@dataclass
class _Store:
    room: int  # the bytes that are still free
    sets: dict[Hashable, tuple[object, Sequence[Array]]] = field(default_factory=dict)


_STORE: ContextVar[_Store | None] = ContextVar("kept test sets", default=None)


@contextmanager
def keeping_test_sets(budget: int) -> Iterator[None]:
    """Keep up to `budget` bytes of test sets, until the end of a `with` block."""
    store = _Store(budget)
    try:
        with Temporarily(_STORE, store):
            yield
    finally:
        store.sets.clear()  # even if a traceback still refers to the store


def keep(
    owner: object, form: Hashable, make: Callable[[], Sequence[Array]]
) -> tuple[Sequence[Array], bool]:
    """Return the arrays that `make` gives for `owner` in this `form`, and whether they are kept."""
    store, key = _STORE.get(), (id(owner), form)
    if store is not None and key in store.sets:
        return store.sets[key][1], True
    arrays = make()
    size = sum(array.nbytes for array in arrays)
    if store is None or size > store.room:
        return arrays, False
    store.room -= size
    store.sets[key] = owner, arrays  # while we hold the owner, nothing else can get its id
    return arrays, True


def prepared_test_set(task: Task, xp: ModuleType, dtype: DTypeLike) -> Prepared:
    """Return `task.test_data(xp, dtype)`, from the kept sets if it is among them."""
    (x, y), kept = keep(task, (xp, np.dtype(dtype)), lambda: task.test_data(xp, dtype))
    return Prepared(x, y, kept)
