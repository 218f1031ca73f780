"""Carrying out one run, in stages, with a checkpoint between them.

The stages are the tasks and then, if JA is wanted, joint training. Each task has random streams of
its own. So the weights, the accuracies so far and the state of the hooks and of the optimiser
are all that the rest of the run needs to come out bit for bit the same.
"""

import sys
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

from minicl.backend import select_backend
from minicl.continual import Task, Trainer, load_checkpoint, reference_epoch, save_checkpoint
from minicl.continual.evaluation import untrained_result
from minicl.continual.joint import learn_jointly
from minicl.continual.setup import running
from minicl.data import Dataset
from minicl.errors import InputError
from minicl.experiments.config import Config
from minicl.experiments.memory import check_memory
from minicl.experiments.record import Run, environment
from minicl.fast import fastest_epoch
from minicl.nn import load_notes
from minicl.nn.saving import check_saved
from minicl.plugins import plugin_digest
from minicl.theory import relative_movement


@dataclass(frozen=True)
class Job:
    config: Config
    backend: str = "auto"
    fallback: bool = True
    reference: bool = False
    progress: bool = True
    earlier: Run | None = None  # a finished run that lacks only JA

    def run(self, dataset: Dataset, checkpoint: Path, one_stage: bool = False) -> Run | None:
        """Go on from `checkpoint` if it exists. With `one_stage`, None means: call again."""
        config, xp = self.config, select_backend(self.backend, self.fallback)
        check_memory([config], dataset, xp)  # a worker's machine may differ from the planner's
        tasks = config.make_tasks(dataset)
        if self.earlier is None:
            run = self._learn(dataset, tasks, xp, checkpoint, one_stage)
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

    def _learn(
        self, dataset: Dataset, tasks: list[Task], xp: ModuleType, checkpoint: Path, one_stage: bool
    ) -> Run | None:
        """The tasks that are left, or only the next one."""
        config, trainer = self.config, self._trainer()
        model, hooks = config.make_model(tasks).to(xp), config.make_hooks(tasks)
        here = environment(xp) | {"reference": self.reference}
        here |= {"plugins": {name: plugin_digest(name) for name in config.plugins}}
        with running(trainer, model, hooks):
            if is_usable(checkpoint, xp):
                run = Run.from_json(load_checkpoint(checkpoint, model, trainer.optimizer, hooks))
                run = replace(run, config=config, environment=here)
            else:
                run = Run(config, untrained_result(model, tasks), here, dataset.digest)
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
                    checkpoint.parent.mkdir(exist_ok=True)  # another sweep may have tidied it away
                    save_checkpoint(checkpoint, model, trainer.optimizer, hooks, run.to_json())
                    if one_stage:
                        return None
        return run


def is_usable(checkpoint: Path, xp: ModuleType) -> bool:
    """Whether a checkpoint exists, is whole, and is from this back end: a record names only one."""
    try:
        if checkpoint.exists() and load_notes(checkpoint)["backend"] == xp.__name__:
            check_saved(checkpoint)
            return True
    except InputError:
        warnings.warn(f"{checkpoint} is damaged, so its run starts again", stacklevel=1)
    return False
