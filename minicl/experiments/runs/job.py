"""Carrying out one run, in stages, with a checkpoint between them.

The stages are the tasks and then, if JA is wanted, joint training. Each task has random streams of
its own. So the weights, the accuracies so far and the state of the hooks and of the optimiser
are all that the rest of the run needs to come out bit for bit the same.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import ModuleType

from minicl.continual import Task, Trainer, reference_epoch
from minicl.continual.evaluation import untrained_result
from minicl.continual.joint import learn_jointly
from minicl.continual.setup import running
from minicl.data import Dataset
from minicl.experiments import engine
from minicl.experiments.engine import Checkpoint
from minicl.experiments.runs.config import Config
from minicl.experiments.runs.estimate import estimate_seconds
from minicl.experiments.runs.record import Run
from minicl.fast import fastest_epoch
from minicl.theory import relative_movement


@dataclass(frozen=True)
class Job(engine.Job[Config, Run]):
    """Trains one network on a sequence of tasks."""

    estimate_seconds = staticmethod(estimate_seconds)

    @staticmethod
    def check(configs: Sequence[Config], dataset: Dataset) -> None:
        # A sweep may have thousands of runs, so each check sees only one of those that are alike.
        for config in dict.fromkeys(c.replace(width=1, alpha=1.0, seed=0) for c in configs):
            config.make_hooks([])  # which refuses options that its strategies do not have
        for config in {config.setting: config for config in configs}.values():
            tasks = config.make_tasks(dataset)  # these refuse unfit data
            config.replace(width=1, alpha=1.0).make_model(tasks[:1])

    def train(self, dataset: Dataset, xp: ModuleType, checkpoint: Checkpoint) -> Run | None:
        config, tasks = self.config, self.config.make_tasks(dataset)
        if self.earlier is None:
            run = self._learn(tasks, xp, checkpoint)
        else:
            run = replace(self.earlier, config=config, result=replace(self.earlier.result))
        if run is not None and config.joint:
            final = config.make_model(tasks, blocks=config.blocks[-1]).to(xp)
            run.result.joint_accuracy = learn_jointly(self._trainer(), final, tasks)
        return run

    def _trainer(self) -> Trainer:
        config, run_epoch = self.config, reference_epoch if self.reference else fastest_epoch
        settings = config.epochs, config.batch_size, config.seed, run_epoch, self.progress
        return Trainer(config.make_optimizer(), *settings, config.keep_optimizer)

    def _learn(self, tasks: list[Task], xp: ModuleType, checkpoint: Checkpoint) -> Run | None:
        """Learn the tasks that are left, or only as far as the next checkpoint."""
        config, trainer, here = self.config, self._trainer(), self.environment(xp, checkpoint)
        model, hooks = config.make_model(tasks).to(xp), config.make_hooks(tasks)
        with running(trainer, model, hooks):
            if notes := checkpoint.load(model, trainer.optimizer, hooks):
                run = replace(Run.from_json(notes), config=config, environment=here)
            else:
                run = Run(
                    config, untrained_result(model, tasks), here, checkpoint.notes["data_digest"]
                )
            if self.progress and (done := len(run.result.accuracy)):
                print(f"Continuing from the checkpoint after task {done}", file=sys.stderr)

            for t in range(len(run.result.accuracy), len(tasks)):
                before = model.copy() if config.movement else None
                trainer.learn_next(model, tasks, run.result, hooks)
                run.read(model, hooks)
                if before is not None:
                    run.movement.append(relative_movement(before, model, t))
                if t + 1 < len(tasks) or config.joint:
                    if not config.keep_optimizer:
                        trainer.optimizer.reset()  # the next task would, so it need not be saved
                    checkpoint.save(model, trainer.optimizer, hooks, run.to_json())
                    if checkpoint.ends_stage:
                        return None
        return run
