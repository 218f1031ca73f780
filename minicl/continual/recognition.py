"""Recognising examples by their values, after a hook has picked, repeated or shuffled them."""

from collections.abc import Iterable

import numpy as np

from minicl.backend import Array, to_host

UNKNOWN = -1


def keys_of(x: Array) -> Array:
    """Return a number for each row of `x`, on the host. Equal rows get equal numbers."""
    return np.array([hash(row.tobytes()) for row in to_host(x)], dtype=np.int64)


class Register:
    """Knows a place for each of the `keys`, unless a key occurs in several of the `tasks`."""

    def __init__(self, keys: Array, tasks: Array) -> None:
        self.keys, self.tasks = keys, tasks
        self._places: dict[int, int] = {}
        for place, key in enumerate(keys.tolist()):
            first = self._places.setdefault(key, place)
            if first != UNKNOWN and tasks[first] != tasks[place]:
                self._places[key] = UNKNOWN

    @classmethod
    def of_tasks(cls, xs: Iterable[Array]) -> "Register":
        """Make a register from the examples of task 0, of task 1, and so on."""
        keys = [keys_of(x) for x in xs]
        tasks = np.repeat(np.arange(len(keys)), np.array([len(k) for k in keys], dtype=int))
        return cls(np.concatenate([np.zeros(0, np.int64), *keys]), tasks)

    def find(self, keys: Array) -> Array:
        """Return the place of each of the `keys`, or `UNKNOWN`. One that has not moved stays."""
        places = np.array([self._places.get(key, UNKNOWN) for key in keys.tolist()], dtype=int)
        if len(keys) == len(self.keys):
            return np.where(keys == self.keys, np.arange(len(keys)), places)
        return places
