"""Everything that decides the result of one run. The defaults are the width paper's protocol."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from minicl.continual import Hook, Task, permuted, rotated
from minicl.data import Dataset
from minicl.errors import require, require_choice, require_count
from minicl.experiments.output import as_typed
from minicl.growth import BetweenTasks, Grower, LipschitzTrigger, Trigger
from minicl.growth.grower import check_depths
from minicl.nn import SGD, Adam, Model, Optimizer, RowMasks, mlp, residual_mlp, resnet
from minicl.nn.activations import ACTIVATIONS
from minicl.nn.resnets import blocks_for_depth, depth_for_blocks

CHOICES = {
    "scenario": ("rotated", "permuted"),
    "setting": ("domain",),
    "network": ("mlp", "dense", "conv"),
    "grow": ("between-tasks", "trigger"),
    "heads": ("shared", "per-task"),
    "input_layers": ("shared", "per-task"),
    "activation": tuple(ACTIVATIONS),
    "optimizer": ("sgd", "adam"),
    "strategy": ("naive",),
}
DEFAULT_RATES = {"sgd": 0.01, "adam": 0.001}
LIMITS = {"tasks": 1000, "depth": 1000, "width": 2**24, "epochs": 10**6, "batch_size": 2**24}
GRID = ("width", "depth", "alpha", "seed")  # what a sweep varies
DEGREES_PER_TASK = 22.5
MOST_RUNS = 20_000


@dataclass(frozen=True, kw_only=True)
class Config:
    dataset: str = "mnist"
    scenario: str = "rotated"
    setting: str = "domain"
    tasks: int = 5
    train_size: int | None = None  # per task; None for all

    network: str = "mlp"  # or a residual network, of dense or convolutional blocks
    width: int = 32  # with convolutions, of the first of three stages; the others double it
    depth: int = 1
    alpha: float = 1.0
    exact_masks: bool = False
    heads: str = "shared"
    input_layers: str = "shared"
    activation: str = "relu"
    bias: bool = True

    blocks: tuple[int, ...] = (2,)  # in each residual stage; with several, the network grows
    grow: str = "between-tasks"
    tolerance: float = 1.4  # these three are the trigger's
    window: int | None = None
    reserve: int | None = None

    optimizer: str = "sgd"
    lr: float | None = None  # None for the optimiser's usual rate
    momentum: float = 0.0
    weight_decay: float = 0.0
    epochs: int = 5
    batch_size: int = 32
    strategy: str = "naive"
    seed: int = 0

    movement: bool = False  # also record how far each task moves the weights
    joint: bool = field(default=False, compare=False)  # measuring JA too changes no other result

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            require_choice(name, getattr(self, name), choices)
        for name, most in LIMITS.items():
            require_count(name, getattr(self, name), most=most)
        require_count("seed", self.seed, least=0)
        RowMasks(self.alpha).nominal_rows(self.width)
        require(
            self.optimizer == "sgd" or not self.momentum, "momentum is for SGD; Adam has its own"
        )
        if self.lr is None:
            object.__setattr__(self, "lr", DEFAULT_RATES[self.optimizer])
        object.__setattr__(self, "blocks", tuple(self.blocks))  # JSON and argparse give a list
        self._check_network()
        self.make_optimizer(), self.make_hooks()  # which check their own settings

    def _check_network(self) -> None:
        if self.network == "mlp":
            self._refuse(["blocks", "grow"], "needs a residual network: choose dense or conv")
        else:
            self._refuse(["alpha"], "is for mlp: a skip connection would carry on the masked units")
            self._refuse(["depth"], "is for mlp: a residual network's depth is given in blocks")
            self._refuse(["activation", "bias", "movement"], "is for mlp only")
        if self.network == "conv":
            self._refuse(["input_layers"], "is for mlp and dense networks")
            blocks_for_depth(depth_for_blocks(min(self.blocks, default=0), 3), 3)
        if len(self.blocks) == 1:
            self._refuse(["grow"], "needs several numbers of blocks to grow through, such as 2 4 8")
        if self.grow != "trigger":
            self._refuse(["tolerance", "window", "reserve"], "is for growing by the trigger")

    def _refuse(self, names: Iterable[str], reason: str) -> None:
        for name in names:
            require(
                getattr(self, name) == getattr(Config, name), f"{self.describe([name])} {reason}"
            )

    @property
    def widths(self) -> list[int]:
        """Of a residual network's stages."""
        return [self.width * k for k in ((1, 2, 4) if self.network == "conv" else (1,))]

    def make_tasks(self, dataset: Dataset) -> list[Task]:
        dataset = dataset.subset(self.train_size)
        if self.scenario == "permuted":
            return permuted(dataset, self.tasks, self.seed)
        return rotated(dataset, [DEGREES_PER_TASK * t for t in range(self.tasks)])

    def make_model(self, tasks: Sequence[Task], blocks: int | None = None) -> Model:
        """Untrained; a residual network has the first of its depths, unless given `blocks`."""
        blocks = blocks or self.blocks[0]
        inputs, classes = [task.inputs for task in tasks], [task.classes for task in tasks]
        first = inputs if self.input_layers == "per-task" else inputs[0]
        last = classes if self.heads == "per-task" else max(classes)
        if self.network == "dense":
            return residual_mlp(first, self.width, blocks, last, self.seed)
        if self.network == "conv":
            depth = depth_for_blocks(blocks, 3)
            return resnet(tasks[0].dataset.shape, depth, last, self.seed, widths=self.widths)
        return mlp(
            first,
            self.width,
            self.depth,
            last,
            self.seed,
            activation=self.activation,
            bias=self.bias,
            alpha=self.alpha,
            exact_masks=self.exact_masks,
        )

    def make_optimizer(self) -> Optimizer:
        assert self.lr is not None
        if self.optimizer == "adam":
            return Adam(self.lr, weight_decay=self.weight_decay)
        return SGD(self.lr, self.momentum, self.weight_decay)

    def make_hooks(self) -> list[Hook]:
        check_depths(self.blocks)
        if len(self.blocks) == 1:
            return []
        trigger: Trigger = BetweenTasks()
        if self.grow == "trigger":
            total = self.tasks * self.epochs
            trigger = LipschitzTrigger.scaled(total, self.tolerance, self.window, self.reserve)
        trigger.check(len(self.blocks) - 1, self.tasks, self.epochs)
        return [Grower(self.blocks, trigger)]

    def grid(
        self,
        widths: Sequence[int] = (),
        depths: Sequence[int] = (),
        alphas: Sequence[float] = (),
        seeds: Sequence[int] = (),
    ) -> list[Config]:
        """This configuration with every combination of the given values, each once."""
        count = math.prod(len(values) or 1 for values in (widths, depths, alphas, seeds))
        require(
            count <= MOST_RUNS, f"that is {count:,} runs; the limit for one sweep is {MOST_RUNS:,}"
        )
        combinations = itertools.product(
            depths or [self.depth],
            alphas or [self.alpha],
            widths or [self.width],
            seeds or [self.seed],
        )
        return [
            replace(self, depth=depth, alpha=float(alpha), width=width, seed=seed)
            for depth, alpha, width, seed in dict.fromkeys(combinations)
        ]

    def protocol(self) -> dict[str, Any]:
        """The settings that all runs of a sweep have in common."""
        return {k: v for k, v in asdict(self).items() if k not in (*GRID, "joint")}

    def describe(self, names: Iterable[str]) -> str:
        """Such as "depth 2, alpha 0.1"."""
        return ", ".join(f"{name} {as_typed(getattr(self, name))}" for name in names)

    def __str__(self) -> str:
        return self.describe(GRID)


def differing(configs: Sequence[Config]) -> list[str]:
    """The names of the settings that vary among `configs`, other than the seed."""
    names = [*configs[0].protocol(), "depth", "alpha", "width"]
    return [name for name in names if len({getattr(config, name) for config in configs}) > 1]
