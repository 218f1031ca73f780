"""Testing a model on its tasks."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from minicl.backend import Array, array_module
from minicl.continual.result import Result
from minicl.continual.scenarios import Task
from minicl.errors import InputError, require, require_type
from minicl.nn import Layer, Model

CHUNK = 512  # examples at a time: at width 65,536 a whole test set's activations are 2.6 GB


def placement(network: Layer) -> tuple[ModuleType, np.dtype[Any]]:
    """The back end and precision of a network's parameters, which its data has to match."""
    param = next(iter(network.parameters().values()))
    return array_module(param), param.dtype


def predict(network: Layer, x: Array) -> Array:
    """The logits of any number of examples."""
    logits: Array = array_module(x).zeros((len(x), network(x[:1]).shape[1]), dtype=x.dtype)
    for i in range(0, len(x), CHUNK):
        logits[i : i + CHUNK] = network(x[i : i + CHUNK])
    return logits


def accuracy(network: Layer, x: Array, y: Array) -> float:
    """The share of examples whose largest logit is the right class's."""
    return int((predict(network, x).argmax(axis=1) == y).sum()) / len(x)


def evaluate(model: Model, tasks: Sequence[Task]) -> list[float]:
    """The test accuracy on each task, through that task's own sub-network."""
    return [
        accuracy(model.subnetwork(t), *task.test_data(*placement(model)))
        for t, task in enumerate(tasks)
    ]


def untrained_result(model: Model, tasks: Sequence[Task]) -> Result:
    """The start of a run's record: the accuracies before any training."""
    check_fit(model, tasks)
    names, backend = [task.name for task in tasks], placement(model)[0].__name__
    return Result(names, backend, evaluate(model, tasks), setting=setting_of(model, tasks))


def setting_of(model: Model, tasks: Sequence[Task]) -> str:
    """Which problem is really being solved. Results from different settings do not compare.

    task    the network is told each example's task, by way of its own head or mask
    class   it is not, and each task brings new classes
    domain  it is not, and the classes stay the same
    """
    if model.needs_task:
        return "task"
    labels = [set(np.union1d(task.dataset.y_train, task.dataset.y_test)) for task in tasks]
    apart = len(tasks) > 1 and sum(map(len, labels)) == len(set().union(*labels))
    return "class" if apart else "domain"


def check_fit(model: Model, tasks: Sequence[Task]) -> None:
    """Refuse, before any training, a model that cannot take a task's inputs or name its classes."""
    require(isinstance(model, Model), "expected a Model: use mlp(...), or Model([your layers])")
    require(
        type(model).forward is Model.forward,
        "training uses a Model's layers, not its own forward; write a Layer, and Model([layer])",
    )
    require(len(tasks) > 0, "there must be at least one task")
    xp, dtype = placement(model)
    for t, task in enumerate(tasks):
        require_type("a task", task, Task)
        network = model.subnetwork(t)
        try:
            outputs = network(xp.zeros((1, task.inputs), dtype=dtype)).shape[1]
        except ValueError as error:
            raise InputError(
                f"the model cannot take the {task.inputs} inputs of task {task.name} ({error}); "
                "if tasks differ in size, give mlp a list of inputs"
            ) from error
        require(
            outputs >= task.classes,
            f"task {task.name} has {task.classes} classes, but the model only {outputs} outputs",
        )
