"""Your own scenario, network, optimiser or activation in a run: what minicl gives to each."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from minicl.continual import Task
from minicl.continual.evaluation import bring_new_classes
from minicl.data import Dataset
from minicl.errors import require, require_type
from minicl.nn import SGD, Layer, Model, Optimizer
from minicl.options import Piece, arguments_of
from minicl.plugins import is_plugin, load_plugin, wants_width

if TYPE_CHECKING:
    from minicl.experiments.runs.config import Config

SCENARIO = ("tasks", "seed", "setting")
SIZES = ("inputs", "classes", "shape")
NETWORK = ("width", "depth", "seed", "dropout")


def _activation(name: str) -> Piece:
    kind = load_plugin(name, Layer)
    return Piece(name, kind, positional=wants_width(kind), yields=True)


ROLES = {
    "scenario": lambda name: Piece(name, load_plugin(name), SCENARIO, 1, makes_tasks=True),
    "network": lambda name: Piece(name, load_plugin(name), (*SIZES, *NETWORK)),
    "optimizer": lambda name: Piece(name, load_plugin(name, Optimizer), ("lr", "weight_decay")),
    "activation": _activation,
}


def make_tasks(config: Config, dataset: Dataset) -> Sequence[Task]:
    """Call the scenario's function with `dataset`."""
    piece, offered = config.piece(config.scenario), {n: getattr(config, n) for n in SCENARIO}
    tasks = piece(config.shares()[piece.name], _read_only(dataset), **offered)
    tasks = list(tasks) if isinstance(tasks, Iterable) else []
    valid = tasks and all(isinstance(task, Task) for task in tasks)
    require(valid, f"{piece.name} must return a list of tasks, such as [Task(name, dataset)]")
    require(
        config.setting != "class" or len(tasks) == 1 or bring_new_classes(tasks),
        f"the tasks of {piece.name} share classes, so this is not the class setting",
    )
    return tasks


def fitted(config: Config, dataset: Dataset, tasks_given: bool, width_given: bool) -> Config:
    """Leave the number of tasks and the width to the plug-ins, unless the user has given them."""
    if is_plugin(config.scenario) and not tasks_given:
        usual = arguments_of(config.piece(config.scenario).make).get("tasks")
        config = config.replace(tasks=usual) if isinstance(usual, int) else config
        config = config.replace(tasks=len(config.make_tasks(dataset)))
    if is_plugin(config.network) and not width_given:
        takes_width = "width" in arguments_of(config.piece(config.network).make)
        config = config if takes_width else config.replace(width=type(config).width)
    return config


def _read_only(dataset: Dataset) -> Dataset:
    """All runs share the data. So a scenario has to copy an array before it changes it."""
    views: dict[str, Any] = {
        k: v.view() for k, v in vars(dataset).items() if isinstance(v, np.ndarray)
    }
    for view in views.values():
        view.flags.writeable = False
    return replace(dataset, **views)


def make_model(config: Config, options: Mapping[str, Any], sizes: Mapping[str, Any]) -> Model:
    """Call the network's function with the `sizes` of the inputs and the outputs."""
    piece = config.piece(config.network)
    _require_taken(config, piece, ["width", "depth", "dropout"])
    model = piece(options, **sizes, **{name: getattr(config, name) for name in NETWORK})
    require_type(f"what {piece.name} returns", model, Model)
    return model


def make_optimizer(config: Config) -> Optimizer:
    """Make the optimiser. Without a rate it has its class's default, or else SGD's."""
    piece = config.piece(config.optimizer)
    _require_taken(config, piece, ["lr", "weight_decay"])
    usual = arguments_of(piece.make).get("lr")
    lr = (usual if isinstance(usual, int | float) else SGD().lr) if config.lr is None else config.lr
    optimizer = piece(config.shares()[piece.name], lr=lr, weight_decay=config.weight_decay)
    require(hasattr(optimizer, "state"), f"{piece.name} has to call super().__init__(lr)")
    return optimizer


def _require_taken(config: Config, piece: Piece, names: Sequence[str]) -> None:
    """Refuse a setting that the record would show, but that the plug-in would never get."""
    for name in names:
        unused = getattr(config, name) == getattr(type(config), name)
        require(unused or name in arguments_of(piece.make), f"{piece.name} has no argument {name}")
