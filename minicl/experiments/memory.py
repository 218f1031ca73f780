"""Refusing a run that cannot fit, before any time is spent on it."""

import math
from collections.abc import Sequence
from types import ModuleType

import numpy as np

from minicl.continual.evaluation import CHUNK
from minicl.data import Dataset
from minicl.errors import InputError
from minicl.experiments.config import Config
from minicl.machine import available_memory

GB = 1e9


def residual_sizes(
    shape: Sequence[int], widths: Sequence[int], blocks: int, conv: bool
) -> tuple[int, int]:
    """Roughly, a residual network's weights, and the numbers that it caches for one example."""
    weights = sum(blocks * 2 * (9 if conv else 1) * width**2 for width in widths)
    pixels = math.prod(shape[:2]) if conv else 1
    z = sum(math.ceil(pixels / 4**s) * width for s, width in enumerate(widths))
    return weights + (0 if conv else math.prod(shape) * widths[0]), 7 * (blocks + 1) * z


def _residual_sizes(config: Config, dataset: Dataset) -> tuple[int, int]:
    return residual_sizes(dataset.shape, config.widths, config.blocks[-1], config.network == "conv")


def parameter_count(config: Config, dataset: Dataset) -> int:
    if config.network != "mlp":
        return _residual_sizes(config, dataset)[0]
    inputs = math.prod(dataset.shape) * (config.tasks if config.input_layers == "per-task" else 1)
    own_outputs = config.heads == "per-task" or config.setting == "class"
    outputs = dataset.classes * (config.tasks if own_outputs and config.scenario != "split" else 1)
    return config.width * (inputs + (config.depth - 1) * config.width + outputs + config.depth)


def peak_bytes(config: Config, dataset: Dataset) -> int:
    """An estimate of a run's peak memory, from the float32 arrays that it holds at once."""
    weights = parameter_count(config, dataset)
    naive = config.strategy == "naive"
    active = config.alpha if naive and not config.joint else 1.0
    # Arrays the size of the trained weights: gradients, optimiser state and temporaries.
    extras = 7 if config.optimizer == "adam" else 4 if config.momentum else 2
    extras += (config.alpha < 1) + (config.weight_decay > 0) + (0 if naive else 8)  # as SI has
    examples = config.train_size or len(dataset.x_train)
    batch = min(config.batch_size, examples)
    activations = max(2 * CHUNK, (2 * config.depth + 2) * batch) * config.width
    if config.network != "mlp":
        activations = max(CHUNK // 4, batch) * _residual_sizes(config, dataset)[1]
    everything = examples * (1 if config.scenario == "split" else config.tasks)
    examples += everything * max(config.joint, 2 * (config.strategy == "joint"))
    examples += 2 * min(config.buffer_size or 0, everything) + len(dataset.x_test)
    data = 1.25 * examples * math.prod(dataset.shape)  # as floats, and as rotated bytes
    return int(4 * (weights + active * (extras * weights + activations) + data))


def check_memory(
    configs: Sequence[Config], dataset: Dataset, xp: ModuleType, jobs: int = 1
) -> None:
    """Refuse `configs` unless the largest `jobs` of them fit in memory together."""
    largest = sorted(configs, key=lambda config: -peak_bytes(config, dataset))[:jobs]
    needed = {xp: sum(peak_bytes(config, dataset) for config in largest)}
    if xp is not np:  # weights are drawn on the host
        needed[np] = sum(4 * parameter_count(config, dataset) for config in largest)
    for module, size in needed.items():
        available = available_memory(module)
        if size > available:
            what = f"width {largest[0].width:,} at depth {largest[0].depth}"
            what += f", with {len(largest)} jobs at once," if len(largest) > 1 else ""
            raise InputError(
                f"{what} needs about {size / GB:,.1f} GB of {'' if module is np else 'GPU '}"
                f"memory, but {available / GB:,.1f} GB is available; lower the width, depth, "
                "training size or number of jobs"
            )
