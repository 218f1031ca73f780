"""What some strategies need of a run. Each function refuses a run that lacks it, and says why."""

from collections.abc import Sequence

from minicl.continual import Hook, OnlineAccuracy
from minicl.errors import require
from minicl.nn import Layer, Model, PerTask, Sequential


def shared_layers(model: Model) -> Layer:
    """Return the part of `model` that all tasks use: all but their own heads and input layers."""
    return Sequential({k: v for k, v in model.children.items() if not isinstance(v, PerTask)})


def require_whole_network(who: str, model: Model, hooks: Sequence[Hook]) -> None:
    """Refuse row masks and growth, for a method that keeps track of single weights or units."""
    require(not model.masks, f"{who} has to see the same units in every task, so use no row masks")
    require(
        not any(hook.grows_network for hook in hooks),
        f"{who} keeps track of each layer, so it needs a network that does not grow",
    )


def require_no_online_accuracy(who: str, hooks: Sequence[Hook]) -> None:
    """Refuse to measure online accuracy, for a method that adds old examples to a task's data."""
    require(
        not any(isinstance(hook, OnlineAccuracy) for hook in hooks),
        f"online accuracy is on new examples, but {who} shuffles old ones in among them",
    )


def require_shared_inputs(who: str, model: Model) -> None:
    """Refuse per-task input layers, for a method that mixes the inputs of different tasks."""
    require(
        not isinstance(next(iter(model.children.values())), PerTask),
        f"{who} treats the inputs of all tasks alike, so it needs a shared input layer",
    )
