"""Estimates of the memory that a run needs, by which one that cannot fit is refused."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from minicl.backend import CHUNK
from minicl.continual.evaluation import KEPT_BYTES
from minicl.continual.probes import EXAMPLES
from minicl.data import Dataset
from minicl.experiments.runs.choices import DIVIDING
from minicl.strategies.catalog import options_of, strategy_names
from minicl.strategies.fisher import FISHER_BATCH

if TYPE_CHECKING:
    from minicl.experiments.runs.config import Config

RESIDUAL = ("dense", "conv")  # a network of your own is taken to be as large as an mlp


def residual_weights(inputs: int, widths: Sequence[int], blocks: int, conv: bool) -> int:
    """Roughly, how many weights a residual network has."""
    if conv:
        return sum(blocks * 2 * 9 * width**2 for width in widths)
    return inputs * widths[0] + blocks * 2 * widths[0] ** 2


def residual_activations(
    shape: Sequence[int], widths: Sequence[int], blocks: int, conv: bool, batch: int
) -> int:
    """Roughly, how many numbers its passes hold at once, in training or in testing."""
    pixels = math.prod(shape[:2]) if conv else 1
    z = sum(math.ceil(pixels / 4**s) * width for s, width in enumerate(widths))
    # A block caches six arrays like z, and the backward pass needs a few more at a time.
    return z * max(6 * (blocks + 2) * batch, 4 * CHUNK)


def probe_copies(probes: Sequence[str]) -> int:
    """Roughly, how many float32 arrays of the weights' size the `probes` hold at once."""
    if "distance" in probes:
        return 7  # as below, and it also keeps θ₀
    if "cosine" in probes or "sparsity" in probes:
        return 6  # up to three vectors of all the weights, in float64
    return 0


def largest_batch(batch_size: int, examples: int, probes: Sequence[str]) -> int:
    """Return the most examples that go through the network at once. A probe may take more."""
    probed = EXAMPLES if {*probes} - {"distance", "size"} else 0  # those look only at the weights
    return min(max(batch_size, probed), examples)


def _padded_shape(config: Config, dataset: Dataset) -> tuple[int, ...]:
    return (*(side + 2 * config.pad for side in dataset.shape[:2]), *dataset.shape[2:])


def parameter_count(config: Config, dataset: Dataset) -> int:
    """Estimate how many parameters the run's network has at its end."""
    inputs = math.prod(_padded_shape(config, dataset))
    inputs *= config.tasks if config.input_layers == "per-task" else 1
    if config.network in RESIDUAL:
        return residual_weights(inputs, config.widths, config.blocks[-1], config.network == "conv")
    own_outputs = config.heads == "per-task" or config.setting == "class"
    outputs = dataset.classes * (
        config.tasks if own_outputs and config.source not in DIVIDING else 1
    )
    return config.width * (inputs + (config.depth - 1) * config.width + outputs + config.depth)


def peak_bytes(config: Config, dataset: Dataset) -> int:
    """An estimate of a run's peak memory, from the float32 arrays that it holds at once."""
    weights = parameter_count(config, dataset)
    naive = config.strategy == "naive"
    active = config.alpha if naive and not config.joint else 1.0
    # Arrays the size of the trained weights: gradients, optimiser state and temporaries.
    extras = 7 if config.optimizer == "adam" else 4 if config.momentum else 2
    extras += (config.alpha < 1) + (config.weight_decay > 0) + (0 if naive else 8)  # as SI has
    trained = weights
    if naive and not config.joint:  # then only one task's input layer is trained at a time
        trained = parameter_count(replace(config, input_layers="shared"), dataset)
    working = extras * trained + _activations(config, dataset)
    held = (1 + probe_copies(config.probes)) * weights
    return int(4 * (held + active * working + _data(config, dataset) + _beside(config, dataset)))


def _beside(config: Config, dataset: Dataset) -> int:
    """What strategies hold whose size does not follow the network's, in float32 numbers."""
    inputs, names = math.prod(_padded_shape(config, dataset)), strategy_names(config.strategy)
    if "slda" in names:  # S, Σ, its factor and a temporary, in float64
        return 8 * inputs**2
    if "dgr" in names:  # the VAE, with its gradient, Adam's arrays and the old decoder
        options = options_of("dgr") | config.shares()["dgr"]
        return 8 * options["units"] * (2 * inputs + 2 * options["units"] + 3 * options["code"])
    return 0


def _activations(config: Config, dataset: Dataset) -> int:
    examples = config.train_size or len(dataset.x_train)
    batch = largest_batch(config.batch_size, examples, config.probes)
    if config.network not in RESIDUAL:
        return max(2 * CHUNK, (2 * config.depth + 2) * batch) * config.width
    conv, gradients = config.network == "conv", 0
    if conv and {"ewc", "online-ewc"} & {*strategy_names(config.strategy)}:
        batch = max(batch, FISHER_BATCH)
        gradients = 2 * FISHER_BATCH * 9 * config.widths[-1] ** 2  # each example's, and its square
    shape = _padded_shape(config, dataset)
    return gradients + residual_activations(shape, config.widths, config.blocks[-1], conv, batch)


def _data(config: Config, dataset: Dataset) -> float:
    examples = config.train_size or len(dataset.x_train)
    everything = examples * config.tasks
    if config.source in DIVIDING:
        everything = min(everything, len(dataset.x_train))
    if config.strategy == "joint":  # the tasks' own arrays, and all of them in one
        examples += 2 * everything
    elif config.joint:
        examples += everything
    if config.scenario == "stream" or {"icarl", "gpm"} & {*strategy_names(config.strategy)}:
        examples += min(2 * (config.train_size or len(dataset.x_train)), everything)  # copies
    examples += 2 * min(config.buffer_size or 0, everything)
    tests = round(config.validation * len(dataset.x_train)) or len(dataset.x_test)
    one = min(tests, config.test_size or tests)
    kept = min(one * config.tasks, tests) if config.source in DIVIDING else one * config.tasks
    inputs = math.prod(_padded_shape(config, dataset))
    # 1.25 is for floats and rotated bytes. The test sets that fit are kept ready as floats.
    return 1.25 * (examples + one) * inputs + min((kept - one) * inputs, KEPT_BYTES / 4)
