"""A folder of results. results.json is the record; the CSV, tables and plots are made from it."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from minicl.continual import Result
from minicl.data import Dataset
from minicl.errors import InputError, require
from minicl.experiments.config import Config
from minicl.experiments.conflicts import conflicts
from minicl.experiments.output import refuse_overwriting
from minicl.experiments.paper import METRICS
from minicl.experiments.record import Run, environment
from minicl.experiments.report import REPORT_FILES, write_report
from minicl.experiments.storage import Folder, key
from minicl.nn import load_notes


class ResultFolder(Folder[Run]):
    name = "results"

    def checkpoint(self, config: Config) -> Path:
        return self.checkpoints / f"width{config.width}-seed{config.seed}-{key(config)}.npz"

    def pending(self, configs: Sequence[Config]) -> list[Config]:
        """For a script that trains for itself: the configurations that it has yet to `add`."""
        todo = self.unfinished(configs)
        self.prepare(reused=len(configs) - len(todo))
        return todo

    def unfinished(
        self,
        configs: Sequence[Config],
        datasets: Sequence[Dataset] = (),
        varying: Sequence[str] = (),
    ) -> list[Config]:
        """Refuses a folder that holds another experiment, or this one on other data."""
        done = {run.config: run for run in self.runs()}
        if not self.json.exists():
            refuse_overwriting(self.path, ["results.csv", *REPORT_FILES])
        found = conflicts([*done.values(), *self._begun()], configs, datasets, varying)
        require(not found, f"{self.path} holds runs with {'; '.join(found)}. Choose another --out")
        return [c for c in configs if c not in done or (c.joint and not done[c].config.joint)]

    def add(self, config: Config, result: Result) -> None:
        """Save a result that was just computed in this process."""
        self.save(Run(config, result, environment(sys.modules[result.backend])))

    def report(self, only: str | None = None) -> str:
        """Write the CSV, the plots and report.md. Returns its text, or `only` that preset's."""
        require(self.runs(), f"there are no results in {self.path}")
        with self._updating() as (runs, reproductions):
            text = write_report(self.path, runs, reproductions, only)
        self.tidy()
        return f"{text}\n\nResults, plots and report.md are in {self.path}"

    def _begun(self) -> Iterator[Run]:
        for path in self.checkpoints.glob("width*.npz"):
            with suppress(InputError):  # a damaged one is replaced when its turn comes
                yield Run.from_json(load_notes(path))

    def _from_json(self, stored: dict[str, Any]) -> Run:
        return Run.from_json(stored)

    def _place(self, run: Run) -> tuple[Any, ...]:
        config = run.config
        protocol = [(value is not None, value) for value in config.protocol().values()]
        return protocol, config.depth, -config.alpha, config.width, config.seed

    def _csv_row(self, run: Run) -> dict[str, Any]:
        metrics = dict.fromkeys(METRICS) | run.result.all_metrics
        costs = {"backend": run.result.backend, "train_seconds": run.result.train_seconds}
        costs["memory_bytes"] = run.memory_bytes or None
        return asdict(run.config) | {"effective_setting": run.result.setting} | metrics | costs
