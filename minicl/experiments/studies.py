"""The presets that compare strategies. `standings` turns their runs into tables and plots."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from minicl.experiments import standings
from minicl.experiments.config import Config
from minicl.experiments.record import Run

VARYING = (
    "setting",
    "heads",
    "validation",
    "network",
    "blocks",
    "strategy",
    "strength",
    "buffer_size",
)
QUICK_SIZE = 1000

# Hsu, Liu, Ramasamy and Kira (2018). Their code keeps Adam's state from task to task.
HSU = Config(
    scenario="split",
    pad=2,
    standardise=True,
    width=400,
    depth=2,
    optimizer="adam",
    keep_optimizer=True,
    epochs=4,
    batch_size=128,
)
CANDIDATES = {"ewc": (1e2, 1e3, 1e4, 1e5), "si": (1e1, 1e2, 1e3, 1e4)}
TUNED = {  # the best of those on the validation split, as `split-mnist-tuning` finds them
    "ewc": {"task": 1e4, "domain": 1e5, "class": 1e4},
    "si": {"task": 1e2, "domain": 1e4, "class": 1e2},
}


def split_mnist() -> list[Config]:
    configs = []
    for setting in standings.SETTINGS:
        base = replace(HSU, setting=setting)
        configs += [base, *(replace(base, strategy=s, strength=TUNED[s][setting]) for s in TUNED)]
        configs += [replace(base, strategy="replay", buffer_size=1100)]
        configs += [replace(base, strategy="joint")]
    return configs


def split_mnist_tuning() -> list[Config]:
    return [
        replace(HSU, setting=setting, strategy=strategy, strength=strength, validation=0.1)
        for setting in standings.SETTINGS
        for strategy, strengths in CANDIDATES.items()
        for strength in strengths
    ]


def equal_memory() -> list[Config]:
    """Five ways to spend what a dense network of width 64, 256 or 1,024 takes on MNIST."""
    base, configs = Config(train_size=20_000), []
    for width, strength in [(64, 10.0), (256, 40.0), (1024, 200.0)]:  # EWC's, by validation
        numbers = 795 * width  # a hidden unit has 784 weights, a bias, and 10 in the head
        # Five residual blocks of two square layers each, at the end:
        narrow = max(w for w in range(1, width) if 795 * w + 10 * (w * w + w) <= numbers)
        configs += [
            replace(base, width=width),
            replace(base, width=width, alpha=0.25),
            replace(base, width=narrow, network="dense", blocks=(1, 2, 3, 4, 5)),
            replace(base, width=width // 3, strategy="ewc", strength=strength),  # with Ω and θ*
            replace(base, width=width // 2, strategy="replay", buffer_size=numbers // 2 // 786),
        ]
    return configs


@dataclass(frozen=True)
class Study:
    title: str
    plan: Callable[[], list[Config]]
    analyse: Callable[[Sequence[Run], Path], list[str]]  # draws a plot; returns text and tables
    seeds: tuple[int, ...]

    def configs(self, dataset: str, seeds: Sequence[int] = ()) -> list[Config]:
        return [
            replace(config, dataset=dataset, seed=seed)
            for seed in dict.fromkeys(seeds or self.seeds)
            for config in self.plan()
        ]

    def select(self, runs: Sequence[Run]) -> list[Run]:
        """Those of `runs` that belong to this study, at full size or scaled down, in its order."""

        def row(config: Config) -> Config:
            return replace(config, dataset="", seed=0, train_size=None)

        place = {row(config): i for i, config in enumerate(self.plan())}
        own = [run for run in runs if row(run.config) in place]
        return sorted(own, key=lambda run: place[row(run.config)])


STUDIES = {
    "split-mnist": Study(
        "Split MNIST in three settings, beside Hsu et al. (2018)",
        split_mnist,
        standings.against_hsu,
        seeds=(0, 1, 2, 3, 4),
    ),
    "split-mnist-tuning": Study(
        "Split MNIST: choosing the strengths on a validation split",
        split_mnist_tuning,
        standings.tuning,
        seeds=(0,),
    ),
    "equal-memory": Study(
        "Rotated MNIST at equal memory: width, masks, depth, a penalty or replay?",
        equal_memory,
        standings.against_memory,
        seeds=(0, 1, 2),
    ),
}
