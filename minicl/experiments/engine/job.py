"""A job carries out one run. Its checkpoint lets another job go on where it stopped."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Generic

import numpy as np

from minicl.backend import select_backend
from minicl.continual import Hook, Task, load_checkpoint
from minicl.continual.checkpoints import pack_state
from minicl.data import Dataset
from minicl.errors import InputError, require
from minicl.experiments.engine.models import ModelSaver
from minicl.experiments.engine.record import R, environment
from minicl.experiments.engine.settings import S, Settings
from minicl.machine import available_memory
from minicl.nn import Model, Optimizer, load_notes, save_model
from minicl.nn.saving import check_saved
from minicl.plugins import Snapshot, plugin_digests, snapshot, start_afresh, using

GB = 1e9


@dataclass(frozen=True)
class Job(Generic[S, R]):
    """One run that is still to be done. A kind of experiment writes `train`."""

    config: S
    backend: str = "auto"
    fallback: bool = True
    reference: bool = False
    progress: bool = True
    earlier: R | None = None  # this run, finished, but without some output that is now wanted
    plugins: Snapshot | None = None  # by default, the files as they are when it starts

    def run(self, dataset: Dataset, checkpoint: Path, one_stage: bool = False) -> R | None:
        """Do the run, going on from the file `checkpoint` if that exists. Returns its record.

        With `one_stage`, it may stop at its next checkpoint and return None: then call it again.
        """
        xp = select_backend(self.backend, self.fallback)
        check_memory([self.config], dataset, xp)  # a worker's machine may differ from the planner's
        plugins = self.plugins or snapshot(self.config.plugins)
        start_afresh(plugins)  # or a result could depend on the runs before it
        with using(plugins):
            notes = {"config": self.config.as_dict(), "backend": xp.__name__}
            notes |= sources_of(self.config, dataset) | {"data_description": dataset.description}
            return self.train(dataset, xp, Checkpoint(checkpoint, notes, one_stage))

    def train(self, dataset: Dataset, xp: ModuleType, checkpoint: Checkpoint) -> R | None:
        """Train on the back end `xp`, and return the record."""
        raise NotImplementedError

    def environment(self, xp: ModuleType, checkpoint: Checkpoint) -> dict[str, Any]:
        """Return what the record says about the machine, the code and the data."""
        names = ("plugins", "defaults", "data_description")
        sources = {name: checkpoint.notes[name] for name in names}
        found = environment(xp) | {"reference": self.reference, **sources}
        return found | {"filled": self.config.filled()}

    def model_saver(self, tasks: Sequence[Task], checkpoint: Checkpoint) -> ModelSaver:
        """Return what saves this run's models, if any are wanted."""
        return ModelSaver(self.config, tasks, checkpoint.path, checkpoint.notes["plugins"])

    @staticmethod
    def check(configs: Sequence[Any], dataset: Dataset) -> None:
        """Refuse, before any training, `configs` that cannot run on `dataset`."""

    @staticmethod
    def estimate_seconds(
        configs: Sequence[Any], datasets: Mapping[str, Dataset], xp: ModuleType, reference: bool
    ) -> float:
        """Estimate how long `configs` take on this machine, one after another."""
        raise NotImplementedError


def sources_of(config: Settings, dataset: Dataset | None) -> dict[str, Any]:
    """Return what a result depends on beside its settings: the data, plug-ins and defaults."""
    plugins = {k: v for name in config.plugins for k, v in plugin_digests(name).items()}
    digest = None if dataset is None else dataset.digest
    return {"data_digest": digest, "plugins": plugins, "defaults": config.defaults()}


@dataclass(frozen=True)
class Checkpoint:
    """The file that holds an unfinished run. Its `notes` say which run that is."""

    path: Path
    notes: dict[str, Any]
    ends_stage: bool = False  # whether the job may stop once it has saved

    def save(
        self,
        model: Model,
        optimizer: Optimizer,
        hooks: Sequence[Hook],
        notes: Mapping[str, Any] | None = None,
        state: Mapping[str, Any] | None = None,
    ) -> None:
        """Save the run, with any further `notes` and `state`."""
        self.path.parent.mkdir(exist_ok=True)  # another sweep may have tidied it away
        state = {**pack_state(model, optimizer, hooks), **(state or {})}
        save_model(model, self.path, {**self.notes, **(notes or {})}, state)

    def load(self, model: Model, optimizer: Optimizer, hooks: Sequence[Hook]) -> Any:
        """Restore the run, and return its notes. Returns None if it has to start from nothing."""
        try:
            if not self.path.exists() or not self._fits(load_notes(self.path)):
                return None
            check_saved(self.path)
        except InputError:
            warnings.warn(f"{self.path} is damaged, so its run starts again", stacklevel=1)
            return None
        return load_checkpoint(self.path, model, optimizer, hooks)

    def _fits(self, saved: dict[str, Any]) -> bool:
        """A record names only one back end, and a model can be saved only after its own task."""
        each = [notes["config"].get("save_model") == "each-task" for notes in (self.notes, saved)]
        return saved["backend"] == self.notes["backend"] and each != [True, False]


def check_memory(
    configs: Sequence[Settings], dataset: Dataset, xp: ModuleType, jobs: int = 1
) -> None:
    """Refuse `configs` unless the largest `jobs` of them fit in memory together."""
    largest = sorted(configs, key=lambda config: -config.peak_bytes(dataset))[:jobs]
    needed = {xp: sum(config.peak_bytes(dataset) for config in largest)}
    if xp is not np:  # weights are drawn on the host
        needed[np] = sum(4 * config.parameter_count(dataset) for config in largest)
    for module, size in needed.items():
        available = available_memory(module)
        together = f", with {len(largest)} jobs at once," if len(largest) > 1 else ""
        require(
            size <= available,
            f"the run with {largest and largest[0]}{together} needs about {size / GB:,.1f} GB of "
            f"{'' if module is np else 'GPU '}memory, but {available / GB:,.1f} GB is available; "
            "lower the width, depth, batch size, training size or number of jobs, or set "
            "MINICL_MEMORY_GB if there is more",
        )
