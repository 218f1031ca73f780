"""A folder of results. results.json is the record; the CSV, tables and plots are made from it."""

import hashlib
import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock

from minicl.continual import Result
from minicl.data import Dataset
from minicl.errors import InputError, require
from minicl.experiments.config import Config
from minicl.experiments.conflicts import conflicts
from minicl.experiments.output import output_folder, refuse_overwriting, write_csv
from minicl.experiments.paper import METRICS
from minicl.experiments.record import Run, environment
from minicl.experiments.report import REPORT_FILES, write_report
from minicl.files import write_text
from minicl.nn import load_notes

FORMAT = 1


class ResultFolder:
    """Runs are saved one by one as they finish, so an interruption loses none of them.

    Without a `path`, a new folder is made under runs/.
    """

    def __init__(self, path: str | Path | None = None) -> None:
        self.path, self._named = output_folder(path), bool(path)
        self.json = self.path / "results.json"
        self.checkpoints = self.path / "checkpoints"

    def runs(self) -> list[Run]:
        return self._read()[0]

    def checkpoint(self, config: Config) -> Path:
        """Where a run in progress is kept. Settings at their defaults stay out of the name."""
        settings = {
            k: v for k, v in asdict(config).items() if k != "joint" and v != getattr(Config, k)
        }
        key = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:12]
        return self.checkpoints / f"width{config.width}-seed{config.seed}-{key}.npz"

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

    def prepare(self, reused: int) -> None:
        self.checkpoints.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=self.path).close()  # if it is read-only, fail before training
        if not self._named:  # said now, since a killed process has no last words
            print(f"If this is stopped, repeat it with --out {self.path}", file=sys.stderr)
        if reused:
            runs = "run" if reused == 1 else "runs"
            print(f"Reusing {reused} finished {runs} in {self.path}", file=sys.stderr)

    def tidy(self) -> None:
        with suppress(OSError):  # it stays while any run is unfinished
            self.checkpoints.rmdir()

    def add(self, config: Config, result: Result) -> None:
        """Save a result that was just computed in this process."""
        self.save(Run(config, result, environment(sys.modules[result.backend])))

    def save(self, run: Run) -> None:
        with self._updating() as (runs, _):
            runs[:] = [other for other in runs if other.config != run.config] + [run]
        checkpoint = self.checkpoint(run.config)
        for path in self.checkpoints.glob(f"*{checkpoint.name}*"):  # with any that a kill cut short
            path.unlink(missing_ok=True)

    def add_reproduction(self, name: str, datasets: Sequence[str]) -> None:
        """Have the report give this preset a section."""
        with self._updating() as (_, reproductions):
            reproductions[name] = list(dict.fromkeys([*reproductions.get(name, []), *datasets]))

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

    def _read(self) -> tuple[list[Run], dict[str, list[str]]]:
        if not self.json.exists():
            return [], {}
        try:
            stored = json.loads(self.json.read_text(encoding="utf-8"))
            require(stored["format"] == FORMAT, f"format {stored['format']} needs a newer minicl")
            return [Run.from_json(run) for run in stored["runs"]], stored.get("reproductions", {})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{self.json} cannot be read as minicl's results ({error}); choose another folder"
            ) from error

    @contextmanager
    def _updating(self) -> Iterator[tuple[list[Run], dict[str, list[str]]]]:
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / ".lock"):  # another process may be adding to the same folder
            runs, reproductions = self._read()
            yield runs, reproductions
            runs.sort(key=_place)
            header = f'"format": {FORMAT}, "reproductions": {json.dumps(reproductions)}'
            lines = ",\n".join(json.dumps(run.to_json()) for run in runs)  # one run to a line
            write_text(self.json, f'{{{header}, "runs": [\n{lines}\n]}}\n')
            if runs:
                write_csv(self.path / "results.csv", [_csv_row(run) for run in runs])


def _place(run: Run) -> tuple[Any, ...]:
    """An order that does not depend on which run finished first."""
    config = run.config
    return str(config.protocol()), config.depth, -config.alpha, config.width, config.seed


def _csv_row(run: Run) -> dict[str, Any]:
    metrics = {name: run.result.metrics.get(name) for name in METRICS}
    timing = {"backend": run.result.backend, "train_seconds": run.result.train_seconds}
    return asdict(run.config) | metrics | timing
