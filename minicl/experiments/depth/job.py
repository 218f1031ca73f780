"""Carrying out one growth run, with a checkpoint after every epoch.

Batch order, augmentation and new blocks all follow from the seed and the epoch. So the weights,
the momentum and the hooks' records are all that it takes to go on bit for bit.
"""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType

from minicl.continual import Hook, Lesson
from minicl.data import Dataset
from minicl.experiments.depth.config import GrowthConfig
from minicl.experiments.depth.record import GrowthRun, Recorder
from minicl.experiments.engine import Checkpoint, Job
from minicl.experiments.engine.timing import trial_seconds
from minicl.nn import load_state
from minicl.training import train_continually


class EveryEpoch(Hook):
    """Saves the lesson after each epoch, and starts it from the last one saved. List it last."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint

    def before_training(self, lesson: Lesson) -> None:
        if self._checkpoint.load(lesson.model, lesson.optimizer, lesson.hooks):
            state = load_state(self._checkpoint.path)
            lesson.epoch = state["epoch"]
            lesson.paths[:] = state.get("paths", [])
            lesson.measurements.clear()  # of what hooks have logged again before training
            lesson.measurements.update(state.get("measurements", {}))
            lesson.stopwatch.set(state["seconds"])
            print(f"Continuing from the checkpoint after epoch {lesson.epoch}", file=sys.stderr)

    def after_epoch(self, lesson: Lesson) -> None:
        seconds = lesson.stopwatch.read()
        state = {"epoch": lesson.epoch, "seconds": seconds, "paths": lesson.paths}
        state["measurements"] = lesson.measurements
        self._checkpoint.save(lesson.model, lesson.optimizer, lesson.hooks, state=state)
        lesson.stopwatch.set(seconds)  # saving is not training


@dataclass(frozen=True)
class GrowthJob(Job[GrowthConfig, GrowthRun]):
    """Trains one network that may grow. To a cluster, the whole run is one stage."""

    @staticmethod
    def check(configs: Sequence[GrowthConfig], dataset: Dataset) -> None:
        for config in {
            (c.train_size, c.validation, c.crop, c.network): c for c in configs
        }.values():
            task = config.make_task(dataset)  # these refuse data that they cannot use
            config.make_augmentation(task)
            config.replace(widths=[1] * len(config.widths)).make_model(task)
        for config in {(c.hooks, c.options): c for c in configs}.values():
            config.make_own_hooks([task])

    @staticmethod
    def estimate_seconds(
        configs: Sequence[GrowthConfig], datasets: Mapping[str, Dataset], xp: ModuleType, _: bool
    ) -> float:
        """Estimate the time from trial steps at the mean of the first run's depths."""
        config = configs[0]
        middle = sum(config.blocks) // len(config.blocks)
        task = config.make_task(datasets[config.dataset])
        model = config.replace(schedule="deep", blocks=(middle,)).make_model(task).to(xp)
        step = trial_seconds(model, config.make_optimizer(), task.inputs, config.batch_size, 2)
        steps = min(len(task.dataset.x_train), config.epoch_size or math.inf) / config.batch_size
        return step * steps * sum(config.epochs for config in configs)

    def train(self, dataset: Dataset, xp: ModuleType, checkpoint: Checkpoint) -> GrowthRun:
        config = self.config
        task = config.make_task(dataset)
        grower, recorder = config.make_grower(), Recorder(task, config.curve_size)
        hooks = [grower, config.make_schedule(), *config.make_augmentation(task)]
        hooks += [*config.make_trials(), *config.make_own_hooks([task])]
        hooks += [*config.make_probes(), recorder]
        model = config.make_model(task).to(xp)
        result = train_continually(
            model,
            [task],
            config.make_optimizer(),
            config.epochs,
            config.batch_size,
            config.seed,
            hooks=[*hooks, EveryEpoch(checkpoint)],
            reference=self.reference,
            progress=self.progress,
        )
        saver = self.model_saver([task], checkpoint)
        found = self.environment(xp, checkpoint) | saver.at_end(model, hooks)
        growth = {"lipschitz": grower.lipschitz, "parameters": [*map(float, grower.parameters)]}
        return GrowthRun(
            config,
            xp.__name__,
            recorder.curves | growth,
            grower.growths,
            recorder.error_after_growth,
            grower.lipschitz_seconds,
            dataset.digest,
            found | {"paths": result.paths},
            result.measurements,
        )
