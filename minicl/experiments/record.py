"""One finished run, and its form in results.json."""

from __future__ import annotations

import platform
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from types import ModuleType
from typing import Any

import numpy as np

import minicl
from minicl.continual import Result
from minicl.experiments.config import Config
from minicl.growth import Growth
from minicl.machine import blas_name, blas_threads, device_name


@dataclass
class Run:
    config: Config
    result: Result
    environment: dict[str, Any]
    data_digest: str | None = None
    movement: list[dict[str, float]] = field(default_factory=list)  # per task, by layer
    growths: list[Growth] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        measured = asdict(self.result)
        del measured["joint_accuracy"]  # it is among the metrics
        measured |= {"metrics": self.result.metrics, "movement": self.movement}
        measured["growths"] = self.growths
        return {
            "config": asdict(self.config),
            **measured,
            "data_digest": self.data_digest,
            **self.environment,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Run:
        rest = dict(stored)
        config, joint_accuracy = Config(**rest.pop("config")), rest.pop("metrics").get("JA")
        names = ("tasks", "backend", "initial_accuracy", "accuracy", "train_seconds")
        result = Result(**{name: rest.pop(name) for name in names}, joint_accuracy=joint_accuracy)
        digest, movement = rest.pop("data_digest", None), rest.pop("movement", [])
        return cls(config, result, rest, digest, movement, rest.pop("growths", []))


def environment(xp: ModuleType) -> dict[str, Any]:
    """What a run has to share with another to give the same bits."""
    versions = {"minicl": minicl.__version__, "python": platform.python_version()}
    versions |= {module.__name__: module.__version__ for module in (np, xp)}
    versions |= {name: version(name) for name in ("scipy", "pillow")}
    return {
        "device": device_name(xp),
        "blas": blas_name(),
        "blas_threads": blas_threads(),
        "versions": versions,
    }
