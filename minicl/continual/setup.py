"""What is set up before a run and before each task, and put back afterwards."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from typing import TYPE_CHECKING

from minicl.continual import evaluation
from minicl.continual.evaluation import check_model, placement, untrained_result
from minicl.continual.hooks import Hook, overrides
from minicl.continual.kept import keeping_test_sets
from minicl.continual.lesson import Lesson
from minicl.continual.measurements import collect
from minicl.continual.paths import path_of
from minicl.continual.result import Result
from minicl.continual.routing import for_task, routing
from minicl.continual.scenarios import Task
from minicl.errors import require, require_type
from minicl.nn import Model, seeded

if TYPE_CHECKING:
    from minicl.continual.loop import Trainer


@contextmanager
def new_run(
    trainer: Trainer, model: Model, tasks: Sequence[Task], hooks: Sequence[Hook]
) -> Iterator[Result]:
    """Check a run, and give a `with` block its `Result`, which has no trained task yet."""
    with running(trainer, model, hooks):
        yield untrained_result(model, tasks)


@contextmanager
def running(trainer: Trainer, model: Model, hooks: Sequence[Hook] = ()) -> Iterator[None]:
    """Span a run: use the trainer's tuned layers, and keep the test sets ready.

    Afterwards, free those sets, and undo any change to the optimiser's settings.
    A rate that a hook has lowered goes on to the next task, but not into the caller's next run.
    """
    check_model(model)
    require_type("hooks", hooks, Sequence)
    for hook in hooks:
        require_type("a hook", hook, Hook)
        _warn_of_misspelling(hook)
        collect(hook, {}, 0, 0)  # throws away what an interrupted run has left
    own = [type(hook).__name__ for hook in hooks if overrides(hook, "class_scores")]
    require(len(own) < 2, f"{' and '.join(own)} each classify in their own way; use only one")

    optimizer = trainer.optimizer
    names = {"lr", "weight_decay", *inspect.signature(type(optimizer)).parameters}
    settings = {name: value for name, value in vars(optimizer).items() if name in names}
    try:
        with (
            path_of(trainer.run_epoch).layers(model),
            seeded(trainer.seed),
            keeping_test_sets(evaluation.KEPT_BYTES),
        ):
            yield
    finally:
        vars(optimizer).update(settings)


def _warn_of_misspelling(hook: Hook) -> None:
    """A method called `after_trainig` would never run, and nothing else would say so."""
    kind = type(hook)
    for name in [name for name, value in vars(kind).items() if inspect.isfunction(value)]:
        if not name.startswith("_") and not any(hasattr(base, name) for base in kind.__bases__):
            unused = [moment for moment in vars(Hook) if moment not in vars(kind)]
            for meant in get_close_matches(name, unused, n=1, cutoff=0.85):
                advice = f"did you mean {meant}?"
                warnings.warn(f"minicl never calls {kind.__name__}.{name}; {advice}", stacklevel=1)


def check_run(model: Model, tasks: Sequence[Task], hooks: Sequence[Hook], epochs: int) -> None:
    """Refuse a run in which the `model`, the `tasks` and the `hooks` do not go together."""
    if any(task.in_stream for task in tasks):
        require(epochs == 1, f"a stream is seen only once, so epochs must be 1, not {epochs}")
        for hook in hooks:
            reason = f"a stream has no task boundaries, and {type(hook).__name__} needs them"
            require(not hook.needs_boundaries, f"{reason}: {hook.needs_boundaries}")
        require(
            not model.needs_task,
            "a stream does not tell the learner the task, so it allows no masks or per-task "
            "layers; use the domain or the class setting",
        )
    for hook in hooks:
        hook.check_run(model, tasks, hooks)


@contextmanager
def lesson_for(
    trainer: Trainer, model: Model, tasks: Sequence[Task], result: Result, hooks: Sequence[Hook]
) -> Iterator[Lesson]:
    """Give a `with` block the lesson of the first task that `result` has no row for."""
    t = len(result.accuracy)
    require(
        not (trainer.keep_optimizer and model.masks),
        "the optimiser's state cannot be kept under row masks: it would move inactive rows",
    )
    if t == 0:
        check_run(model, tasks, hooks, trainer.epochs)
    if t == 0 or not (trainer.keep_optimizer or tasks[t].in_stream):
        trainer.optimizer.reset()  # momentum gathered on another task points the wrong way
    x, y = tasks[t].train_data(*placement(model))
    revisits = model.needs_task and any(hook.revisits for hook in hooks)
    with (
        routing(model, tasks, t) if revisits else model.training(t) as network,
        path_of(trainer.run_epoch).layers(model),
        seeded(trainer.seed, t),
    ):
        x = for_task(network, x, t)
        lesson = replace(
            trainer.lesson(model, network, x, y),
            task=t,
            tasks=len(tasks),
            scenario=tasks,
            hooks=hooks,
            measurements=result.measurements,
            paths=result.paths,
        )
        yield lesson
        result.train_seconds += lesson.stopwatch.read()
