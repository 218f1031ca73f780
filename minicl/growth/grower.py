"""Growing during training: the hook that measures, asks its trigger, and grows."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any, TypedDict

from minicl.continual import Hook, Lesson
from minicl.errors import require, require_choice, require_count, require_type
from minicl.growth.growing import METHODS, check_growth, grow
from minicl.growth.lipschitz import block_lipschitz, lipschitz
from minicl.growth.scaling import SCALINGS
from minicl.growth.triggers import LipschitzTrigger, Trigger
from minicl.nn import Model, stages
from minicl.nn.resnets import MOST_BLOCKS


class Growth(TypedDict):
    """The record of one growth: when it came, to what depth, and why."""

    epoch: int  # it came after this many, counted over all tasks
    blocks: int  # in each stage, from then on
    cause: str  # "triggered", "forced", "scheduled" or "new task"


def in_words(growths: Sequence[Growth]) -> str:
    """Such as "7 triggered, 22 forced"."""
    return ", ".join(f"{growth['epoch']} {growth['cause']}" for growth in growths)


class Grower(Hook):
    """A hook that makes a residual network deeper during training.

    `blocks` lists the depths, such as [3, 6, 12] blocks a stage. The `trigger` decides when to go
    on to the next. `method` says where new blocks come from, and `scaling` what shrinks: see
    `grow`. With `entry_blocks`, those count in the mean Lipschitz constant too.

    Growing resets the optimiser. Its momentum was gathered at the old step h, and each clone's
    gradient is only a part of its parent's.
    """

    grows_network = True
    needs_boundaries = "it grows between epochs, and in a stream those end only where tasks do"

    def __init__(
        self,
        blocks: Sequence[int],
        trigger: Trigger,
        method: str = "clone",
        scaling: str = "h",
        entry_blocks: bool = False,
    ) -> None:
        check_depths(blocks)
        require_type("the trigger", trigger, Trigger)
        require_choice("the way of growing", method, METHODS)
        require_choice("the scaling", scaling, SCALINGS)
        self._blocks, self._trigger, self._method = list(blocks), trigger, method
        self._scaling, self._entry_blocks = scaling, entry_blocks
        self.growths: list[Growth] = []
        self.lipschitz: list[float] = []  # the mean over the blocks, after each epoch
        self.parameters: list[int] = []  # how many were trained in each epoch
        self.lipschitz_seconds = 0.0

    @property
    def ppe(self) -> float:
        """The mean number of parameters in an epoch, in millions: the paper's measure of cost."""
        return fmean(self.parameters) / 1e6

    def before_training(self, lesson: Lesson) -> None:
        self._trigger.check(len(self._blocks) - 1, lesson.tasks, lesson.epochs)
        require(
            len(self.lipschitz) == lesson.epochs_done,
            "each run needs a Grower of its own, and the same number of epochs for each task",
        )
        depths = [stage.depth for stage in stages(lesson.network).values()]
        expected = self._blocks[len(self.growths)]
        require(
            set(depths) == {expected},
            f"growing starts from a residual network with {expected} blocks in each stage, "
            f"but this one has {depths or 'no stage'}",
        )
        check_growth(lesson.network, self._blocks[-1], self._method, self._scaling)
        for stage in stages(lesson.network).values():
            for f in stage.fs:
                lipschitz(f, norm=lambda _: 1.0)  # a dry run, which refuses an unknown layer now

    def before_epoch(self, lesson: Lesson) -> None:
        left = len(self._blocks) - 1 - len(self.growths)
        since = self.growths[-1]["epoch"] if self.growths else 0
        if left and (cause := self._trigger.cause(lesson, left, self.lipschitz[since:])):
            blocks = self._blocks[-left]
            init = (lesson.model.recipe or {}).get("init", "uniform")
            with lesson.rebuilding() as network:
                origins = grow(network, blocks, self._method, lesson.seed, self._scaling, init)
            lesson.optimizer.reset()
            self.growths.append(Growth(epoch=lesson.epochs_done, blocks=blocks, cause=cause))
            for hook in lesson.each_hook():
                hook.after_growth(lesson, origins)

    def after_epoch(self, lesson: Lesson) -> None:
        self.parameters.append(sum(p.size for p in lesson.network.parameters().values()))
        start = lesson.stopwatch.read()
        self.lipschitz.append(fmean(block_lipschitz(lesson.network, self._entry_blocks)))
        self.lipschitz_seconds += lesson.stopwatch.read() - start
        if not isinstance(self._trigger, LipschitzTrigger):  # it was measured only for the record
            lesson.stopwatch.set(start)

    def after_training(self, lesson: Lesson) -> None:
        if lesson.task + 1 == lesson.tasks and len(self.growths) + 1 < len(self._blocks):
            warnings.warn(
                f"training ended at {self._blocks[len(self.growths)]} blocks a stage, not "
                f"{self._blocks[-1]}: {type(self._trigger).__name__} did not fire often enough",
                stacklevel=1,
            )

    def restore(self, model: Model, state: Mapping[str, Any]) -> None:
        super().restore(model, state)
        for growth in self.growths:  # to make room for the saved weights
            if min(stage.depth for stage in stages(model).values()) < growth["blocks"]:
                grow(model, growth["blocks"], scaling=self._scaling)


def check_depths(blocks: Sequence[int]) -> None:
    for count in blocks:
        require_count("blocks in a stage", count, most=MOST_BLOCKS)
    require(
        len(blocks) > 0 and all(a < b for a, b in pairwise(blocks)),
        f"the numbers of blocks must rise from one depth to the next, unlike {list(blocks)}",
    )
