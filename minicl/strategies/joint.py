"""Joint, or cumulative, training: each task is learned together with all before it.

    loss = the mean cross-entropy over the examples of every task so far

It keeps all the data, so it is no solution. It is the ceiling that the others are measured by.
"""

from collections.abc import Sequence

from minicl.backend import array_module
from minicl.continual import Hook, Lesson, Task
from minicl.nn import Model
from minicl.strategies.base import Strategy, size_in_bytes
from minicl.strategies.needs import require_no_online_accuracy


class Joint(Strategy):
    """Trains on all examples of this task and the earlier ones: the best that one can hope for."""

    revisits = True
    needs_boundaries = "it goes back to whole earlier tasks"
    _bytes = 0

    def check_run(self, model: Model, tasks: Sequence[Task], hooks: Sequence[Hook]) -> None:
        require_no_online_accuracy("joint training", hooks)

    def before_training(self, lesson: Lesson) -> None:
        # The scenario can make the old examples again, so no checkpoint has to hold them.
        earlier = [lesson.examples_of(task) for task in range(lesson.task)]
        xs, ys = zip(*earlier, (lesson.x, lesson.y), strict=True)
        xp = array_module(lesson.x)
        lesson.x, lesson.y = xp.concatenate(xs), xp.concatenate(ys)
        self._bytes = size_in_bytes(earlier)

    def stored_bytes(self) -> int:
        return self._bytes
