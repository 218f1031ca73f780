"""One finished run, and its form in results.json."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from importlib.metadata import version
from types import ModuleType
from typing import Any

import numpy as np

import minicl
from minicl.continual import Hook, LearningCurves, Result
from minicl.experiments.config import Config
from minicl.growth import Grower, Growth
from minicl.machine import blas_name, blas_threads, device_name
from minicl.nn import Model
from minicl.strategies.base import Strategy, size_in_bytes

EXTRAS = ("data_digest", "movement", "growths", "memory_bytes", "curves")
_version = cache(version)  # each look-up parses a file, which takes longer than a tiny run


@dataclass
class Run:
    config: Config
    result: Result
    environment: dict[str, Any]
    data_digest: str | None = None
    movement: list[dict[str, float]] = field(default_factory=list)  # per task, by layer
    growths: list[Growth] = field(default_factory=list)
    memory_bytes: int = 0  # of the parameters, and of all that its strategies store
    curves: dict[str, Any] | None = None  # the "steps", "accuracy" and "ends" of `LearningCurves`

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
        measured = asdict(self.result) | {"metrics": self.result.all_metrics}
        del measured["joint_accuracy"]  # it is among the metrics
        measured |= {name: getattr(self, name) for name in EXTRAS}
        return {"config": asdict(self.config), **measured, **self.environment}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Run:
        rest = dict(stored)
        config, joint_accuracy = Config(**rest.pop("config")), rest.pop("metrics").get("JA")
        names = ("tasks", "backend", "initial_accuracy", "accuracy", "train_seconds")
        result = Result(**{name: rest.pop(name) for name in names}, joint_accuracy=joint_accuracy)
        result.setting = rest.pop("setting", "task" if config.needs_task else config.setting)
        result.measurements, result.paths = rest.pop("measurements", {}), rest.pop("paths", [])
        extras = {name: rest.pop(name) for name in EXTRAS if name in rest}
        return cls(config, result, rest, **extras)


def environment(xp: ModuleType) -> dict[str, Any]:
    """What a run has to share with another to give the same bits."""
    versions = {"minicl": minicl.__version__, "python": platform.python_version()}
    versions |= {module.__name__: module.__version__ for module in (np, xp)}
    versions |= {name: _version(name) for name in ("scipy", "pillow")}
    return {
        "device": device_name(xp),
        "blas": blas_name(),
        "blas_threads": blas_threads(),
        "versions": versions,
    }
