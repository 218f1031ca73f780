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


def accuracy(network: Layer, x: Array, y: Array) -> float:
    """The share of examples whose largest logit is the right class's."""
    correct = sum(
        (network(x[i : i + CHUNK]).argmax(axis=1) == y[i : i + CHUNK]).sum()
        for i in range(0, len(x), CHUNK)
    )
    return int(correct) / len(x)


def evaluate(model: Model, tasks: Sequence[Task]) -> list[float]:
    """The test accuracy on each task, through that task's own sub-network."""
    return [
        accuracy(model.subnetwork(t), *task.test_data(*placement(model)))
        for t, task in enumerate(tasks)
    ]


def untrained_result(model: Model, tasks: Sequence[Task]) -> Result:
    """The start of a run's record: the accuracies before any training."""
    check_fit(model, tasks)
    return Result(
        [task.name for task in tasks], placement(model)[0].__name__, evaluate(model, tasks)
    )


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
