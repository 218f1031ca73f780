"""Carrying out one growth run, with a checkpoint after every epoch.

Batch order, augmentation and new blocks all follow from the seed and the epoch. So the weights,
the momentum and the hooks' records are all that it takes to go on bit for bit.
"""

import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from minicl.backend import select_backend
from minicl.continual import Hook, Lesson, load_checkpoint, placement
from minicl.continual.checkpoints import pack_state
from minicl.data import Dataset
from minicl.experiments.depth.config import GrowthConfig
from minicl.experiments.depth.record import GrowthRun, Recorder
from minicl.experiments.job import is_usable
from minicl.experiments.record import environment
from minicl.nn import load_state, save_model
from minicl.training import train_continually


class EveryEpoch(Hook):
    """Saves the lesson after each epoch, and starts it from the last one saved. List it last."""

    def __init__(self, path: Path, notes: dict[str, Any]) -> None:
        self._path, self._notes = path, notes

    def before_training(self, lesson: Lesson) -> None:
        if is_usable(self._path, placement(lesson.model)[0]):
            load_checkpoint(self._path, lesson.model, lesson.optimizer, lesson.hooks)
            state = load_state(self._path)
            lesson.epoch = state["epoch"]
            lesson.paths[:] = state.get("paths", [])
            lesson.stopwatch.set(state["seconds"])
            print(f"Continuing from the checkpoint after epoch {lesson.epoch}", file=sys.stderr)

    def after_epoch(self, lesson: Lesson) -> None:
        seconds = lesson.stopwatch.read()
        state = pack_state(lesson.model, lesson.optimizer, lesson.hooks)
        state |= {"epoch": lesson.epoch, "seconds": seconds, "paths": lesson.paths}
        self._path.parent.mkdir(exist_ok=True)  # another sweep may have tidied it away
        save_model(lesson.model, self._path, self._notes, state)
        lesson.stopwatch.set(seconds)  # saving is not training


@dataclass(frozen=True)
class GrowthJob:
    config: GrowthConfig
    backend: str = "auto"
    fallback: bool = True
    reference: bool = False
    progress: bool = True

    def run(self, dataset: Dataset, checkpoint: Path, one_stage: bool = False) -> GrowthRun:
        """Go on from `checkpoint` if it exists. To a cluster, the whole run is one stage."""
        config, xp = self.config, select_backend(self.backend, self.fallback)
        task = config.make_task(dataset)
        grower, recorder = config.make_grower(), Recorder(task)
        notes = {"config": asdict(config), "data_digest": dataset.digest, "backend": xp.__name__}
        hooks = [grower, config.make_schedule(), *config.make_augmentation(task), recorder]
        result = train_continually(
            config.make_model(task).to(xp),
            [task],
            config.make_optimizer(),
            config.epochs,
            config.batch_size,
            config.seed,
            hooks=[*hooks, EveryEpoch(checkpoint, notes)],
            reference=self.reference,
            progress=self.progress,
        )
        growth = {"lipschitz": grower.lipschitz, "parameters": [*map(float, grower.parameters)]}
        return GrowthRun(
            config,
            xp.__name__,
            recorder.curves | growth,
            grower.growths,
            recorder.error_after_growth,
            grower.lipschitz_seconds,
            dataset.digest,
            environment(xp) | {"reference": self.reference, "paths": result.paths},
        )
