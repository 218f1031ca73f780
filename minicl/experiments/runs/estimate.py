"""Roughly how long a sweep will take here, from a few seconds of trial steps."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from types import ModuleType

import numpy as np

from minicl.continual import reference_epoch
from minicl.data import Dataset
from minicl.experiments.engine.timing import trial_seconds
from minicl.experiments.runs.choices import DIVIDING
from minicl.experiments.runs.config import Config
from minicl.fast import fastest_epoch
from minicl.nn import mlp
from minicl.strategies.catalog import options_of, strategy_names


@cache
def _step_seconds(xp: ModuleType, optimizer: str, reference: bool, width: int, depth: int) -> float:
    network, rule = mlp(784, width, depth).to(xp), Config(optimizer=optimizer).make_optimizer()
    return trial_seconds(
        network, rule, 784, 32, 32, reference_epoch if reference else fastest_epoch
    )


def _training_seconds(
    config: Config, dataset: Dataset, xp: ModuleType, reference: bool, rows: float
) -> float:
    """A step costs a constant, plus so much for each weight of the first and middle layers."""
    wide, square = (1024, 512) if xp is np else (32768, 4096)

    def trial(width: int, depth: int) -> float:
        return _step_seconds(
            xp, "adam" if config.optimizer == "adam" else "sgd", reference, width, depth
        )

    first = max(trial(wide, 1) - trial(32, 1), 0) * rows / wide * math.prod(dataset.shape) / 784
    step = trial(32, config.depth) + first
    if config.depth > 1:
        middle = max(trial(square, 2) - trial(square, 1), 0) * (rows / square) ** 2
        step += (config.depth - 1) * middle
    each = len(dataset.x_train) / (config.tasks if config.source in DIVIDING else 1)
    steps = config.tasks * config.epochs * (config.train_size or each) / config.batch_size
    return step * steps * math.sqrt(config.batch_size / 32)  # larger batches are more efficient


def estimate_seconds(
    configs: Sequence[Config],
    datasets: Mapping[str, Dataset],
    xp: ModuleType,
    reference: bool = False,
) -> float:
    """For one job at a time."""
    total = 0.0
    for config in configs:
        dataset = datasets[config.dataset]
        slow = reference or config.strategy not in ("naive", "replay") or config.network != "mlp"
        once = _training_seconds(config, dataset, xp, slow, config.alpha * config.width)
        total += once * {"naive": 1, "joint": (config.tasks + 1) / 2}.get(config.strategy, 2)
        if "dgr" in strategy_names(config.strategy):  # its VAE is about four deep networks' work
            units = (options_of("dgr") | config.shares()["dgr"])["units"]
            vae = config.replace(depth=2, optimizer="adam", momentum=0.0)
            total += 4 * _training_seconds(vae, dataset, xp, True, units)
        if config.joint:  # with masks or per-task layers, that is a dense run on the reference path
            routed = config.needs_task
            total += _training_seconds(config, dataset, xp, reference or routed, config.width)
    return total
