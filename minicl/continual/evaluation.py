"""Testing a model on its tasks."""

import math
from collections.abc import Iterable, Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from minicl.backend import CHUNK, Array, array_module, in_chunks
from minicl.continual.hooks import Hook, overrides
from minicl.continual.kept import Prepared, prepared_test_set
from minicl.continual.result import Result
from minicl.continual.scenarios import Task, warn_of_separate_labels
from minicl.errors import InputError, LayerError, require, require_choice, require_type
from minicl.nn import Layer, Model, Sequential
from minicl.nn.checks import check_layers, layer_behind
from minicl.nn.parameters import keeping_buffers, remember_buffers
from minicl.nn.tuning import tunable

TEST_ON = ("all", "seen", "needed")  # which tasks are tested after each: see `tasks_to_test`
KEPT_BYTES = 500_000_000  # the most memory that a run uses to keep its test sets ready
TRIAL_BATCH = 7  # examples: unlike most widths, so that a transposed array has the wrong shape


def placement(network: Layer) -> tuple[ModuleType, np.dtype[Any]]:
    """Return the back end and the precision of `network`'s parameters. Its data must match."""
    own = (layer.params for _, layer in network.walk() if layer.params)  # we need only the first
    param = next(iter((next(own, None) or network.parameters()).values()))
    return array_module(param), param.dtype


def predict(network: Layer, x: Array) -> Array:
    """Return `network`'s logits for any number of examples `x`. It does not change the network."""
    with keeping_buffers(network):
        return in_chunks(network, x)


def accuracy(network: Layer, x: Array, y: Array) -> float:
    """Return the share of the examples `x` for which `network`'s largest logit is the label `y`."""
    return _share_right(predict(network, x), y)


def tasks_to_test(test_on: str, learned: int, tasks: int) -> range:
    """Return the numbers of the tasks to test, just after task number `learned` of `tasks`.

    all     every task
    seen    the tasks learned so far
    needed  only the task just learned, and every task after the last. AA, AF and LA need no more.
    """
    require_choice("test_on", test_on, TEST_ON)
    if test_on == "all" or learned == tasks - 1:
        return range(tasks)
    return range(0 if test_on == "seen" else learned, learned + 1)


def evaluate(
    model: Model,
    tasks: Sequence[Task],
    hooks: Sequence[Hook] = (),
    only: Iterable[int] | None = None,
) -> list[float]:
    """Return `model`'s test accuracy on each of the `tasks`, through that task's sub-network.

    If one of the `hooks` has its own `class_scores`, those take the place of the logits.
    With `only`, just the tasks with those numbers are tested, and the others get NaN.
    """
    classifiers = [hook for hook in hooks if overrides(hook, "class_scores")]
    every = range(len(tasks))
    numbers = every if only is None else [every[t] for t in only]  # so that -1 is the last task
    found: dict[int, float] = {}
    shared = not model.needs_task and _inherits(model, "subnetwork")
    for group in [list(numbers)] if shared else [[t] for t in numbers]:  # a network for each group
        network = model.subnetwork(0 if shared else group[0])
        found |= accuracy_on_each(network, {t: tasks[t] for t in group}, classifiers)
        del network  # before the next task's is made
    return [found.get(t, math.nan) for t in every]


@tunable
def accuracy_on_each(
    network: Sequential, tasks: Mapping[int, Task], classifiers: Sequence[Hook]
) -> dict[int, float]:
    """Return one `network`'s test accuracy on each of the `tasks`, by that task's number."""
    found, restore_buffers, (xp, dtype) = {}, remember_buffers(network), placement(network)
    for t, task in tasks.items():
        try:
            found[t] = _test(classifiers, network, t, prepared_test_set(task, xp, dtype))
        finally:
            restore_buffers()
    return found


