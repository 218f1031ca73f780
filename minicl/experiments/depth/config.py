"""Everything that decides the result of one growth run."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from minicl.continual import CropAndFlip, Hook, Task, mixed_rotations
from minicl.data import Dataset
from minicl.errors import require, require_choice, require_count, require_positive
from minicl.experiments.checks import LIMITS
from minicl.experiments.memory import residual_activations, residual_weights
from minicl.experiments.output import as_typed
from minicl.growth import AtEpochs, Grower, LipschitzTrigger, RateSchedule, Trigger
from minicl.growth.grower import check_depths
from minicl.growth.growing import METHODS
from minicl.growth.schedules import KINDS
from minicl.growth.triggers import check_epochs
from minicl.nn import SGD, Model, residual_mlp, resnet
from minicl.nn.resnets import CIFAR_WIDTHS, check_blocks, depth_for_blocks

SCHEDULES = ("shallow", "deep", "fixed", "adaptive")
CHOICES = {
    "network": ("dense", "conv"),
    "schedule": SCHEDULES,
    "method": METHODS,
    "lr_schedule": KINDS,
}


@dataclass(frozen=True, kw_only=True)
class GrowthConfig:
    dataset: str = "mnist"
    mix_rotations: bool = False
    train_size: int | None = None
    validation: float = 0.0  # if above 0, test on this share of the training set instead
    crop: int = 0  # pixels of padding
    flip: bool = False

    network: str = "dense"
    widths: tuple[int, ...] = ()  # of each stage; by default 24 if dense, or else CIFAR's three
    blocks: tuple[int, ...] = (2, 4, 8)  # in a stage, at each depth
    time: float = 3.0  # T
    batch_norm: bool | None = None  # by default, only with convolutions

    schedule: str = "adaptive"
    method: str = "clone"
    grow_at: tuple[int, ...] = ()  # if fixed; by default evenly spaced
    tolerance: float = 1.4  # if adaptive, as are the next two
    window: int | None = None  # by default the paper's share of the epochs
    reserve: int | None = None

    lr: float = 0.05
    lr_schedule: str = "adaptive-cosine"
    lr_floor: float = 0.001
    milestones: tuple[int, ...] = ()
    momentum: float = 0.9
    weight_decay: float = 1e-4
    epochs: int = 30
    batch_size: int = 128
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            require_choice(name, getattr(self, name), choices)
        conv = self.network == "conv"
        self._set("widths", self.widths or (CIFAR_WIDTHS if conv else (24,)))
        self._set("batch_norm", conv if self.batch_norm is None else self.batch_norm)
        for name in ("widths", "blocks", "grow_at", "milestones"):  # JSON and argparse give lists
            self._set(name, tuple(getattr(self, name)))

        require(conv or len(self.widths) == 1, "a dense network has one stage, and so one width")
        for width in self.widths:
            require_count("width", width, most=LIMITS["width"])
        for name in ("epochs", "batch_size"):
            require_count(name, getattr(self, name), most=LIMITS[name])
        require_count("seed", self.seed, least=0)
        require_positive("the time T", self.time)
        check_depths(self.blocks)
        check_blocks(self.blocks[0], len(self.widths))
        self.make_trigger().check(len(self.depths) - 1, 1, self.epochs)
        check_epochs("milestones", self.milestones, self.epochs)
        # These check their own settings when they are made.
        self.make_optimizer()
        self.make_schedule()
        self.make_lipschitz_trigger()  # under any schedule, since the plots show its ratio

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    @property
    def depths(self) -> tuple[int, ...]:
        """The blocks a stage that this run goes through."""
        if self.schedule == "shallow":
            return self.blocks[:1]
        return self.blocks[-1:] if self.schedule == "deep" else self.blocks

    def make_lipschitz_trigger(self) -> LipschitzTrigger:
        return LipschitzTrigger.scaled(self.epochs, self.tolerance, self.window, self.reserve)

    def make_trigger(self) -> Trigger:
        if self.schedule == "adaptive":
            return self.make_lipschitz_trigger()
        count = len(self.depths)
        evenly = [self.epochs * i // count for i in range(1, count)]
        return AtEpochs(self.grow_at if self.grow_at and self.schedule == "fixed" else evenly)

    def make_grower(self) -> Grower:
        return Grower(self.depths, self.make_trigger(), self.method)

    def make_schedule(self) -> RateSchedule:
        return RateSchedule(self.lr_schedule, self.lr, self.milestones, self.lr_floor)

    def make_optimizer(self) -> SGD:
        return SGD(self.lr, self.momentum, self.weight_decay)

    def make_task(self, dataset: Dataset) -> Task:
        dataset = dataset.validation(self.validation).subset(self.train_size)
        return mixed_rotations(dataset) if self.mix_rotations else Task(dataset.name, dataset)

    def make_augmentation(self, task: Task) -> list[Hook]:
        wanted = self.crop or self.flip
        return [CropAndFlip(task.dataset.shape, self.crop, self.flip)] if wanted else []

    def make_model(self, task: Task) -> Model:
        blocks = self.depths[0]
        common: dict[str, Any] = {"classes": task.classes, "seed": self.seed}
        common |= {"T": self.time, "batch_norm": self.batch_norm}
        if self.network == "dense":
            return residual_mlp(task.inputs, self.widths[0], blocks, **common)
        depth = depth_for_blocks(blocks, len(self.widths))
        return resnet(task.dataset.shape, depth, widths=self.widths, **common)

    def peak_bytes(self, dataset: Dataset) -> int:
        """An estimate, from the float32 arrays that the final depth holds at once."""
        examples, inputs = self.train_size or len(dataset.x_train), math.prod(dataset.shape)
        conv, blocks = self.network == "conv", self.depths[-1]
        weights = residual_weights(inputs, self.widths, blocks, conv)
        batch = min(self.batch_size, examples)
        activations = residual_activations(dataset.shape, self.widths, blocks, conv, batch)
        copies = 2.25 if self.crop or self.flip else 1.25  # floats, bytes, and any augmented floats
        data = (copies * examples + len(dataset.x_test)) * inputs
        return int(4 * (5 * weights + activations + data))

    def compared(self, schedules: Sequence[str], seeds: Sequence[int]) -> list[GrowthConfig]:
        """This configuration under each schedule and seed, each once."""
        configs = (replace(self, schedule=name, seed=seed) for seed in seeds for name in schedules)
        return list(dict.fromkeys(configs))

    def shown(self) -> dict[str, Any]:
        """The settings as they would be typed."""
        return {name: as_typed(value) for name, value in asdict(self).items()}

    def describe(self, names: Iterable[str]) -> str:
        """Such as "fixed, grow_at 10 20". A setting that is not set is left out."""
        values = {name: self.shown()[name] for name in names}
        return ", ".join(
            value if name == "schedule" else f"{name} {value}"
            for name, value in values.items()
            if value not in ("", None)
        )

    def __str__(self) -> str:
        return f"schedule {self.describe(['schedule', 'grow_at', 'seed'])}"


def differing(configs: Sequence[GrowthConfig]) -> list[str]:
    """The schedule, and any other setting but the seed that varies among `configs`."""
    names = [field.name for field in fields(GrowthConfig) if field.name not in ("schedule", "seed")]
    return ["schedule", *(name for name in names if len({getattr(c, name) for c in configs}) > 1)]
