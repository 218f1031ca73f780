"""A preset is a sweep with a name, such as "table1a", and the analysis of its runs."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

from minicl.data import Dataset
from minicl.errors import require, require_choice
from minicl.experiments.engine.record import R
from minicl.experiments.engine.report import Report
from minicl.experiments.engine.settings import Settings

if TYPE_CHECKING:
    from minicl.experiments.engine.folder import Folder

PRESETS: dict[str, Preset] = {}  # each paper's file adds its own


@dataclass(frozen=True)
class Scale:
    """How large a preset is to be. `dataset` is the data that its runs have to fit, if known."""

    quick: bool = False
    paper_size: bool = False
    min_width: int = 32
    max_width: int | None = None
    joint_max_width: int | None = None
    dataset: Dataset | None = None


@dataclass(frozen=True)
class Preset:
    """A sweep that reproduces a published result."""

    name: str
    title: str
    folder: type[Folder[Any, Any]]  # which says what kind of experiment it is
    plan: Callable[[Scale], Sequence[Settings]]  # its runs, for one dataset and one seed
    analyse: Callable[[Report, Sequence[Any]], None]  # adds tables and plots of those runs
    datasets: tuple[str, ...] = ("mnist",)
    seeds: tuple[int, ...] = (0,)
    varying: tuple[str, ...] = ()  # what differs among the presets that can share a folder
    scales: tuple[str, ...] = ("quick",)  # the fields of `Scale` that its plan obeys
    paper_datasets: tuple[str, ...] = ()  # at the paper's size, if they are other ones
    # Further runs whose settings depend on how those of the plan came out.
    follow_up: Callable[[Sequence[Any]], Sequence[Settings]] | None = None
    # If its plan lists candidates: what they differ in, and the metric that picks the winners.
    tuned: tuple[str, ...] = ()
    tuned_for: str | None = None

    def register(self) -> None:
        """Make it known to `minicl reproduce` and to reports."""
        PRESETS[self.name] = self

    def configs(
        self, datasets: Sequence[Dataset], seeds: Sequence[int] = (), scale: Scale | None = None
    ) -> list[Any]:
        """Return the settings of its runs on `datasets`, for `seeds` or else for its own."""
        scale = scale or Scale()
        for each in fields(scale):
            usual = getattr(scale, each.name) == each.default or each.name in self.scales
            require(usual, f"{self.name} has no --{each.name.replace('_', '-')}")
        require(len(datasets) < 2 or "dataset" in self.varying, f"{self.name} takes one dataset")
        return [
            config.replace(dataset=dataset.name, seed=seed)
            for dataset in datasets
            for config in self.plan(replace(scale, dataset=dataset))
            for seed in dict.fromkeys(seeds or self.seeds)
        ]

    def next_configs(self, configs: Sequence[Settings], runs: Sequence[R]) -> list[Any]:
        """Return the runs that follow up on those of the finished `runs` that have `configs`."""
        own = [run for run in runs if run.config in configs]
        return list(self.follow_up(own)) if self.follow_up else []

    def members(self, configs: Sequence[Settings]) -> list[str]:
        """Return what a folder has to keep, so that `select` finds the runs of `configs` again."""
        rows = set(map(row_of, self.plan(Scale())))
        others = [config.key for config in configs if row_of(config) not in rows]
        return [*dict.fromkeys(config.dataset for config in configs), *others]

    def select(self, runs: Sequence[R], members: Sequence[str]) -> list[R]:
        """Return those of `runs` that belong to it, in its own order.

        `members` holds the names of datasets, on which any run of its usual plan belongs to it,
        and the keys of any further runs.
        """
        names = [name for name in dict.fromkeys([*self.datasets, *members]) if name in members]
        member = {name: i for i, name in enumerate(names)}
        row = {row_of(config): i for i, config in enumerate(self.plan(Scale()))}
        places = {}
        for i, config in enumerate(run.config for run in runs):
            if config.key in member:
                places[i] = member[config.key], 0
            elif config.dataset in member and row_of(config) in row:
                places[i] = member[config.dataset], row[row_of(config)]
        return [runs[i] for i in sorted(places, key=places.__getitem__)]

    def add_to(self, report: Report, runs: Sequence[R], members: Sequence[str]) -> list[R]:
        """Give `report` a section on those of `runs` that belong to this preset. Returns them."""
        report.begin(self.name, self.title, members)
        if own := self.select(runs, members):
            self.analyse(report, own)
        return own


def row_of(config: Settings) -> Settings:
    """Return the row of a paper's table that a run stands for, whatever its data and its seed."""
    return config.replace(dataset="", seed=0, train_size=None)


def preset_named(typed: str | None) -> Preset:
    """Look a preset up. Only letters and digits count, so "Table 1a" will do."""
    require(typed, "name a table or figure; --list shows them")
    by_letters = {re.sub(r"\W|_", "", name): name for name in PRESETS}
    name = by_letters.get(re.sub(r"\W|_", "", str(typed).lower()), str(typed))
    require_choice("the name", name, PRESETS)
    return PRESETS[name]
