"""One finished growth run, and the hook that takes its measurements."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean
from typing import Any

from minicl.backend import Array, array_module
from minicl.continual import Hook, Lesson, Origin, Task, accuracy, placement
from minicl.continual.measurements import Measurement, Measurements
from minicl.experiments.depth.config import GrowthConfig
from minicl.experiments.engine import Record
from minicl.experiments.engine.measured import LOSS
from minicl.growth import Growth
from minicl.growth.grower import in_words
from minicl.seeding import random_stream

PROBE = 5000  # the training error is measured on this many examples, the same ones each time


class Recorder(Hook):
    """Measures the errors after each epoch, and the training error again after each growth.

    To save time, it can use only `examples` examples. The last test always takes them all.
    """

    timed = False

    def __init__(self, task: Task, examples: int | None = None) -> None:
        self._task, self._examples = task, examples
        self.curves: dict[str, list[float]] = {}
        self.error_after_growth: list[float] = []

    def before_training(self, lesson: Lesson) -> None:
        self._test = self._task.test_data(*placement(lesson.network))
        self._few = _some(*self._test, self._examples) if self._examples else self._test
        self._train = _some(lesson.x, lesson.y, self._examples or PROBE)

    def after_growth(self, lesson: Lesson, origins: Mapping[str, Origin]) -> None:
        self.error_after_growth.append(1 - accuracy(lesson.network, *self._train))

    def after_epoch(self, lesson: Lesson) -> None:
        test = self._test if lesson.epoch == lesson.epochs else self._few
        now = {
            "seconds": lesson.stopwatch.read(),
            "loss": lesson.loss,
            "lr": lesson.optimizer.lr,
            "train_error": 1 - accuracy(lesson.network, *self._train),
            "test_error": 1 - accuracy(lesson.network, *test),
        }
        for name, value in now.items():
            self.curves.setdefault(name, []).append(value)


def _some(x: Array, y: Array, count: int) -> tuple[Array, Array]:
    rows = array_module(x).asarray(random_stream(0, "probe").permutation(len(x))[:count])
    return x[rows], y[rows]


@dataclass
class GrowthRun(Record):
    """A finished growth run."""

    config: GrowthConfig
    backend: str
    curves: dict[str, list[float]]  # a value for each epoch
    growths: list[Growth]
    error_after_growth: list[float]  # on the training set, before any further step
    lipschitz_seconds: float
    data_digest: str
    environment: dict[str, Any]
    logged: Measurements = field(default_factory=dict)  # by hooks; "measurements" in the file

    @property
    def accuracy(self) -> float:
        """After the last epoch."""
        return 1 - self.curves["test_error"][-1]

    @property
    def ppe(self) -> float:
        """Parameters per epoch, in millions."""
        return fmean(self.curves["parameters"]) / 1e6

    @property
    def train_seconds(self) -> float:
        """With the Lipschitz estimates if they decide the growths, and without any testing."""
        return self.curves["seconds"][-1]

    @property
    def temporal_risks(self) -> list[float]:
        """How much each growth changed the training error on the spot (appendix A)."""
        before = [self.curves["train_error"][growth["epoch"] - 1] for growth in self.growths]
        return [abs(a - b) for a, b in zip(self.error_after_growth, before, strict=True)]

    def lipschitz_ratios(self) -> list[float | None]:
        """What the trigger compares with its tolerance, after each epoch."""
        trigger, estimates = self.config.make_lipschitz_trigger(), self.curves["lipschitz"]
        cuts = [0, *(growth["epoch"] for growth in self.growths), len(estimates)]
        return [
            trigger.ratio(estimates[start : epoch + 1])
            for start, end in pairwise(cuts)  # the epochs at one depth
            for epoch in range(start, end)
        ]

    @property
    def metrics(self) -> dict[str, float]:
        return {"accuracy": self.accuracy}

    @property
    def measurements(self) -> Measurements:
        losses = enumerate(self.curves.get("loss", []), 1)
        return {LOSS: [Measurement(task=0, epoch=e, value=v) for e, v in losses]} | self.logged

    def csv_row(self) -> dict[str, Any]:
        row: dict[str, Any] = {"schedule": self.config.schedule, "seed": self.config.seed}
        names = ("accuracy", "ppe", "train_seconds", "lipschitz_seconds", "backend")
        row |= {name: getattr(self, name) for name in names}
        return (
            row
            | {"growths": in_words(self.growths)}
            | self.config.shown()
            | {"model": self.environment.get("model")}
        )

    def to_json(self) -> dict[str, Any]:
        stored = vars(self) | {"config": self.config.as_dict(), "measurements": self.measurements}
        del stored["logged"]
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> GrowthRun:
        rest = dict(stored)
        logged = {name: v for name, v in rest.pop("measurements", {}).items() if name != LOSS}
        return cls(GrowthConfig.from_record(rest.pop("config")), **rest, logged=logged)
