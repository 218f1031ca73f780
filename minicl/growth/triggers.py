"""When to grow. Epochs are counted over all tasks, and "after epoch 6" means that 6 are done."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from minicl.continual import Lesson
from minicl.errors import require, require_count, require_positive


class Trigger:
    """A rule that tells a `Grower` when to grow. Subclass this and write `cause`."""

    def cause(self, lesson: Lesson, left: int, estimates: Sequence[float]) -> str | None:
        """Return a word for the reason to grow before this epoch, or None not to grow.

        `left` growths remain. `estimates` has the blocks' mean Lipschitz constant after each epoch
        since the last growth. `lesson.loss` is the last epoch's, or NaN at the start of a task.
        """
        raise NotImplementedError

    def check(self, growths: int, tasks: int, epochs: int) -> None:
        """Refuse to make `growths` growths in `tasks` tasks of `epochs` each, if they don't fit."""


@dataclass(frozen=True)
class LipschitzTrigger(Trigger):
    """LipGrow's rule: grow once the Lipschitz constant has risen by the factor `tolerance`.

    The constant is averaged over a `window` of epochs. If it does not rise, growth is forced at
    the last moment that leaves `reserve` epochs to the final depth, and a window to each before.
    """

    tolerance: float = 1.4
    window: int = 10
    reserve: int = 30

    def __post_init__(self) -> None:
        require_positive("the tolerance", self.tolerance)
        require(self.tolerance > 1, f"the tolerance is a factor above 1, not {self.tolerance}")
        require_count("the window", self.window)
        require_count("the reserve", self.reserve)

    @classmethod
    def scaled(
        cls, epochs: int, tolerance: float, window: int | None, reserve: int | None
    ) -> "LipschitzTrigger":
        """Make a trigger for a run of `epochs` epochs.

        A `window` or `reserve` of None gets the paper's share of them: 10 or 30 out of 164.
        """
        return cls(
            tolerance,
            max(1, round(epochs * 10 / 164)) if window is None else window,
            max(1, round(epochs * 30 / 164)) if reserve is None else reserve,
        )

    def ratio(self, estimates: Sequence[float]) -> float | None:
        """Divide the mean of the latest window of `estimates` by the first's. None if too few."""
        if len(estimates) < self.window or not any(estimates[: self.window]):
            return None
        return fmean(estimates[-self.window :]) / fmean(estimates[: self.window])

    def cause(self, lesson: Lesson, left: int, estimates: Sequence[float]) -> str | None:
        if (self.ratio(estimates) or 0) > self.tolerance:
            return "triggered"
        remaining = lesson.tasks * lesson.epochs - lesson.epochs_done
        return "forced" if remaining <= self._needed(left) else None

    def check(self, growths: int, tasks: int, epochs: int) -> None:
        require(
            not growths or tasks * epochs > self._needed(growths),
            f"{growths + 1} depths with a reserve of {self.reserve} and a window of {self.window} "
            f"need at least {self._needed(growths) + 1} epochs, not {tasks * epochs}; "
            "train for longer, or lower the reserve or the window",
        )

    def _needed(self, left: int) -> int:
        return self.reserve + (left - 1) * self.window


@dataclass(frozen=True)
class AtEpochs(Trigger):
    """A trigger that grows after each of the given `epochs`, counted over all tasks."""

    epochs: Sequence[int]

    def cause(self, lesson: Lesson, left: int, estimates: Sequence[float]) -> str | None:
        return "scheduled" if lesson.epochs_done in self.epochs else None

    def check(self, growths: int, tasks: int, epochs: int) -> None:
        require(
            len(self.epochs) == growths,
            f"{growths + 1} depths need {growths} growth epochs, not {list(self.epochs)}",
        )
        check_epochs("growth epochs", self.epochs, tasks * epochs)


class BetweenTasks(Trigger):
    """A trigger that grows before each task but the first, until the final depth is reached."""

    def cause(self, lesson: Lesson, left: int, estimates: Sequence[float]) -> str | None:
        return "new task" if lesson.task > 0 and lesson.epoch == 0 else None

    def check(self, growths: int, tasks: int, epochs: int) -> None:
        require(
            growths < tasks,
            f"{growths + 1} depths need as many tasks to grow between, not {tasks}",
        )


def check_epochs(name: str, epochs: Sequence[int], total: int) -> None:
    require(
        all(a < b and a == int(a) for a, b in pairwise([0, *epochs, total])),
        f"{name} must rise, from 1 to at most {total - 1} of the {total} epochs, "
        f"so {list(epochs)} is impossible",
    )
