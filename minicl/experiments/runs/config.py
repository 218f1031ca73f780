"""Everything that decides the result of one run. The defaults are the width paper's protocol."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from minicl.continual import Hook, LearningCurves, Task, permuted, rotated, split, with_new_classes
from minicl.continual.scenarios import SETTINGS
from minicl.data import Dataset
from minicl.errors import require, require_count
from minicl.experiments.engine.grid import combinations
from minicl.experiments.engine.settings import DATA, MOST, NETWORK, TRAINING, Settings, declare
from minicl.experiments.runs import memory
from minicl.experiments.runs.checks import check_combinations
from minicl.growth import BetweenTasks, Grower, LipschitzTrigger, Trigger
from minicl.nn import SGD, Adam, Model, Optimizer, mlp, residual_mlp, resnet
from minicl.nn.activations import ACTIVATIONS
from minicl.nn.resnets import depth_for_blocks
from minicl.plugins import is_plugin, layer_maker
from minicl.strategies.catalog import make_strategies, parse_options, strategy_names

DEFAULT_RATES = {"sgd": 0.01, "adam": 0.001}
DEGREES_PER_TASK = 22.5
STRATEGY_SETTINGS = ("strategy", "strength", "buffer_size", "options")
SHARING = ("shared", "per-task")
RESIDUAL, STRATEGY, OUTPUT = "residual networks", "strategies", "output"


@dataclass(frozen=True, kw_only=True)
class Config(Settings):
    """The settings of a run on a sequence of tasks. They are the options of `minicl run`."""

    FREE = ("depth", "alpha", "width")
    STEM = "width{width}"

    scenario: str = declare(
        "rotated", DATA, "how tasks are made", choices=("rotated", "permuted", "split")
    )
    setting: str = declare("domain", DATA, "what the network must tell apart", choices=SETTINGS)
    tasks: int = declare(5, DATA, "how many; rotations go up in steps of 22.5 degrees", most=1000)
    pad: int = declare(0, DATA, "pixels of zeros around each image")
    standardise: bool = declare(False, DATA, "give the inputs mean 0 and SD 1")

    network: str = declare("mlp", NETWORK, "plain or residual", choices=("mlp", "dense", "conv"))
    width: int = declare(
        32,
        NETWORK,
        "hidden units, or channels",
        most=MOST["units"],
        flags=("--widths",),
        listed=(32, 128, 512),
    )
    depth: int = declare(1, NETWORK, "hidden layers", most=1000, flags=("--depths",))
    alpha: float = declare(1.0, NETWORK, "share of the rows that a task uses", flags=("--alphas",))
    exact_masks: bool = declare(False, NETWORK, "exactly alpha * width active rows")
    heads: str = declare("shared", NETWORK, "output layers", choices=SHARING)
    input_layers: str = declare("shared", NETWORK, "input layers", choices=SHARING)
    activation: str = declare("relu", NETWORK, "in an mlp", choices=ACTIVATIONS, plugin="CLASS")
    bias: bool = declare(True, NETWORK, "leave out all biases", flags=("--no-bias",))

    blocks: tuple[int, ...] = declare((2,), RESIDUAL, "in a stage; give several, and it grows")
    grow: str = declare("between-tasks", RESIDUAL, "when", choices=("between-tasks", "trigger"))
    tolerance: float = declare(1.4, RESIDUAL, "the trigger's rise in the Lipschitz constant")
    window: int | None = declare(None, RESIDUAL, "its epochs to smooth over (default: 10 in 164)")
    reserve: int | None = declare(None, RESIDUAL, "epochs at the last depth (default: 30 in 164)")

    optimizer: str = declare("sgd", TRAINING, "the update rule", choices=DEFAULT_RATES)
    lr: float | None = declare(None, TRAINING, "learning rate (default: 0.01; 0.001 for Adam)")
    momentum: float = declare(0.0, TRAINING, "for SGD")
    weight_decay: float = declare(0.0, TRAINING, "L2 penalty")
    epochs: int = declare(5, TRAINING, "per task", most=MOST["epochs"])
    batch_size: int = declare(32, TRAINING, "examples per step", most=MOST["units"])
    keep_optimizer: bool = declare(False, TRAINING, "keep its state from task to task")

    strategy: str = declare(
        "naive", STRATEGY, "NAME, NAME+NAME or FILE.py:CLASS", flags=("--strategy", "--strategies")
    )
    strength: float | None = declare(None, STRATEGY, "of the penalty or distillation")
    buffer_size: int | None = declare(None, STRATEGY, "old examples to keep")
    options: tuple[str, ...] = ()  # any others, such as "si.damping=0.001"

    eval_every: int | None = declare(None, OUTPUT, "also test every N steps, for learning curves")
    movement: bool = False  # also record how far each task moves the weights
    joint: bool = declare(False, OUTPUT, "also train on all tasks at once, for JA", compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("options", tuple(sorted(self.options)))
        self._set("strategy", "+".join(strategy_names(self.strategy)))
        check_combinations(self)
        if self.lr is None:
            self._derive("lr", DEFAULT_RATES[self.optimizer])
        if self.setting == "task":
            self._derive("heads", "per-task")
        # These check their own settings when they are made.
        self.make_optimizer()
        self._make_grower()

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
        lists = {"depth": depths, "alpha": [*map(float, alphas)], "width": widths, "seed": seeds}
        return [self.replace(**values) for values in combinations(lists)]

    def parameter_count(self, dataset: Dataset) -> int:
        return memory.parameter_count(self, dataset)

    def peak_bytes(self, dataset: Dataset) -> int:
        return memory.peak_bytes(self, dataset)

    def wants_more_than(self, done: Config) -> bool:
        return self.joint and not done.joint

    @classmethod
    def differing(cls, configs: Sequence[Any]) -> list[str]:
        said = all((config.heads == "per-task") == (config.setting == "task") for config in configs)
        return [name for name in super().differing(configs) if name != "heads" or not said]

    def place(self) -> tuple[Any, ...]:
        *protocol, depth, _, width, seed = super().place()
        return *protocol, depth, -self.alpha, width, seed  # no masks come first

    def __str__(self) -> str:
        strategy = () if self.strategy == "naive" else ("strategy", "strength")
        return self.describe([*strategy, "width", "depth", "alpha", "seed"])
