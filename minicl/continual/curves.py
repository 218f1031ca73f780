"""Learning curves: how each task fares between the ends of tasks."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from minicl.continual.evaluation import evaluate, setting_of
from minicl.continual.hooks import Hook, Step, overrides
from minicl.continual.lesson import Lesson
from minicl.continual.metrics import stability_metrics
from minicl.continual.result import Result
from minicl.continual.scenarios import Task
from minicl.errors import require, require_count
from minicl.nn import Model
from minicl.plotting import learning_curves, new_figure, save_or_show

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class LearningCurves(Hook):
    """A hook that tests on all `tasks` during training, each time that `every` steps have passed.

    It also tests before the first step and at each task's end. `accuracy[i][j]` is on task j
    after `steps[i]` steps. Testing does not count as training time, and ignores `test_on`.
    """

    timed = False

    def __init__(self, tasks: Sequence[Task], every: int) -> None:
        require_count("the steps between tests", every)
        self._tasks, self._every, self.taken = tasks, every, 0
        self.steps: list[int] = []
        self.accuracy: list[list[float]] = []
        self.ends: list[int] = []  # the step with which each task ended

    def before_training(self, lesson: Lesson) -> None:
        self._lesson = lesson
        self._test(lesson)

    def after_step(self, step: Step) -> None:
        self.taken += 1
        if self.taken % self._every == 0:
            self._test(self._lesson)

    def after_training(self, lesson: Lesson) -> None:
        self._test(lesson)
        self.ends.append(self.taken)

    def after_task(self, model: Model, result: Result) -> None:
        # A hook that classifies may have learned more when the task ended, as iCaRL does.
        if any(overrides(hook, "class_scores") for hook in self._lesson.hooks):
            self.accuracy[-1] = evaluate(model, self._tasks, self._lesson.hooks)

    def _test(self, lesson: Lesson) -> None:
        if self.steps[-1:] != [self.taken]:
            seconds = lesson.stopwatch.read()
            lesson.paste(lesson.model.parameters(), lesson.network.parameters())  # masked rows
            self.steps.append(self.taken)
            self.accuracy.append(evaluate(lesson.model, self._tasks, lesson.hooks))
            lesson.stopwatch.set(seconds)

    @property
    def metrics(self) -> dict[str, float]:
        """min-ACC and WC-ACC. A fall between two tests is missed, so test often for these."""
        return stability_metrics(self.steps, self.accuracy, self.ends)

    def plot(self, path: str | Path | None = None) -> Figure:
        """Draw a curve for each task on the screen, or into the file `path`."""
        require(self.steps, "there is nothing to plot until this hook has been trained with")
        figure, (axes,) = new_figure(size=(7, 4.2), on_screen=path is None)
        names = [task.name for task in self._tasks]
        learning_curves(axes, self.steps, self.accuracy, self.ends, names)
        axes.set_title(f"{setting_of(self._lesson.model, self._tasks)}-incremental")
        return save_or_show(figure, path)
