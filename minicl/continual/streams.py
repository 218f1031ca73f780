"""Streams: the learner sees each example once, and is not told when one task gives way to the next.

    task 1  ██████████▇▆▅▄▃▂▁
    task 2            ▁▂▃▄▅▆▇██████▇▆▅▄▃▂▁
    task 3                         ▁▂▃▄▅▆▇██████████
                      |<--->| the blur

To blur the boundaries, put the tasks' examples in one row, move each by a random distance of up
to half the blur either way, and sort them again. Around a boundary, the chance that an example is
from the new task then rises along a straight line, from 0 to 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from types import ModuleType

import numpy as np
from numpy.typing import DTypeLike

from minicl.backend import Array
from minicl.continual.scenarios import Task
from minicl.errors import require, require_not_negative
from minicl.seeding import random_stream

BLUR = 0.5  # as in van de Ven's code: 1,000 steps, where a task has 2,000


def stream(tasks: Sequence[Task], blur: float = BLUR, seed: int = 0) -> list[Task]:
    """Join the `tasks` into a stream. Train on it as on any tasks, with `epochs=1`.

    `blur` is how long two tasks overlap, as a share of the shortest task. `seed` decides the order.
    """
    is_list = isinstance(tasks, Sequence) and all(isinstance(task, Task) for task in tasks)
    require(
        is_list and tasks, "a stream is made from a list of tasks, as in stream(split(dataset))"
    )
    require_not_negative("the blur", blur)
    require(blur <= 1, f"the blur is a share of a task's length, from 0 to 1, not {blur}")
    require(len({task.inputs for task in tasks}) == 1, "a stream needs tasks with equal inputs")
    require(not any(task.in_stream for task in tasks), "these tasks are a stream already")
    width = blur * min(len(task.dataset.x_train) for task in tasks)
    whole = tuple(tasks)
    return [
        Stretch(task.name, task.dataset, task.transform, tasks=whole, t=t, width=width, seed=seed)
        for t, task in enumerate(tasks)
    ]


@dataclass(frozen=True, kw_only=True)
class Stretch(Task):
    """The part of a stream in which task number `t` of the `tasks` is the most common one.

    It is as long as that task, and has that task's test set. Only the tests use this division.
    """

    in_stream = True

    tasks: tuple[Task, ...] = field(repr=False)
    t: int
    width: float  # of the blur, in examples
    seed: int

    def __post_init__(self) -> None:
        whole = self.tasks[self.t]
        unchanged = self.dataset is whole.dataset and self.transform is whole.transform
        require(unchanged, "a stream cannot be changed; change its tasks, and then call stream")

    def train_data(self, xp: ModuleType = np, dtype: DTypeLike = np.float32) -> tuple[Array, Array]:
        """Return the examples of this stretch, in the order in which they arrive."""
        sources, rows = self.arrivals()
        x, y = xp.zeros((len(rows), self.inputs), dtype=dtype), xp.zeros(len(rows), dtype=np.int64)
        for t in np.unique(sources):
            places = xp.asarray(np.flatnonzero(sources == t))
            own_x, own_y = self.tasks[t].train_data(xp, dtype)
            own = xp.asarray(rows[sources == t])
            x[places], y[places] = own_x[own], own_y[own]
        return x, y

    def arrivals(self) -> tuple[Array, Array]:
        """Return the task of each example in turn, and its row in that task's training set."""
        near = range(max(self.t - 1, 0), min(self.t + 2, len(self.tasks)))  # no others reach here
        sizes = {t: len(self.tasks[t].dataset.x_train) for t in near}
        rows = [random_stream(self.seed, "batch order", t).permutation(sizes[t]) for t in near]
        moves = [random_stream(self.seed, "blur", t).uniform(-0.5, 0.5, sizes[t]) for t in near]
        times = np.arange(sum(sizes.values())) + self.width * np.concatenate(moves)
        start = sizes.get(self.t - 1, 0)
        here = np.argsort(times)[start : start + sizes[self.t]]
        return np.repeat(near, list(sizes.values()))[here], np.concatenate(rows)[here]

    def sample(self, examples: int) -> Task:
        return self.tasks[self.t].sample(examples)
