"""Everything that decides the result of one run. The defaults are the width paper's protocol."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from minicl.continual import Hook, LearningCurves, Task, permuted, rotated, split, with_new_classes
from minicl.data import Dataset
from minicl.errors import require, require_count
from minicl.experiments.checks import check_combinations, check_values
from minicl.experiments.output import as_typed
from minicl.growth import BetweenTasks, Grower, LipschitzTrigger, Trigger
from minicl.nn import SGD, Adam, Model, Optimizer, mlp, residual_mlp, resnet
from minicl.nn.resnets import depth_for_blocks
from minicl.plugins import is_plugin, layer_maker
from minicl.strategies.catalog import make_strategies, parse_options, strategy_names

DEFAULT_RATES = {"sgd": 0.01, "adam": 0.001}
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
    validation: float = 0.0  # if above 0, test on this share of the training set instead
    pad: int = 0  # pixels around each image
    standardise: bool = False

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
    keep_optimizer: bool = False  # its state, from task to task
    seed: int = 0

    strategy: str = "naive"  # or such as "ewc+replay"
    strength: float | None = None  # None for the strategy's default
    buffer_size: int | None = None
    options: tuple[str, ...] = ()  # any others, such as "si.damping=0.001"

    eval_every: int | None = None  # steps between tests, for learning curves
    movement: bool = False  # also record how far each task moves the weights
    joint: bool = field(default=False, compare=False)  # measuring JA too changes no other result

    def __post_init__(self) -> None:
        self._set("blocks", tuple(self.blocks))  # JSON and argparse give lists
        self._set("options", tuple(sorted(self.options)))
        self._set("strategy", "+".join(strategy_names(self.strategy)))
        if not is_plugin(self.activation):
            self._set("activation", self.activation.lower())
        check_values(self)
        check_combinations(self)
        self._set("lr", DEFAULT_RATES[self.optimizer] if self.lr is None else self.lr)
        self._set("heads", "per-task" if self.setting == "task" else self.heads)
        # These check their own settings when they are made.
        self.make_optimizer()
        self._make_grower()

    def _set(self, name: str, value: object) -> None:
        """A frozen dataclass refuses `self.name = value`, even while it is being made."""
        object.__setattr__(self, name, value)

    @property
    def plugins(self) -> list[str]:
        """The classes of your own that it names. They are loaded only to train."""
        names = [*strategy_names(self.strategy), self.activation]
        return [name for name in names if is_plugin(name)]

    @property
    def needs_task(self) -> bool:
        """Whether its model has to be told each example's task."""
        return self.alpha < 1 or "per-task" in (self.heads, self.input_layers)

    @property
    def widths(self) -> list[int]:
        """Of a residual network's stages."""
        return [self.width * k for k in ((1, 2, 4) if self.network == "conv" else (1,))]

    def make_tasks(self, dataset: Dataset) -> list[Task]:
        dataset = dataset.padded(self.pad).validation(self.validation)
        dataset = dataset.standardised() if self.standardise else dataset
        if self.scenario == "split":
            tasks = split(dataset, self.tasks, self.setting)
            if self.train_size is not None:
                fewest = min(len(task.dataset.x_train) for task in tasks)
                require_count("the training size of each split task", self.train_size, most=fewest)
            return [replace(task, dataset=task.dataset.subset(self.train_size)) for task in tasks]
        dataset = dataset.subset(self.train_size)
        if self.scenario == "permuted":
            tasks = permuted(dataset, self.tasks, self.seed)
        else:
            tasks = rotated(dataset, [DEGREES_PER_TASK * t for t in range(self.tasks)])
        return with_new_classes(tasks) if self.setting == "class" else tasks

    def make_model(self, tasks: Sequence[Task], blocks: int | None = None) -> Model:
        """Untrained; a residual network has the first of its depths, unless given `blocks`."""
        blocks = blocks or self.blocks[0]
        inputs, classes = [task.inputs for task in tasks], [task.classes for task in tasks]
        first = inputs if self.input_layers == "per-task" else inputs[0]
        last = classes if self.heads == "per-task" else max(classes)
        if self.network == "dense":
            return residual_mlp(first, self.width, blocks, last, self.seed)
        if self.network == "conv":
            depth = depth_for_blocks(blocks, len(self.widths))
            return resnet(tasks[0].dataset.shape, depth, last, self.seed, widths=self.widths)
        activation = layer_maker(self.activation) if is_plugin(self.activation) else self.activation
        return mlp(
            first,
            self.width,
            self.depth,
            last,
            self.seed,
            activation=activation,
            bias=self.bias,
            alpha=self.alpha,
            exact_masks=self.exact_masks,
        )

    def make_optimizer(self) -> Optimizer:
        assert self.lr is not None
        if self.optimizer == "adam":
            return Adam(self.lr, weight_decay=self.weight_decay)
        return SGD(self.lr, self.momentum, self.weight_decay)

    def make_hooks(self, tasks: Sequence[Task]) -> list[Hook]:
        options = parse_options(self.options)
        for name, value in {"strength": self.strength, "buffer_size": self.buffer_size}.items():
            if value is not None:
                require(name not in options, f"the option {name} is given twice")
                options[name] = value
        curves = [] if self.eval_every is None else [LearningCurves(tasks, self.eval_every)]
        return [*self._make_grower(), *make_strategies(self.strategy, options), *curves]

    def _make_grower(self) -> list[Hook]:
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
        limit_runs(math.prod(len(values) or 1 for values in (widths, depths, alphas, seeds)))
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
        """Such as "depth 2, alpha 0.1". A setting that is not set is left out."""
        values = {name: as_typed(getattr(self, name)) for name in names}
        return ", ".join(
            f"{name} {value}" for name, value in values.items() if value not in ("", None)
        )

    def __str__(self) -> str:
        strategy = () if self.strategy == "naive" else ("strategy", "strength")
        return self.describe([*strategy, *GRID])


def limit_runs(count: int) -> None:
    require(count <= MOST_RUNS, f"that is {count:,} runs; the limit for one sweep is {MOST_RUNS:,}")


def differing(configs: Sequence[Config]) -> list[str]:
    """The names of the settings that vary among `configs`, other than the seed."""
    names = [*configs[0].protocol(), "depth", "alpha", "width"]
    if all((config.heads == "per-task") == (config.setting == "task") for config in configs):
        names.remove("heads")  # the setting says it all
    return [name for name in names if len({getattr(config, name) for config in configs}) > 1]
