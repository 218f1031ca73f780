"""Everything that decides the result of one growth run."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from minicl.continual import CropAndFlip, EpochSample, Hook, Task, mixed_rotations
from minicl.data import Dataset
from minicl.errors import require, require_count, require_positive
from minicl.experiments.engine.declaring import DATA, MOST, NETWORK, OUTPUT, TRAINING, declare
from minicl.experiments.engine.grid import combinations
from minicl.experiments.residual import THEORY, ResidualSettings
from minicl.experiments.runs.memory import (
    largest_batch,
    probe_copies,
    residual_activations,
    residual_weights,
)
from minicl.growth import AtEpochs, Grower, LipschitzTrigger, RateSchedule, TrialGrowth, Trigger
from minicl.growth.grower import check_depths
from minicl.growth.growing import METHODS
from minicl.growth.schedules import KINDS
from minicl.growth.triggers import check_epochs
from minicl.nn import SGD, Model, residual_mlp, resnet
from minicl.nn.resnets import CIFAR_WIDTHS, check_blocks, depth_for_blocks
from minicl.output import as_typed

SCHEDULES = ("shallow", "deep", "fixed", "adaptive")
GROWTH = "growth"
USUAL_TIME = 3.0


@dataclass(frozen=True, kw_only=True)
class GrowthConfig(ResidualSettings):
    """The settings of a run on one task, in which a network may grow: see `minicl grow`."""

    FREE = ("schedule",)
    BASELINE = ("schedule=deep",)
    STEM = "growth-{schedule}"
    FORMER: ClassVar[dict[str, Any]] = THEORY | {"standardise": False}

    mix_rotations: bool = declare(False, DATA, "turn the images by 0 to 90 degrees: a harder task")
    crop: int = declare(0, DATA, "move each image by up to N pixels, anew in each epoch")
    flip: bool = declare(False, DATA, "mirror half of the images, anew in each epoch")
    standardise: bool | None = declare(None, DATA, "to mean 0 and SD 1 (default: only if conv)")

    network: str = declare("dense", NETWORK, "the kind of block", choices=("dense", "conv"))
    widths: tuple[int, ...] = declare((), NETWORK, "of each stage (default: 24; conv: 16 32 64)")
    blocks: tuple[int, ...] = declare((2, 4, 8), NETWORK, "in a stage, at each depth")
    time: float = declare(USUAL_TIME, NETWORK, "T: without --unit-step, h is T / blocks")
    batch_norm: bool | None = declare(None, NETWORK, "default: only if conv")

    schedule: str = declare(
        "adaptive", GROWTH, "when to grow", choices=SCHEDULES, flags=("--schedules", "--schedule")
    )
    method: str = declare("clone", GROWTH, "where the new blocks come from", choices=METHODS)
    grow_at: tuple[int, ...] = declare((), GROWTH, "fixed: the epochs (default: evenly spaced)")
    tolerance: float = declare(1.4, GROWTH, "adaptive: the rise in the Lipschitz constant")
    window: int | None = declare(None, GROWTH, "its epochs to smooth over (default: 10 in 164)")
    reserve: int | None = declare(None, GROWTH, "epochs at the last depth (default: 30 in 164)")

    lr: float = declare(0.05, TRAINING, "SGD's learning rate")
    lr_schedule: str = declare("adaptive-cosine", TRAINING, "how it changes", choices=KINDS)
    lr_floor: float = declare(0.001, TRAINING, "where a cosine ends")
    milestones: tuple[int, ...] = declare((), TRAINING, "where a step falls or a cosine restarts")
    momentum: float = declare(0.9, TRAINING, "for SGD")
    weight_decay: float = declare(1e-4, TRAINING, "L2 penalty")
    epochs: int = declare(30, TRAINING, "at all depths together", most=MOST["epochs"])
    batch_size: int = declare(128, TRAINING, "examples per step", most=MOST["units"])
    epoch_size: int | None = declare(None, DATA, "each epoch is a new sample of N examples")

    curve_size: int | None = declare(None, OUTPUT, "before the last epoch, test on only N examples")
    trial_growth: bool = declare(False, OUTPUT, "after each epoch, log the error of a grown copy")

    def __post_init__(self) -> None:
        super().__post_init__()
        conv = self.network == "conv"
        if not self.widths:
            self._derive("widths", CIFAR_WIDTHS if conv else (24,))
        if self.batch_norm is None:
            self._derive("batch_norm", conv)

        require(conv or len(self.widths) == 1, "a dense network has one stage, and so one width")
        for width in self.widths:
            require_count("width", width, most=MOST["units"])
        require_positive("the time T", self.time)
        require(
            not self.unit_step or self.time == USUAL_TIME,
            "with a unit step h is 1, whatever the time T; give only one of them",
        )
        if self.epoch_size is not None:
            EpochSample(self.epoch_size)
        if self.curve_size is not None:
            require_count("the curve size", self.curve_size)
        check_depths(self.blocks)
        check_blocks(self.blocks[0], len(self.widths))
        self.make_trigger().check(len(self.depths) - 1, 1, self.epochs)
        check_epochs("milestones", self.milestones, self.epochs)
        # These check their own settings when they are made.
        self.make_optimizer()
        self.make_schedule()
        self.make_lipschitz_trigger()  # under any schedule, since the plots show its ratio

    def usual(self) -> dict[str, Any]:
        usual = super().usual() | {"standardise": self.network == "conv"}
        return usual if self.time == USUAL_TIME else usual | {"unit_step": False}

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
        return self.grower(self.depths, self.make_trigger(), self.method)

    def make_schedule(self) -> RateSchedule:
        return RateSchedule(self.lr_schedule, self.lr, self.milestones, self.lr_floor)

    def make_optimizer(self) -> SGD:
        return SGD(self.lr, self.momentum, self.weight_decay)

    def make_task(self, dataset: Dataset) -> Task:
        dataset = dataset.validation(self.validation).subset(self.train_size, self.test_size)
        dataset = dataset.standardised() if self.standardise else dataset
        return mixed_rotations(dataset) if self.mix_rotations else Task(dataset.name, dataset)

    def make_augmentation(self, task: Task) -> list[Hook]:
        hooks: list[Hook] = [EpochSample(self.epoch_size)] if self.epoch_size else []
        if self.crop or self.flip:
            hooks.append(CropAndFlip(task.dataset.shape, self.crop, self.flip))
        return hooks

    def make_trials(self) -> list[Hook]:
        return [TrialGrowth(self.method, str(self.scaling))] if self.trial_growth else []

    def make_model(self, task: Task) -> Model:
        blocks = self.depths[0]
        common: dict[str, Any] = {"classes": task.classes, "seed": self.seed}
        common |= {"T": None if self.unit_step else self.time, "batch_norm": self.batch_norm}
        if self.network == "dense":
            return residual_mlp(task.inputs, self.widths[0], blocks, **common)
        depth = depth_for_blocks(blocks, len(self.widths))
        return resnet(task.dataset.shape, depth, widths=self.widths, init=str(self.init), **common)

    def parameter_count(self, dataset: Dataset) -> int:
        inputs, conv = math.prod(dataset.shape), self.network == "conv"
        return residual_weights(inputs, self.widths, self.depths[-1], conv)

    def peak_bytes(self, dataset: Dataset) -> int:
        """An estimate, from the float32 arrays that the final depth holds at once."""
        examples, inputs = self.train_size or len(dataset.x_train), math.prod(dataset.shape)
        conv, blocks = self.network == "conv", self.depths[-1]
        batch = largest_batch(self.batch_size, examples, self.probes)
        activations = residual_activations(dataset.shape, self.widths, blocks, conv, batch)
        copies = 2.25 if self.crop or self.flip else 1.25  # floats, bytes, and any augmented floats
        data = (copies * examples + len(dataset.x_test)) * inputs
        weights = (5 + probe_copies(self.probes)) * self.parameter_count(dataset)
        return int(4 * (weights + activations + data))

    def compared(self, schedules: Sequence[str], seeds: Sequence[int]) -> list[GrowthConfig]:
        """This configuration under each schedule and seed, each once."""
        return [
            self.replace(**each) for each in combinations({"seed": seeds, "schedule": schedules})
        ]

    def shown(self) -> dict[str, Any]:
        """The settings as they would be typed."""
        return {name: as_typed(value) for name, value in self.as_dict().items()}

    @classmethod
    def differing(cls, configs: Sequence[Any]) -> list[str]:
        """Return the schedule, and any other setting but the seed that varies among `configs`."""
        return list(dict.fromkeys(["schedule", *super().differing(configs)]))

    def place(self) -> tuple[Any, ...]:
        return SCHEDULES.index(self.schedule), *super().place()

    def describe(self, names: Iterable[str]) -> str:
        """Return text such as "fixed, grow_at 10 20". A setting that is not set is left out."""
        return super().describe(names).removeprefix("schedule ")

    def __str__(self) -> str:
        return super().describe(["schedule", "grow_at", "seed"])
