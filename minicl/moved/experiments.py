"""Keeps programs working that use the earlier modules of `experiments`, or its tables of presets.

New code needs none of this: `engine.presets.PRESETS` has every preset.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any

from minicl.experiments.depth import APPENDIX
from minicl.experiments.engine import Preset, Scale, presets
from minicl.experiments.papers import lipgrow, width

MOVED = {  # an earlier module, and those that now hold its names. A dot means: one level up.
    "checks": "runs.checks",
    "claims": "papers.width_claims",
    "cluster": "engine.cluster",
    "config": "engine.declaring engine.settings runs.config",
    "estimate": "engine.timing runs.estimate",
    "folder": "runs.folder",
    "intervals": "engine.intervals",
    "job": "runs.job",
    "memory": "engine.job runs.memory",
    "output": ".output",
    "paper": "runs.published papers.width_claims papers.width",
    "presets": "papers.width .moved.experiments",
    "record": "engine.record runs.record",
    "running": "engine.sweep",
    "script": ".script",
    "standings": "papers.hsu",
    "studies": "runs.studies papers.equal_memory papers.hsu .moved.experiments",
    "sweep": "engine.sweep",
    "tables": ".tables runs.tables",
    "workers": "engine.workers",
    "depth.appendix": "papers.lipgrow .moved.experiments",
    "depth.findings": "papers.lipgrow",
    "depth.sweep": "depth.folder",
}


@dataclass(frozen=True)
class View:
    """A preset, with the methods that it had."""

    preset: Preset

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "preset"), name)

    def _each(
        self, rows: Sequence[Any], datasets: Sequence[str], seeds: Sequence[int]
    ) -> list[Any]:
        seeds = list(dict.fromkeys(seeds or self.preset.seeds))
        return [row.replace(dataset=d, seed=s) for d in datasets for s in seeds for row in rows]


class WidthView(View):
    def configs(
        self,
        datasets: Sequence[str] = (),
        seeds: Sequence[int] = (0,),
        min_width: int = 32,
        max_width: int | None = None,
        joint_max_width: int | None = None,
    ) -> list[Any]:
        rows = self.preset.plan(Scale(False, False, min_width, max_width, joint_max_width))
        return sorted(self._each(rows, datasets or self.datasets, seeds), key=lambda c: c.width)


class StudyView(View):
    def plan(self) -> list[Any]:
        return list(self.preset.plan(Scale()))

    def configs(self, dataset: str, seeds: Sequence[int] = ()) -> list[Any]:
        return self._each(self.plan(), [dataset], seeds)

    def select(self, runs: Sequence[Any]) -> list[Any]:
        return self.preset.select(runs, [run.config.dataset for run in runs])


class AppendixView(View):
    def plan(self, size: lipgrow.Size) -> list[Any]:
        return lipgrow.PLANS[self.name](size)

    def configs(self, size: lipgrow.Size, dataset: str, seeds: Sequence[int] = ()) -> list[Any]:
        return self._each(self.plan(size), [dataset], seeds)


_ALL = presets.PRESETS
PRESETS = {name: WidthView(p) for name, p in _ALL.items() if p.varying == width.VARYING}
STUDIES = {n: StudyView(_ALL[n]) for n in ("split-mnist", "split-mnist-tuning", "equal-memory")}
APPENDIX |= {name: AppendixView(_ALL[name]) for name in lipgrow.PLANS}

for earlier, homes in MOVED.items():
    name = f"minicl.experiments.{earlier}"
    first, *others = (import_module(f".{home}", "minicl.experiments") for home in homes.split())
    sys.modules[name] = module = ModuleType(name) if others else first
    for home in [first, *others]:
        vars(module).update({key: value for key, value in vars(home).items() if key[0] != "_"})
    package, _, last = name.rpartition(".")
    setattr(sys.modules[package], last, module)
