"""Every table and figure of the width paper: its runs, and what it is said to show."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from minicl.errors import require, require_count
from minicl.experiments import claims, plots
from minicl.experiments.config import Config
from minicl.experiments.record import Run

Plot = Callable[[Sequence[Run], Path], None]
Curve = tuple[Config, int]  # a protocol, and the widest that it goes from 32, by doublings

WIDTHS = tuple(2**power for power in range(5, 17))
VARYING = ("dataset", "optimizer", "lr", "heads", "tasks", "movement")  # among the presets
QUICK_WIDTH, QUICK_SIZE = 256, 6000  # any fewer examples, and too little is learned to forget


@dataclass(frozen=True)
class Preset:
    title: str
    datasets: tuple[str, ...]
    curves: tuple[Curve, ...]
    claims: tuple[claims.Claim, ...]
    plots: tuple[Plot, ...] = (partial(plots.plot_forgetting, scaled=True),)

    def configs(
        self,
        datasets: Sequence[str] = (),
        seeds: Sequence[int] = (0,),
        min_width: int = 32,
        max_width: int | None = None,
        joint_max_width: int | None = None,
    ) -> list[Config]:
        """The paper's runs, narrowest first. JA is measured only up to `joint_max_width`."""
        if joint_max_width is not None:
            require_count("the widest network for JA", joint_max_width, least=0)
        configs = []
        for width in WIDTHS:
            if width < min_width or (max_width is not None and width > max_width):
                continue
            joint = joint_max_width is None or width <= joint_max_width
            for dataset in datasets or self.datasets:
                for base, widest in self.curves:
                    if width <= widest:
                        config = replace(base, dataset=dataset, joint=base.joint and joint)
                        configs += config.grid([width], seeds=seeds)
        require(
            configs,
            f"this preset has no width in that range: its widths double from {WIDTHS[0]} to "
            f"{max(widest for _, widest in self.curves):,}. Change --min-width or --max-width",
        )
        return configs

    def in_order(self, datasets: Sequence[str]) -> list[str]:
        """The paper's datasets in the paper's order, and then any others."""
        return [name for name in dict.fromkeys([*self.datasets, *datasets]) if name in datasets]

    def select(self, runs: Sequence[Run], datasets: Sequence[str]) -> list[Run]:
        """Those of `runs` that belong to this preset, at full size or scaled down, in its order."""
        place = {config: i for i, config in enumerate(self.configs(datasets))}
        own = [run for run in runs if row_of(run.config) in place]
        return sorted(
            own, key=lambda run: (datasets.index(run.config.dataset), place[row_of(run.config)])
        )


def row_of(config: Config) -> Config:
    """The full-size row that a run stands for."""
    return replace(config, seed=0, train_size=None)


DIGITS, SIGNS = ("mnist", "fashion-mnist"), ("svhn", "gtsrb")
DENSE = Config(joint=True)
SPARSE = Config(alpha=0.1, heads="per-task", joint=True)
BY_DEPTH = ((Config(), 65536), (Config(depth=2), 32768), (Config(depth=3), 16384))
MOVEMENT = ((Config(tasks=2, movement=True), 65536),)


def _two_part(
    number: str, what: str, curves: tuple[Curve, ...], *tested: claims.Claim
) -> dict[str, Preset]:
    """A table with a part (a) on MNIST and a part (b) on Fashion-MNIST."""
    parts = {"": DIGITS, "a": DIGITS[:1], "b": DIGITS[1:]}
    return {
        f"table{number}{part}": Preset(f"Table {number}{part}: {what}", datasets, curves, tested)
        for part, datasets in parts.items()
    }


def _deeper(depth: int, widest: int) -> Curve:
    return replace(DENSE, depth=depth), widest


PRESETS = {
    **_two_part("1", "forgetting against width", ((DENSE, 65536),), claims.diminishing_returns),
    **_two_part(
        "3", "the same with Adam", ((Config(optimizer="adam", joint=True), 65536),), claims.adam_too
    ),
    **_two_part(
        "4",
        "row masks and a head per task",
        ((SPARSE, 32768), (Config(), 1024)),
        claims.sparsity_helps,
    ),
    "control": Preset(
        "The control for Table 4: masks and per-task heads, alone and together",
        DIGITS[:1],
        tuple((Config(alpha=a, heads=h), 1024) for a in (1.0, 0.1) for h in ("shared", "per-task")),
        (claims.each_alone,),
    ),
    "figure1": Preset(
        "Figure 1: distance from initialisation",
        DIGITS,
        MOVEMENT,
        (claims.wider_moves_less,),
        (plots.plot_movement,),
    ),
    "figure3": Preset(
        "Figure 3: forgetting against width, by depth",
        DIGITS + SIGNS,
        BY_DEPTH,
        (claims.diminishing_returns,),
    ),
    "figure4": Preset(
        "Figure 4: forgetting against depth and task index",
        DIGITS + SIGNS,
        tuple((config, 16384) for config, _ in BY_DEPTH),
        (claims.depth_hurts, claims.linear_in_tasks),
        (plots.plot_depth, plots.plot_task_index),
    ),
    "figure5": Preset(
        "Figure 5: distance from initialisation on SVHN and GTSRB",
        SIGNS,
        MOVEMENT,
        (claims.wider_moves_less,),
        (plots.plot_movement,),
    ),
    "figure9": Preset(
        "Figure 9: two and three hidden layers",
        DIGITS,
        (_deeper(2, 32768), _deeper(3, 16384)),
        (claims.diminishing_returns, claims.depth_hurts),
    ),
    "figure10": Preset(
        "Figure 10: SVHN and GTSRB",
        SIGNS,
        ((DENSE, 65536), _deeper(2, 32768), _deeper(3, 32768)),
        (claims.diminishing_returns, claims.depth_hurts),
    ),
    "appendix-b3": Preset(
        "Appendix B.3: forgetting against task index",
        ("fashion-mnist", "gtsrb"),
        ((Config(), 16384),),
        (claims.linear_in_tasks,),
        (plots.plot_task_index,),
    ),
}
