"""The experiments of LipGrow's appendix, each at three sizes: quick, laptop and paper."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

from minicl.data import Dataset
from minicl.experiments.depth import findings
from minicl.experiments.depth.config import GrowthConfig
from minicl.experiments.depth.record import GrowthRun
from minicl.nn.resnets import TINY_IMAGENET_WIDTHS

# What differs among the presets of one size, which can therefore share a folder and their runs.
VARYING = ("blocks", "method", "grow_at", "tolerance", "lr", "lr_schedule", "milestones", "epochs")


@dataclass(frozen=True)
class Size:
    base: GrowthConfig
    milestones: tuple[int, ...]  # hand-tuned growth epochs
    spacing: int  # of the growth epochs that are tried
    last: int  # and the latest of them
    more_epochs: int  # after a growth, before the final risk is measured
    constant_lr: float

    @property
    def candidates(self) -> range:
        return range(self.spacing, self.last + 1, self.spacing)


_DENSE = GrowthConfig(mix_rotations=True, window=3, reserve=8)
_CONV = GrowthConfig(network="conv", crop=4, flip=True, lr=0.5, window=10, reserve=30, epochs=164)
QUICK = Size(
    replace(_DENSE, train_size=6000, epochs=12, window=1, reserve=3), (4, 8), 3, 9, 3, 0.02
)
LAPTOP = Size(_DENSE, (11, 20), 4, 24, 9, 0.02)
CIFAR = Size(replace(_CONV, dataset="cifar10", blocks=(3, 6, 12)), (60, 110), 10, 150, 50, 0.1)
TINY_IMAGENET = Size(
    replace(_CONV, widths=TINY_IMAGENET_WIDTHS, epochs=90, reserve=20), (30, 60), 10, 80, 50, 0.1
)


def size_for(paper_size: bool, quick: bool, dataset: Dataset) -> Size:
    if paper_size:
        return TINY_IMAGENET if dataset.name == "tiny-imagenet" else CIFAR
    size = QUICK if quick else LAPTOP
    examples = size.base.train_size and min(size.base.train_size, len(dataset.x_train))
    base = replace(size.base, train_size=examples, mix_rotations=len(dataset.shape) > 1)
    return replace(size, base=base)


def risk(size: Size) -> list[GrowthConfig]:
    """At a constant rate, grow once at each candidate epoch, beside a network that starts deep."""
    base = replace(size.base, schedule="deep", blocks=size.base.blocks[:2])
    base = replace(base, lr=size.constant_lr, lr_schedule="constant")
    early = [1, size.spacing // 2] if size.spacing > 3 else [1]  # while L is still small
    return [replace(base, epochs=size.last + size.more_epochs)] + [
        replace(base, schedule="fixed", grow_at=(epoch,), epochs=epoch + size.more_epochs)
        for epoch in [*early, *size.candidates]
    ]


def insertion(size: Size) -> list[GrowthConfig]:
    fixed = replace(size.base, schedule="fixed", grow_at=size.milestones)
    return [replace(fixed, method=method) for method in ("clone", "zero", "random")]


def cosines(size: Size) -> list[GrowthConfig]:
    """The deep network throughout. "Regular" cosine may or may not restart, so both are run."""
    deep = replace(size.base, schedule="deep")
    return [
        replace(deep, lr_schedule="cosine"),
        replace(deep, lr_schedule="cosine", milestones=size.milestones),
        replace(deep, lr_schedule="adaptive-cosine", milestones=size.milestones),
    ]


def tolerances(size: Size) -> list[GrowthConfig]:
    return [replace(size.base, tolerance=t) for t in (1.2, 1.25, 1.3, 1.35, 1.4, 1.45, 1.5)]


def grid(size: Size) -> list[GrowthConfig]:
    """LipGrow, the hand-tuned schedule, and every pair of candidate epochs."""
    pairs = dict.fromkeys([size.milestones, *combinations(size.candidates, 2)])
    return [size.base] + [replace(size.base, schedule="fixed", grow_at=pair) for pair in pairs]


@dataclass(frozen=True)
class Experiment:
    title: str
    plan: Callable[[Size], list[GrowthConfig]]
    analyse: Callable[[Sequence[GrowthRun], Path], str]  # draws a plot, and says what it shows
    seeds: tuple[int, ...] = (0, 1, 2)

    def configs(self, size: Size, dataset: str, seeds: Sequence[int] = ()) -> list[GrowthConfig]:
        return [
            replace(config, dataset=dataset, seed=seed)
            for seed in dict.fromkeys(seeds or self.seeds)
            for config in self.plan(size)
        ]


APPENDIX = {
    "lipgrow-a": Experiment(
        "LipGrow, appendix A: growth risk against the Lipschitz constant", risk, findings.risk
    ),
    "lipgrow-b": Experiment(
        "LipGrow, appendix B: cloning against zero and random insertion", insertion, findings.rivals
    ),
    "lipgrow-e": Experiment(
        "LipGrow, appendix E: adaptive against plain cosine", cosines, findings.rivals
    ),
    "lipgrow-f": Experiment(
        "LipGrow, appendix F: the tolerance from 1.2 to 1.5", tolerances, findings.tolerance
    ),
    "lipgrow-g": Experiment(
        "LipGrow, appendix G: a grid of growth epochs, and its Pareto front",
        grid,
        findings.pareto,
        seeds=(0,),
    ),
}
