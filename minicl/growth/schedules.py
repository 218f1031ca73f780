"""Learning-rate schedules. The rate changes between epochs, or between tasks."""

import math
from collections.abc import Mapping, Sequence

from minicl.continual import Hook, Lesson, Origin
from minicl.errors import require, require_choice, require_not_negative, require_positive
from minicl.growth.triggers import check_epochs

KINDS = ("constant", "step", "cosine", "adaptive-cosine")


def cosine(progress: float, high: float, low: float) -> float:
    """Return a rate that falls along half a cosine, from `high` at `progress` 0 to `low` at 1."""
    return low + (high - low) * (1 + math.cos(math.pi * progress)) / 2


class RateSchedule(Hook):
    """A hook that sets the optimiser's learning rate before each epoch, starting from `lr`.

    `milestones` are numbers of epochs, counted within a task. `kind` is one of

    constant         `lr` throughout
    step             a tenth as much after each milestone; by default at 1/2 and 3/4 of the epochs
    cosine           down to `floor` by the next milestone, or the end, and then from `lr` again
    adaptive-cosine  always aims to reach `floor` at the end, and starts from `lr` again at each
                     growth or milestone. So it need not know when growth will come (appendix E).
    """

    def __init__(
        self, kind: str, lr: float, milestones: Sequence[int] = (), floor: float = 0.001
    ) -> None:
        require_choice("the rate schedule", kind, KINDS)
        require_positive("the learning rate", lr)
        require(kind != "constant" or not milestones, "a constant rate has no milestones")
        require_not_negative("a cosine's floor", floor)
        require(
            "cosine" not in kind or floor <= lr,
            f"a cosine's floor {floor:g} is above the learning rate {lr:g}; lower the floor",
        )
        self.kind, self.lr, self.milestones, self.floor = kind, lr, list(milestones), floor
        self.grew_at = 0  # in this task

    def rate(self, epoch: int, epochs: int) -> float:
        """Return the rate for the next epoch, when `epoch` of a task's `epochs` are done."""
        if self.kind == "constant":
            return self.lr
        if self.kind == "step":
            milestones: Sequence[float] = self.milestones or [epochs / 2, epochs * 3 / 4]
            return self.lr * 0.1 ** sum(epoch >= milestone for milestone in milestones)
        start = max([0, *(milestone for milestone in self.milestones if milestone <= epoch)])
        if self.kind == "cosine":
            end = min([epochs, *(milestone for milestone in self.milestones if milestone > epoch)])
        else:
            start, end = max(start, self.grew_at), epochs
        return cosine((epoch - start) / (end - start), self.lr, self.floor)

    def before_training(self, lesson: Lesson) -> None:
        check_epochs("milestones", self.milestones, lesson.epochs)

    def before_epoch(self, lesson: Lesson) -> None:
        lesson.optimizer.lr = self.rate(lesson.epoch, lesson.epochs)

    def after_growth(self, lesson: Lesson, origins: Mapping[str, Origin]) -> None:
        self.grew_at = lesson.epoch
        self.before_epoch(lesson)

    def after_training(self, lesson: Lesson) -> None:
        self.grew_at = 0
        lesson.optimizer.lr = self.lr


class RateDecay(Hook):
    """A hook that multiplies the learning rate by `factor` at the start of each later task."""

    needs_boundaries = "it lowers the rate when a task ends"

    def __init__(self, factor: float) -> None:
        require_positive("the learning rate's decay", factor)
        self.factor = factor

    def before_training(self, lesson: Lesson) -> None:
        if lesson.task > 0:
            lesson.optimizer.lr *= self.factor
