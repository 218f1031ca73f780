"""What the engine needs to know of a finished run, whatever its kind."""

from __future__ import annotations

import platform
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

import minicl
from minicl.continual.measurements import Measurements
from minicl.experiments.engine.settings import S
from minicl.machine import blas_name, blas_threads, device_name

R = TypeVar("R", bound="Record")
_version = cache(version)  # each look-up parses a file, which takes longer than a tiny run


class Record:
    """One finished run."""

    config: Any  # its `Settings`
    environment: dict[str, Any]  # what it ran on and with

    @property
    def metrics(self) -> dict[str, float]:
        """Its main results by name, as fractions. The first is its score: more is better."""
        raise NotImplementedError

    @property
    def summary(self) -> str:
        """Its main results on one line."""
        return "   ".join(f"{name} {100 * value:.1f}%" for name, value in self.metrics.items())

    @property
    def measurements(self) -> Measurements:
        """What its hooks logged, by name."""
        return {}

    def settings_used(self) -> dict[str, Any]:
        """Return its settings, with the real values of those that were left to a default."""
        return self.config.as_dict() | self.environment.get("filled", {})

    def csv_row(self) -> dict[str, Any]:
        """Return its row of the folder's CSV file."""
        return self.settings_used() | self.metrics

    def to_json(self) -> dict[str, Any]:
        """Return all of it, in types that JSON can hold."""
        raise NotImplementedError

    @classmethod
    def from_json(cls: type[R], stored: dict[str, Any]) -> R:
        """The reverse of `to_json`."""
        raise NotImplementedError


def settings_in(stored: dict[str, Any], kind: type[S]) -> S:
    """Read the settings of a record or a checkpoint as they were given: see `settings_used`."""
    return kind.from_record(stored["config"] | dict.fromkeys(stored.get("filled", ())))


def pool_seeds(runs: Iterable[R]) -> dict[Any, list[R]]:
    """Group the runs that differ only in their seed, under their settings with seed 0."""
    groups: dict[Any, list[R]] = {}
    for run in runs:
        key = *run.config.protocol().values(), *(getattr(run.config, n) for n in run.config.FREE)
        groups.setdefault(key, []).append(run)
    return {seeds[0].config.replace(seed=0): seeds for seeds in groups.values()}


def pair_seeds(first: Iterable[R], second: Iterable[R]) -> list[tuple[R, R]]:
    """Return a pair of runs, one from each side, for every seed that both sides have."""
    ours = {run.config.seed: run for run in first}
    theirs = {run.config.seed: run for run in second}
    return [(ours[seed], theirs[seed]) for seed in ours if seed in theirs]


def percents(runs: Iterable[Record], metric: str) -> list[float]:
    """Return `metric` in percent, for each of the `runs` that has it."""
    return [100 * found[metric] for run in runs if metric in (found := run.metrics)]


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
