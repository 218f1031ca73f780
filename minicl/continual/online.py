"""Online accuracy: how often the network is right about an example just before it learns it."""

from typing import Any, cast

from minicl.continual.evaluation import class_scores
from minicl.continual.hooks import Hook, Step
from minicl.continual.lesson import Lesson
from minicl.continual.result import ONLINE
from minicl.nn import Sequential


class OnlineAccuracy(Hook):
    """A hook that tests on each batch before its step, and logs each task's "online_accuracy".

    Only a task's first epoch counts, since after that its examples are no longer new. List this
    hook first, so that it sees the batch before a strategy adds old examples to it.
    """

    def before_training(self, lesson: Lesson) -> None:
        self._lesson, self._seen = lesson, 0
        self._right: Any = 0  # it stays on the back end, so that no step waits for a GPU

    def before_step(self, step: Step) -> None:
        if self._lesson.epoch == 0:
            network, lesson = cast(Sequential, step.network), self._lesson
            scores = class_scores(lesson.hooks, network, lesson.task, step.x)
            self._right = self._right + (scores.argmax(axis=1) == step.y).sum()
            self._seen += len(step.y)

    def after_training(self, lesson: Lesson) -> None:
        self.log(ONLINE, int(self._right) / self._seen)
        del self._lesson  # or it would keep the whole task's data in memory
