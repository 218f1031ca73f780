"""A folder of results. results.json is the record; the CSV, table and plots are made from it."""

import json
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock

from minicl.continual import Result
from minicl.errors import InputError, require
from minicl.experiments.config import Config
from minicl.experiments.output import output_folder, refuse_overwriting, write_csv
from minicl.experiments.paper import METRICS
from minicl.experiments.plots import plot_accuracy_matrices, plot_forgetting
from minicl.experiments.record import Run, environment
from minicl.experiments.tables import summary_table
from minicl.files import write_text

FORMAT = 1
DERIVED = ("results.csv", "forgetting.png", "accuracy_matrix.png")


class ResultFolder:
    """Runs are saved one by one as they finish, so an interruption loses none of them.

    Without a `path`, a new folder is made under runs/.
    """

    def __init__(self, path: str | Path | None = None) -> None:
        self.path = output_folder(path)
        self.json = self.path / "results.json"

    def runs(self) -> list[Run]:
        if not self.json.exists():
            return []
        try:
            stored = json.loads(self.json.read_text(encoding="utf-8"))
            require(stored["format"] == FORMAT, f"format {stored['format']} needs a newer minicl")
            return [Run.from_json(run) for run in stored["runs"]]
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{self.json} cannot be read as minicl's results ({error}); choose another folder"
            ) from error

    def pending(self, configs: Sequence[Config]) -> list[Config]:
        """Those of `configs` still to be run. Refuses a folder that holds another experiment."""
        done = {run.config: run for run in self.runs()}
        if not done:
            refuse_overwriting(self.path, DERIVED)
        protocols = [config.protocol() for config in configs]
        for theirs in (config.protocol() for config in done):
            changes = [
                f"{k} {v}, not {protocols[0][k]}" for k, v in theirs.items() if v != protocols[0][k]
            ]
            require(
                theirs in protocols,
                f"{self.path} holds runs with {'; '.join(changes)}. Choose another --out",
            )
        self.path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=self.path).close()  # if it is read-only, fail before training
        todo = [c for c in configs if c not in done or (c.joint and not done[c].config.joint)]
        if len(todo) < len(configs):
            print(
                f"Reusing {len(configs) - len(todo)} finished runs in {self.path}", file=sys.stderr
            )
        return todo

    def add(self, config: Config, result: Result) -> None:
        """Save a result that was just computed in this process."""
        self.save(Run(config, result, environment(sys.modules[result.backend])))

    def save(self, run: Run) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / ".lock"):  # another process may be adding to the same folder
            runs = [other for other in self.runs() if other.config != run.config] + [run]
            runs.sort(
                key=lambda r: (r.config.depth, -r.config.alpha, r.config.width, r.config.seed)
            )
            stored = {"format": FORMAT, "runs": [run.to_json() for run in runs]}
            write_text(self.json, json.dumps(stored, indent=1) + "\n")
            write_csv(self.path / "results.csv", [_csv_row(run) for run in runs])

    def report(self) -> str:
        """Draw the plots, and return the table of all runs in the folder."""
        runs = self.runs()
        require(runs, f"there are no results in {self.path}")
        plot_forgetting(runs, self.path / "forgetting.png")
        plot_accuracy_matrices(runs, self.path / "accuracy_matrix.png")
        return f"{summary_table(runs)}\n\nResults and plots are in {self.path}"


def _csv_row(run: Run) -> dict[str, Any]:
    metrics = {name: run.result.metrics.get(name) for name in METRICS}
    timing = {"backend": run.result.backend, "train_seconds": run.result.train_seconds}
    return asdict(run.config) | metrics | timing
