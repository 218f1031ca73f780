"""Which readable functions each shortcut stands in for. If one is changed, the shortcut is off."""

import warnings
from types import CodeType
from typing import TypeAlias

from minicl.continual import Task, evaluation, loop
from minicl.continual.paths import current_reference, default_loss
from minicl.data import transforms
from minicl.edits import changed, code_of, is_patch
from minicl.nn import (
    SGD,
    Adam,
    BatchNorm,
    Conv2d,
    Layer,
    LayerRates,
    Linear,
    Optimizer,
    ReLU,
    Sequential,
    convolution,
    losses,
)
from minicl.nn.layers import WithoutDx
from minicl.strategies import Replay, replay

Edits: TypeAlias = dict[str, CodeType | None]  # the code of each changed function, by its name

PASSES = ("forward", "backward", "param_grads")
_told: dict[str, Edits] = {}  # what the user last heard about each shortcut


def step_edits(network: Layer | type[Layer], optimizer: Optimizer | type[Optimizer]) -> Edits:
    """Return the changes that a fused step on `network`, under `optimizer`, would skip."""
    edits = changed(loop, "train_step", "whole_gradient", "batch_weight", "reference_epoch")
    edits |= changed(losses, "cross_entropy", "log_softmax")
    edits |= changed(optimizer, "step", "update")
    if isinstance(optimizer, LayerRates):
        edits |= changed(optimizer.rule, "step", "update")
    layers = [layer for _, layer in network.walk()] if isinstance(network, Layer) else [network]
    for layer in [*layers, Sequential, WithoutDx]:
        edits |= changed(layer, *PASSES)
    in_use = {"cross_entropy": default_loss(), "reference_epoch": current_reference()}
    return edits | {name: code_of(f) for name, f in in_use.items() if is_patch(f)}


def replay_edits(strategy: Replay | type[Replay] = Replay) -> Edits:
    """Return the changes that drawing a whole epoch's old examples at once would skip."""
    return changed(strategy, "before_step", "draw", "after_step") | changed(replay, "join")


def prediction_edits(network: Layer | type[Layer]) -> Edits:
    """Return the changes to `network`, and to testing itself, that the tuned test would skip."""
    edits = changed(evaluation, "accuracy_on_each", "_test", "class_scores", "_share_right")
    edits |= changed(transforms, "rotate", "permute")
    for layer in [each for _, each in network.walk()] if isinstance(network, Layer) else [network]:
        edits |= changed(layer, "forward", "__call__")
    return edits


def task_edits(task: Task | type[Task] = Task) -> Edits:
    """Return the changes to how `task` prepares its test set."""
    return changed(task, "test_data", "_prepare")


def layer_edits(kind: type[Layer]) -> Edits:
    """Return the changes that the tuned form of `Conv2d` or `BatchNorm` would skip."""
    helpers = ("places", "padded", "patches", "add_patches") if kind is Conv2d else ()
    return changed(kind, "forward", "backward") | changed(convolution, "channel_sums", *helpers)


def all_edits() -> Edits:
    """Return every change that any shortcut would skip."""
    steps = step_edits(Linear, SGD) | step_edits(ReLU, Adam) | changed(LayerRates, "step")
    tests = prediction_edits(Linear) | prediction_edits(Sequential) | task_edits()
    return steps | tests | replay_edits() | layer_edits(Conv2d) | layer_edits(BatchNorm)


def tell_once(shortcut: str, edits: Edits) -> None:
    """Warn that `edits` have turned `shortcut` off, unless the user knows that already."""
    if edits and edits != _told.get(shortcut):
        warnings.warn(
            f"{' and '.join(edits)} {'has' if len(edits) == 1 else 'have'} been changed, so the "
            "fast path is off. Your code is what trains, which may be slower.",
            stacklevel=1,
        )
    _told[shortcut] = edits


all_edits()  # reads the source now, while the files are still the ones that were imported
