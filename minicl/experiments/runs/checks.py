"""Refusing a configuration that makes no sense, with the reason, before anything is trained."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from minicl.errors import InputError, require, require_count
from minicl.growth.grower import check_depths
from minicl.nn import RowMasks
from minicl.nn.resnets import check_blocks
from minicl.strategies.catalog import strategy_names

if TYPE_CHECKING:
    from minicl.experiments.runs.config import Config


def check_combinations(config: Config) -> None:
    """Refuse settings that do not go together, or that would have no effect."""

    def refuse(names: Iterable[str], reason: str) -> None:
        """Unless those settings are at their defaults."""
        for name in names:
            if getattr(config, name) != getattr(type(config), name):
                raise InputError(f"{config.describe([name])} {reason}")

    RowMasks(config.alpha).nominal_rows(config.width)
    check_depths(config.blocks)
    if config.optimizer != "sgd":
        refuse(["momentum"], "is for SGD; Adam has its own, and a plug-in takes it by --option")
    if config.setting == "class":
        require(
            "packnet" not in strategy_names(config.strategy),
            "PackNet needs to be told each example's task, which the class setting forbids; use "
            "the task setting",
        )
        reason = "needs to be told each example's task, which the class setting forbids"
        refuse(["heads", "input_layers", "alpha"], f"{reason}; use the task setting")
    if config.alpha < 1:
        refuse(["keep_optimizer"], "would let old momentum move the rows that a mask freezes")

    require(0 <= config.dropout < 1, f"dropout must be from 0 to below 1, not {config.dropout}")
    if config.scenario != "stream":
        refuse(["stream_of", "blur"], "is for the stream scenario")
    elif config.epochs != 1:
        refuse(["epochs"], "will not do for a stream, which is seen only once")
    if config.source != "rotated":
        refuse(["angles"], "is for the rotated scenario")
    if config.source != "split":
        refuse(["class_order"], "is for the split scenario")
    if config.angles:
        require(all(map(math.isfinite, config.angles)), "the angles must be finite numbers")
        require_count("the number of angles", len(config.angles), most=1000)
        if config.tasks != len(config.angles):
            refuse(["tasks"], f"does not fit {len(config.angles)} angles; leave it out")

    if config.network != "mlp":
        refuse(["parameterisation"], "is for mlp only")
    if config.network not in ("dense", "conv"):
        chosen = [name for name, usual in config.usual().items() if getattr(config, name) != usual]
        require(not chosen, f"{config.describe(chosen)} needs a residual network: dense or conv")
        refuse(["blocks", "grow"], "needs a residual network: choose dense or conv")
        if config.network != "mlp":
            refuse(["alpha", "activation", "bias", "movement"], "is for mlp only")
    else:
        refuse(["depth"], "is for mlp: a residual network's depth is given in blocks")
        refuse(["activation", "bias", "movement", "dropout"], "is for mlp only")
    if config.input_layers == "per-task":
        refuse(["movement"], "is measured on a shared input layer")
    if config.network == "conv":
        refuse(["input_layers", "alpha"], "is for mlp and dense networks")
        check_blocks(config.blocks[0], len(config.widths))
    if len(config.blocks) == 1:
        refuse(["grow"], "needs several numbers of blocks to grow through, such as 2 4 8")
    if config.grow != "trigger":
        refuse(["tolerance", "window", "reserve"], "is for growing by the trigger")
