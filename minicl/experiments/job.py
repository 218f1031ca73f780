"""Carrying out one run, in stages, with a checkpoint between them.

The stages are the tasks and then, if JA is wanted, joint training. Each task has random streams of
its own. So the weights, the accuracies so far and the state of the hooks (and of the optimiser, if
it is kept) are all that the rest of the run needs to come out bit for bit the same.
"""

import sys
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

from minicl.backend import select_backend
from minicl.continual import Hook, Task, Trainer, reference_epoch
from minicl.continual.evaluation import untrained_result
from minicl.continual.joint import learn_jointly
from minicl.data import Dataset
from minicl.errors import InputError, require
from minicl.experiments.config import Config
from minicl.experiments.memory import check_memory
from minicl.experiments.record import Run, environment
from minicl.fast import fastest_epoch
from minicl.nn import Model, load_notes, load_parameters, load_state, save_model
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
        run_epoch = reference_epoch if self.reference else fastest_epoch
        trainer = Trainer(
            config.make_optimizer(),
            config.epochs,
            config.batch_size,
            config.seed,
            run_epoch,
            self.progress,
            config.keep_optimizer,
        )
        if self.earlier is None:
            hooks = config.make_hooks(tasks)
            model, run = self._start(dataset, tasks, hooks, trainer, xp, checkpoint)
            if self.progress and (done := len(run.result.accuracy)):
                print(f"Continuing from the checkpoint after task {done}", file=sys.stderr)
            for t in range(len(run.result.accuracy), len(tasks)):
                before = model.copy() if config.movement else None
                trainer.learn_next(model, tasks, run.result, hooks)
                run.read(model, hooks)
                if before is not None:
                    run.movement.append(relative_movement(before, model, t))
                if t + 1 < len(tasks) or config.joint:
                    state: dict[str, Any] = {"hooks": [_state_of(hook) for hook in hooks]}
                    state["optimizer"] = trainer.optimizer.state if config.keep_optimizer else {}
                    checkpoint.parent.mkdir(exist_ok=True)  # another sweep may have tidied it away
                    save_model(model, checkpoint, run.to_json(), state)
                    if one_stage:
                        return None
            del model, hooks  # to make room for the next
        else:
            run = replace(self.earlier, config=config, result=replace(self.earlier.result))
        if config.joint:
            final = config.make_model(tasks, blocks=config.blocks[-1]).to(xp)
            run.result.joint_accuracy = learn_jointly(trainer, final, tasks)
        return run

    def _start(
        self,
        dataset: Dataset,
        tasks: list[Task],
        hooks: list[Hook],
        trainer: Trainer,
        xp: ModuleType,
        checkpoint: Path,
    ) -> tuple[Model, Run]:
        model = self.config.make_model(tasks).to(xp)
        here = environment(xp) | {"reference": self.reference}
        here |= {"plugins": {name: plugin_digest(name) for name in self.config.plugins}}
        if state := usable_state(checkpoint, xp):
            for hook, saved in zip(hooks, state["hooks"], strict=True):
                hook.restore(model, saved)
            trainer.optimizer.state = state["optimizer"]
            run = Run.from_json(load_parameters(model, checkpoint))
            return model, replace(run, config=self.config, environment=here)
        return model, Run(self.config, untrained_result(model, tasks), here, dataset.digest)


def _state_of(hook: Hook) -> dict[str, Any]:
    state = hook.state()
    for name, value in state.items():
        require(
            _can_be_saved(value),
            f"{type(hook).__name__}.{name} cannot go in a checkpoint, which holds only arrays, "
            "numbers, text, and lists and text-keyed dictionaries of them; if it need not outlast "
            f"a task, call it _{name}",
        )
    return state


def _can_be_saved(value: Any) -> bool:
    if isinstance(value, dict):  # JSON would turn the key 0 into "0"
        return all(isinstance(key, str) and _can_be_saved(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(map(_can_be_saved, value))
    return value is None or isinstance(value, int | float | str) or hasattr(value, "dtype")


def usable_state(checkpoint: Path, xp: ModuleType) -> Any:
    """The state in a checkpoint. None if there is none, or it is damaged, or it is from another
    back end, since a record names only one."""
    try:
        if checkpoint.exists() and load_notes(checkpoint)["backend"] == xp.__name__:
            check_saved(checkpoint)
            return load_state(checkpoint, xp)
    except InputError:
        warnings.warn(f"{checkpoint} is damaged, so its run starts again", stacklevel=1)
    return None
