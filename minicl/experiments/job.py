"""Carrying out one run, in stages, with a checkpoint between them.

The stages are the tasks and then, if JA is wanted, joint training. Each task starts with a fresh
optimiser and its own random stream, so the weights and the accuracies so far are all that a
checkpoint needs for the rest of the run to come out bit for bit the same.
"""

import sys
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

from minicl.backend import select_backend
from minicl.continual import Task, Trainer, reference_epoch
from minicl.continual.evaluation import untrained_result
from minicl.continual.joint import learn_jointly
from minicl.data import Dataset
from minicl.errors import InputError
from minicl.experiments.config import Config
from minicl.experiments.memory import check_memory
from minicl.experiments.record import Run, environment
from minicl.fast import fastest_epoch
from minicl.nn import Model, load_notes, load_parameters, save_model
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
        run_epoch = reference_epoch if self.reference else fastest_epoch
        trainer = Trainer(
            config.make_optimizer(),
            config.epochs,
            config.batch_size,
            config.seed,
            run_epoch,
            self.progress,
        )
        if self.earlier is None:
            model, run = self._start(dataset, tasks, xp, checkpoint)
            if self.progress and (done := len(run.result.accuracy)):
                print(f"Continuing from the checkpoint after task {done}", file=sys.stderr)
            for t in range(len(run.result.accuracy), len(tasks)):
                before = model.copy() if config.movement else None
                trainer.learn_next(model, tasks, run.result)
                if before is not None:
                    run.movement.append(relative_movement(before, model, t))
                if t + 1 < len(tasks) or config.joint:
                    save_model(model, checkpoint, notes=run.to_json())
                    if one_stage:
                        return None
            del model  # to make room for the next
        else:
            run = replace(self.earlier, config=config, result=replace(self.earlier.result))
        if config.joint:
            run.result.joint_accuracy = learn_jointly(
                trainer, config.make_model(tasks).to(xp), tasks
            )
        return run

    def _start(
        self, dataset: Dataset, tasks: list[Task], xp: ModuleType, checkpoint: Path
    ) -> tuple[Model, Run]:
        model = self.config.make_model(tasks).to(xp)
        here = environment(xp) | {"reference": self.reference}
        try:
            saved = Run.from_json(load_notes(checkpoint)) if checkpoint.exists() else None
            if saved and saved.result.backend == xp.__name__:  # a record names only one back end
                load_parameters(model, checkpoint)
                return model, replace(saved, config=self.config, environment=here)
        except InputError:
            warnings.warn(f"{checkpoint} is damaged, so its run starts again", stacklevel=1)
        return model, Run(self.config, untrained_result(model, tasks), here, dataset.digest)


def attempt(
    job: Job, dataset: Dataset, checkpoint: Path, one_stage: bool = False
) -> Run | Exception | None:
    """`job.run`, with a failure returned instead of raised, so that it stops no other run."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "taking .* images")  # the sweep has said so, once
            return job.run(dataset, checkpoint, one_stage)
    except Exception as error:
        return error