def _test(hooks: Sequence[Hook], network: Sequential, task: int, data: Prepared) -> float:
    def scores(x: Array) -> Array:
        # A copy, in case a hook or a layer changes x in place.
        return class_scores(hooks, network, task, x.copy() if data.kept else x)

    return _share_right(
        in_chunks(scores, data.x) if len(data.x) > CHUNK else scores(data.x), data.y
    )


def class_scores(hooks: Sequence[Hook], network: Sequential, task: int, x: Array) -> Array:
    """Score the classes for the examples `x`: by one of the `hooks`, or else by the logits."""
    for hook in hooks:
        if (scores := hook.class_scores(network, x, task)) is not None:
            shape: tuple[int, ...] = getattr(scores, "shape", ())
            require(
                len(shape) == 2 and shape[0] == len(x),
                f"{type(hook).__name__}.class_scores must return a score for each example and "
                f"class, an array of shape ({len(x)}, classes), not of shape {shape}",
            )
            return array_module(x).asarray(scores)
    return network(x)


def _share_right(scores: Array, y: Array) -> float:
    return int((scores.argmax(axis=1) == y).sum()) / len(y)


def untrained_result(model: Model, tasks: Sequence[Task]) -> Result:
    """Test `model` on the `tasks` before any training. Returns a `Result` with no rows yet."""
    check_fit(model, tasks)
    names, backend = [task.name for task in tasks], placement(model)[0].__name__
    return Result(names, backend, evaluate(model, tasks), setting=setting_of(model, tasks))


def setting_of(model: Model, tasks: Sequence[Task]) -> str:
    """Name the problem that `model` solves on `tasks`. Results of different ones do not compare.

    task    the network is told each example's task, by way of its own head or mask
    class   it is not, and each task brings new classes
    domain  it is not, and the classes stay the same
    """
    if model.needs_task:
        return "task"
    return "class" if bring_new_classes(tasks) else "domain"


def bring_new_classes(tasks: Sequence[Task]) -> bool:
    """Tell whether there are several `tasks`, and no two of them have a class in common."""
    labels = [set(np.union1d(task.dataset.y_train, task.dataset.y_test)) for task in tasks]
    return len(tasks) > 1 and sum(map(len, labels)) == len(set().union(*labels))


def check_model(model: Model) -> None:
    """Refuse anything but a `Model` that computes by its layers."""
    require(isinstance(model, Model), "expected a Model: use mlp(...), or Model([your layers])")
    own = [name for name in ("forward", "backward") if name in vars(model)]
    own += [name for name in ("forward", "backward") if not _inherits(model, name)]
    require(
        not own,
        f"training uses a Model's layers, not its own {' or '.join(own)}; "
        "write a Layer, and Model([layer])",
    )
    require(model.parameters(), "the model has no parameters to train")


def _inherits(model: Model, method: str) -> bool:
    return getattr(type(model), method) is getattr(Model, method)


def check_fit(model: Model, tasks: Sequence[Task]) -> None:
    """Refuse, before any training, a `model` that cannot take the inputs or classes of `tasks`."""
    check_model(model)
    require(not isinstance(tasks, Task), "tasks must be a list; for one task, write [task]")
    require(len(tasks) > 0, "there must be at least one task")
    xp, dtype = placement(model)
    for t, task in enumerate(tasks):
        require_type("a task", task, Task)
        network, x = model.subnetwork(t), xp.zeros((1, task.inputs), dtype=dtype)
        try:
            outputs = predict(network, x).shape[1]
        except LayerError:
            raise
        except ValueError as error:
            raise InputError(
                f"the model cannot take the {task.inputs} inputs of task {task.name} "
                f"(in {layer_behind(error)}: {error}); check that layer's sizes, or, if tasks "
                "differ in size, give mlp a list of inputs"
            ) from error
        if t == 0 or model.needs_task:
            check_layers(network, xp.zeros((TRIAL_BATCH, task.inputs), dtype=dtype))
        require(
            outputs >= task.classes,
            f"task {task.name} has {task.classes} classes, but the model only {outputs} outputs",
        )
    if not model.needs_task:
        warn_of_separate_labels(tasks)
