"""Your own scenario, network, optimiser or activation in a run: what minicl gives to each."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from minicl.continual import Task
from minicl.data import Dataset
from minicl.errors import require, require_type
from minicl.nn import SGD, Layer, Model, Optimizer
from minicl.options import Piece, arguments_of
from minicl.plugins import load_plugin, wants_width

if TYPE_CHECKING:
    from minicl.experiments.runs.config import Config

SCENARIO = ("tasks", "seed", "setting")
NETWORK = ("width", "depth", "seed", "dropout")


def _activation(name: str) -> Piece:
    kind = load_plugin(name, Layer)
    return Piece(name, kind, positional=wants_width(kind), yields=True)


ROLES = {
    "scenario": lambda name: Piece(name, load_plugin(name), SCENARIO, positional=1),
    "network": lambda name: Piece(
        name, load_plugin(name), ("inputs", "classes", "shape", *NETWORK)
    ),
    "optimizer": lambda name: Piece(name, load_plugin(name, Optimizer), ("lr", "weight_decay")),
    "activation": _activation,
}


def make_tasks(config: Config, dataset: Dataset) -> Sequence[Task]:
    """Call the scenario's function with `dataset`."""
    piece, offered = config.piece(config.scenario), {n: getattr(config, n) for n in SCENARIO}
    tasks = piece(config.shares()[piece.name], dataset, **offered)
    tasks = list(tasks) if isinstance(tasks, Iterable) else []
    valid = tasks and all(isinstance(task, Task) for task in tasks)
    require(valid, f"{piece.name} must return a list of tasks, such as [Task(name, dataset)]")
    return tasks


def make_model(config: Config, options: Mapping[str, Any], sizes: Mapping[str, Any]) -> Model:
    """Call the network's function with the `sizes` of the inputs and the outputs."""
    piece = config.piece(config.network)
    _require_taken(config, piece, ["depth", "dropout"])
    model = piece(options, **sizes, **{name: getattr(config, name) for name in NETWORK})
    require_type(f"what {piece.name} returns", model, Model)
    return model


def make_optimizer(config: Config) -> Optimizer:
    """Make the optimiser. Without a rate it has its class's default, or else SGD's."""
    piece = config.piece(config.optimizer)
    _require_taken(config, piece, ["lr", "weight_decay"])
    usual = arguments_of(piece.make).get("lr")
    lr = (usual if isinstance(usual, int | float) else SGD().lr) if config.lr is None else config.lr
    return piece(config.shares()[piece.name], lr=lr, weight_decay=config.weight_decay)


def _require_taken(config: Config, piece: Piece, names: Sequence[str]) -> None:
    """Refuse a setting that the record would show, but that the plug-in would never get."""
    for name in names:
        unused = getattr(config, name) == getattr(type(config), name)
        require(unused or name in arguments_of(piece.make), f"{piece.name} has no argument {name}")
