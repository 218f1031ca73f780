"""One finished run, and its form in results.json."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from minicl.continual import Hook, LearningCurves, Result
from minicl.continual.measurements import Measurements
from minicl.continual.metrics import stability_metrics
from minicl.experiments.engine.record import Record, settings_in
from minicl.experiments.runs.config import Config
from minicl.growth import Grower, Growth
from minicl.nn import Model
from minicl.strategies.base import Strategy, size_in_bytes

METRICS = ("AA", "AF", "LA", "JA")
ALL_METRICS = (*METRICS, "OA", "min-ACC", "WC-ACC")  # these are measured only if asked for
EXTRAS = ("data_digest", "movement", "growths", "memory_bytes", "curves")


@dataclass
class Run(Record):
    """A finished run on a sequence of tasks."""

    config: Config
    result: Result
    environment: dict[str, Any]
    data_digest: str | None = None
    movement: list[dict[str, float]] = field(default_factory=list)  # per task, by layer
    growths: list[Growth] = field(default_factory=list)
    memory_bytes: int = 0  # of the parameters, and of all that its strategies store
    curves: dict[str, Any] | None = None  # the "steps", "accuracy" and "ends" of `LearningCurves`

    @property
    def metrics(self) -> dict[str, float]:
        return self.result.metrics | (stability_metrics(**self.curves) if self.curves else {})

    @property
    def summary(self) -> str:
        return self.result.summary

    @property
    def measurements(self) -> Measurements:
        return self.result.measurements

    def csv_row(self) -> dict[str, Any]:
        result = self.result
        row = self.settings_used() | {"effective_setting": result.setting}
        row |= dict.fromkeys(METRICS) | result.all_metrics | self.metrics
        row |= {"backend": result.backend, "train_seconds": result.train_seconds}
        return row | {
            "memory_bytes": self.memory_bytes or None,
            "model": self.environment.get("model"),
        }

    def read(self, model: Model, hooks: Sequence[Hook]) -> None:
        """Take down what the hooks have measured so far."""
        self.memory_bytes = size_in_bytes(model.arrays())
        for hook in hooks:
            if isinstance(hook, Strategy):
                self.memory_bytes += hook.stored_bytes()
            elif isinstance(hook, Grower):
                self.growths = hook.growths
            elif isinstance(hook, LearningCurves):
                self.curves = {"steps": hook.steps, "accuracy": hook.accuracy, "ends": hook.ends}

    def to_json(self) -> dict[str, Any]:
        measured = vars(self.result) | {"metrics": self.result.all_metrics | self.metrics}
        del measured["joint_accuracy"]  # it is among the metrics
        measured |= {name: getattr(self, name) for name in EXTRAS}
        return {"config": self.settings_used(), **measured, **self.environment}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Run:
        rest = dict(stored)
        config, joint_accuracy = settings_in(rest, Config), rest.pop("metrics").get("JA")
        del rest["config"]
        rest["accuracy"] = np.array(rest["accuracy"], dtype=float).tolist()  # null becomes NaN
        names = ("tasks", "backend", "initial_accuracy", "accuracy", "train_seconds")
        result = Result(**{name: rest.pop(name) for name in names}, joint_accuracy=joint_accuracy)
        result.setting = rest.pop("setting", "task" if config.needs_task else config.setting)
        result.measurements, result.paths = rest.pop("measurements", {}), rest.pop("paths", [])
        extras = {name: rest.pop(name) for name in EXTRAS if name in rest}
        return cls(config, result, rest, **extras)
