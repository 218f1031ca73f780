"""Everything that decides the result of one run. The defaults are the width paper's protocol."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from minicl.continual import TEST_ON, Hook, LearningCurves, OnlineAccuracy, Task, stream
from minicl.continual.scenarios import SETTINGS
from minicl.continual.streams import BLUR
from minicl.data import Dataset
from minicl.errors import require
from minicl.experiments.engine.declaring import DATA, MOST, NETWORK, OUTPUT, TRAINING, declare
from minicl.experiments.engine.grid import combinations
from minicl.experiments.residual import RESIDUAL, ResidualSettings
from minicl.experiments.runs import memory, own
from minicl.experiments.runs.checks import check_combinations
from minicl.experiments.runs.choices import (
    DIVIDING,
    NETWORKS,
    OPTIMIZERS,
    SCENARIOS,
    sized,
    usual_angles,
)
from minicl.growth import BetweenTasks, LipschitzTrigger, RateDecay, Trigger
from minicl.nn import Model, Optimizer
from minicl.nn.activations import ACTIVATIONS
from minicl.nn.parameterisation import POWERS, rates_for
from minicl.options import Piece, arguments_of
from minicl.plugins import is_plugin, layer_maker
from minicl.strategies import Naive
from minicl.strategies.catalog import check_combination, strategy_names, strategy_piece

STRATEGY_SETTINGS = ("strategy", "strength", "buffer_size", "options")
SHARING = ("shared", "per-task")
STRATEGY = "strategies"


@dataclass(frozen=True, kw_only=True)
class Config(ResidualSettings):
    """The settings of a run on a sequence of tasks. They are the options of `minicl run`."""

    FREE = ("depth", "alpha", "width")
    OPTIONS = ("strength", "buffer_size")
    BASELINE = ("strategy=naive", "hooks=none")
    STEM = "width{width}"

    scenario: str = declare(
        "rotated",
        DATA,
        "how tasks are made",
        choices=ChainMap({"stream": None}, SCENARIOS),
        plugin="FUNCTION",
    )
    stream_of: str = declare("split", DATA, "the tasks that a stream joins", choices=SCENARIOS)
    blur: float = declare(BLUR, DATA, "how long they overlap in a stream, as a share of a task")
    setting: str = declare("domain", DATA, "what the network must tell apart", choices=SETTINGS)
    tasks: int = declare(5, DATA, "the number of tasks", most=1000)
    angles: tuple[float, ...] = declare(
        (), DATA, "a rotated task for each (default: 0 22.5 45 ...)"
    )
    class_order: tuple[str, ...] = declare((), DATA, "split the classes in this order, or: random")
    pad: int = declare(0, DATA, "pixels of zeros around each image")
    standardise: bool = declare(False, DATA, "give the inputs mean 0 and SD 1")

    network: str = declare("mlp", NETWORK, "plain or residual", choices=NETWORKS, plugin="FUNCTION")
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
    dropout: float = declare(0.0, NETWORK, "the probability of dropping a hidden unit")
    parameterisation: str = declare(
        "standard",
        NETWORK,
        "how rates and initial weights scale with the width",
        choices=POWERS,
        flags=("--parameterisation", "--parameterization"),
    )

    blocks: tuple[int, ...] = declare((2,), RESIDUAL, "in a stage; give several, and it grows")
    grow: str = declare(
        "between-tasks", RESIDUAL, "when to grow", choices=("between-tasks", "trigger")
    )
    tolerance: float = declare(1.4, RESIDUAL, "the trigger's rise in the Lipschitz constant")
    window: int | None = declare(None, RESIDUAL, "its epochs to smooth over (default: 10 in 164)")
    reserve: int | None = declare(None, RESIDUAL, "epochs at the last depth (default: 30 in 164)")

    optimizer: str = declare("sgd", TRAINING, "the update rule", choices=OPTIMIZERS, plugin="CLASS")
    lr: float | None = declare(None, TRAINING, "learning rate (default: 0.01; 0.001 for Adam)")
    lr_decay: float = declare(1.0, TRAINING, "multiplies the rate at each new task")
    momentum: float = declare(0.0, TRAINING, "for SGD")
    weight_decay: float = declare(0.0, TRAINING, "L2 penalty")
    epochs: int = declare(5, TRAINING, "per task", most=MOST["epochs"])
    batch_size: int = declare(32, TRAINING, "examples per step", most=MOST["units"])
    keep_optimizer: bool = declare(False, TRAINING, "keep its state from task to task")

    strategy: str = declare(
        "naive", STRATEGY, "NAME, NAME+NAME or FILE.py:CLASS", flags=("--strategy", "--strategies")
    )
    strength: float | None = declare(None, STRATEGY, "weight of the penalty or distillation")
    buffer_size: int | None = declare(None, STRATEGY, "old examples to keep")

    test_on: str = declare("all", OUTPUT, "the tasks to test after each one", choices=TEST_ON)
    eval_every: int | None = declare(None, OUTPUT, "also test every N steps, for learning curves")
    online: bool = declare(False, OUTPUT, "also test on each batch before it is learned, for OA")
    movement: bool = False  # also record how far each task moves the weights
    joint: bool = declare(False, OUTPUT, "also train on all tasks at once, for JA", compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(isinstance(self.strategy, str), "a sweep names a strategy as NAME or FILE.py:CLASS")
        self._set("strategy", "+".join(strategy_names(self.strategy)))
        self._set("angles", tuple(map(float, self.angles)))
        order = tuple(map(str, self.class_order))
        self._set("class_order", ("random",) if "".join(order).lower() == "random" else order)
        check_combinations(self)
        if self.angles:
            self._derive("tasks", len(self.angles))
            if self.angles == usual_angles(self.tasks):  # one run, however it is given
                self._derive("angles", ())
        if self.setting == "task" or "packnet" in strategy_names(self.strategy):
            self._derive("heads", "per-task")
        if self.scenario == "stream":
            for name, value in {"epochs": 1, "keep_optimizer": True, "online": True}.items():
                self._derive(name, value)
        if self.optimizer in OPTIMIZERS:
            if self.lr is None:
                self._derive("lr", arguments_of(OPTIMIZERS[self.optimizer])["lr"])
            self.make_optimizer()  # it checks its own settings, as do the hooks below
        self._make_grower()
        RateDecay(self.lr_decay)

    @property
    def source(self) -> str:
        """The scenario that makes its tasks. Of a stream, those are the tasks that it joins."""
        return self.stream_of if self.scenario == "stream" else self.scenario

    @property
    def needs_task(self) -> bool:
        """Whether its model has to be told each example's task."""
        return self.alpha < 1 or "per-task" in (self.heads, self.input_layers)

    @property
    def widths(self) -> list[int]:
        """Of a residual network's stages."""
        return [self.width * k for k in ((1, 2, 4) if self.network == "conv" else (1,))]

    @property
    def piece_names(self) -> list[str]:
        others = [self.scenario, self.optimizer, *self.network_plugins]
        return [*strategy_names(self.strategy), *self.hooks, *filter(is_plugin, others)]

    @property
    def network_plugins(self) -> list[str]:
        return [name for name in (self.network, self.activation) if is_plugin(name)]

    def piece(self, name: str) -> Piece:
        for role, load in own.ROLES.items():
            if name == getattr(self, role):
                return load(name)
        return super().piece(name) if name in self.hooks else strategy_piece(name)

    def filled(self) -> dict[str, Any]:
        return super().filled() | ({"lr": self.make_optimizer().lr} if self.lr is None else {})

    def make_tasks(self, dataset: Dataset) -> list[Task]:
        """Make the run's tasks from `dataset`."""
        dataset = dataset.padded(self.pad).validation(self.validation)
        dataset = dataset.standardised() if self.standardise else dataset
        if is_plugin(self.scenario):
            return sized(self, own.make_tasks(self, dataset))
        if self.source in DIVIDING:
            tasks = sized(self, SCENARIOS[self.source](self, dataset))
        else:
            tasks = SCENARIOS[self.source](self, dataset.subset(self.train_size, self.test_size))
        return stream(tasks, self.blur, self.seed) if self.scenario == "stream" else tasks

    def make_model(
        self,
        tasks: Sequence[Task],
        blocks: int | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> Model:
        """Make the untrained model. A residual one has the first of its depths, or else `blocks`.

        `options` takes the place of `shares()`, so that no other plug-in has to be loaded.
        """
        options = options or (self.shares() if self.network_plugins else {})
        inputs, classes = [task.inputs for task in tasks], [task.classes for task in tasks]
        sizes: dict[str, Any] = {"shape": tasks[0].dataset.shape, "activation": self.activation}
        sizes["inputs"] = inputs if self.input_layers == "per-task" else inputs[0]
        sizes["classes"] = classes if self.heads == "per-task" else max(classes)
        if is_plugin(self.network):
            return own.make_model(self, options[self.network], sizes)
        if is_plugin(self.activation):
            sizes["activation"] = layer_maker(self.activation, **options[self.activation])
        return NETWORKS[self.network](self, blocks=blocks or self.blocks[0], **sizes)

    def make_optimizer(self) -> Optimizer:
        """Make the run's optimiser."""
        if is_plugin(self.optimizer):
            rule = own.make_optimizer(self)
        else:
            momentum = {"momentum": self.momentum} if self.momentum else {}
            rule = OPTIMIZERS[self.optimizer](self.lr, weight_decay=self.weight_decay, **momentum)
        return rates_for(rule, self.parameterisation, self.width, self.depth)

    def make_hooks(self, tasks: Sequence[Task]) -> list[Hook]:
        """Make the run's strategies and other hooks."""
        shares = self.shares()
        hooks: list[Hook] = [OnlineAccuracy()] if self.online else []
        hooks += self._make_grower() + ([] if self.lr_decay == 1 else [RateDecay(self.lr_decay)])
        hooks += [self.piece(name)(shares[name]) for name in strategy_names(self.strategy)]
        hooks += self.make_own_hooks(tasks)
        check_combination([hook for hook in hooks if type(hook) is not Naive or not self.hooks])
        hooks += self.make_probes()
        return hooks + ([] if self.eval_every is None else [LearningCurves(tasks, self.eval_every)])

    def _make_grower(self) -> list[Hook]:
        if len(self.blocks) == 1:
            return []
        trigger: Trigger = BetweenTasks()
        if self.grow == "trigger":
            total = self.tasks * self.epochs
            trigger = LipschitzTrigger.scaled(total, self.tolerance, self.window, self.reserve)
        trigger.check(len(self.blocks) - 1, self.tasks, self.epochs)
        return [self.grower(self.blocks, trigger)]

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
