"""Carrying out one run on a sequence of tasks, with checkpoints between them.

Each task has random streams of its own. So the weights, the accuracies so far and the state of the
hooks and of the optimiser are all that the rest of the run needs to come out bit for bit the same.
"""

import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from types import ModuleType

from minicl.continual import Task, Trainer, reference_epoch
from minicl.continual.evaluation import untrained_result
from minicl.continual.joint import learn_jointly
from minicl.continual.setup import check_run, running
from minicl.data import Dataset
from minicl.errors import require
from minicl.experiments import engine
from minicl.experiments.engine import Checkpoint
from minicl.experiments.engine.declaring import DATA
from minicl.experiments.engine.measured import LogLoss
from minicl.experiments.engine.pace import Pace
from minicl.experiments.runs.choices import DEGREES_PER_TASK
from minicl.experiments.runs.config import Config
from minicl.experiments.runs.estimate import estimate_seconds
from minicl.experiments.runs.record import Run
from minicl.fast import fastest_epoch
from minicl.plugins import is_plugin
from minicl.theory import relative_movement

FEW_TASKS = 20  # up to here, every task has its checkpoint. With more, the record is large.
OF_THE_TASKS = [
    each.name
    for each in fields(Config)
    if each.metadata and each.metadata["declared"].group == DATA
]


@dataclass(frozen=True)
class Job(engine.Job[Config, Run]):
    """Trains one network on a sequence of tasks."""

    estimate_seconds = staticmethod(estimate_seconds)

    @staticmethod
    def check(configs: Sequence[Config], dataset: Dataset) -> None:
        # A sweep may have thousands of runs, so each check sees only one of those that are alike.
        made: dict[tuple[object, ...], list[Task]] = {}
        for config in dict.fromkeys(map(_small, configs)):
            key = tuple(getattr(config, name) for name in OF_THE_TASKS)
            key += (config.options,) * is_plugin(config.scenario)
            if key not in made:  # only the latest are kept, since tasks may hold copies of the data
                made = {key: _checked_tasks(config, dataset)}
            config.make_optimizer()
            hooks = config.make_hooks(made[key])  # which refuses options that no piece has
            check_run(config.make_model(made[key][:1]), made[key], hooks, config.epochs)

    def train(self, dataset: Dataset, xp: ModuleType, checkpoint: Checkpoint) -> Run | None:
        config, tasks = self.config, self.config.make_tasks(dataset)
        earlier = self.earlier
        if earlier is None or earlier.config.save_model != config.save_model:
            run = self._learn(tasks, xp, checkpoint)
        else:
            run = replace(earlier, config=config, result=replace(earlier.result))
        if run is not None and earlier is not None and earlier.config.joint:
            run.result.joint_accuracy = earlier.result.joint_accuracy
        elif run is not None and config.joint:
            final = config.make_model(tasks, blocks=config.blocks[-1]).to(xp)
            run.result.joint_accuracy = learn_jointly(self._trainer(), final, tasks)
        return run

    def _trainer(self) -> Trainer:
        config, run_epoch = self.config, reference_epoch if self.reference else fastest_epoch
        settings = config.epochs, config.batch_size, config.seed, run_epoch, self.progress
        return Trainer(
            config.make_optimizer(), *settings, config.keep_optimizer, test_on=config.test_on
        )

    def _learn(self, tasks: list[Task], xp: ModuleType, checkpoint: Checkpoint) -> Run | None:
        """Learn the tasks that are left, or only as far as the next checkpoint."""
        config, trainer, here = self.config, self._trainer(), self.environment(xp, checkpoint)
        model, hooks = config.make_model(tasks).to(xp), config.make_hooks(tasks)
        saver, pace = self.model_saver(tasks, checkpoint), Pace()
        with running(trainer, model, hooks):
            with pace.writing():  # on a cluster, this is done again after each checkpoint
                if notes := checkpoint.load(model, trainer.optimizer, hooks):
                    run = replace(Run.from_json(notes), config=config, environment=here)
                else:
                    untrained = untrained_result(model, tasks)
                    run = Run(config, untrained, here, checkpoint.notes["data_digest"])
            if self.progress and (done := len(run.result.accuracy)):
                print(f"Continuing from the checkpoint after task {done}", file=sys.stderr)

            for t in range(len(run.result.accuracy), len(tasks)):
                before = model.copy() if config.movement else None
                trainer.learn_next(model, tasks, run.result, [*hooks, LogLoss()])
                if before is not None:
                    run.movement.append(relative_movement(before, model, t))
                saver.after_task(model, hooks, t + 1)
                last = t + 1 == len(tasks)
                saves = config.joint if last else len(tasks) <= FEW_TASKS or pace.due
                if last or saves:
                    run.read(model, hooks)  # now, since hooks do not save what they can make again
                if saves:
                    if not (config.keep_optimizer or tasks[t].in_stream):
                        trainer.optimizer.reset()  # the next task would, so it need not be saved
                    with pace.writing():
                        checkpoint.save(model, trainer.optimizer, hooks, run.to_json())
                    if checkpoint.ends_stage:
                        return None
            run.environment |= saver.at_end(model, hooks)
        return run


def _small(config: Config) -> Config:
    width = config.width if is_plugin(config.network) else 1  # your own may need its real width
    return config.replace(width=width, alpha=0.5 if config.alpha < 1 else 1.0, seed=0)


def _checked_tasks(config: Config, dataset: Dataset) -> list[Task]:
    tasks = config.make_tasks(dataset)  # which refuses unfit data
    count = len(tasks)
    require(
        count == config.tasks,
        f"{config.scenario} makes {count} tasks, not {config.tasks}; give --tasks {count}",
    )
    if config.source == "rotated" and not config.angles and config.tasks * DEGREES_PER_TASK > 360:
        warnings.warn(
            f"{config.tasks} tasks in steps of {DEGREES_PER_TASK} degrees pass 360, so tasks "
            "repeat; choose your own with --angles",
            stacklevel=1,
        )
    return tasks
