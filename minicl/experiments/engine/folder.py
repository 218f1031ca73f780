"""A folder of runs. Its JSON file is the record, and all other files are made from that."""

from __future__ import annotations

import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar, Generic

from filelock import FileLock

from minicl.data import Dataset
from minicl.errors import InputError, require
from minicl.experiments.engine.conflicts import Entry, other_settings, other_sources
from minicl.experiments.engine.job import Job, sources_of
from minicl.experiments.engine.presets import PRESETS
from minicl.experiments.engine.record import R
from minicl.experiments.engine.report import Report
from minicl.experiments.engine.settings import S
from minicl.files import write_text
from minicl.nn import load_notes
from minicl.output import output_folder, refuse_overwriting, write_csv

FORMAT = 1
Reproductions = dict[str, list[str]]  # for each preset in the folder, its `members`


class Folder(Generic[S, R]):
    """Keeps the runs of one kind of experiment. Without a `path`, it is a new one under runs/.

    Runs are saved one by one as they finish, so an interruption loses none of them.
    """

    settings: type[S]
    record: type[R]
    job: ClassVar[type[Job[Any, Any]]]
    name: ClassVar[str]  # of the .json and .csv files
    report_name: ClassVar[str]
    plots: ClassVar[tuple[str, ...]]  # the names of those that `analyse` may draw

    def __init__(self, path: str | Path | None = None) -> None:
        self.path, self._named = output_folder(path), bool(path)
        self.json = self.path / f"{self.name}.json"
        self.checkpoints = self.path / "checkpoints"

    def analyse(self, report: Report, runs: Sequence[R]) -> None:
        """Add the tables and plots of `runs` to `report`."""
        raise NotImplementedError

    def runs(self) -> list[R]:
        """Return the finished runs."""
        return self._read()[0]

    def checkpoint(self, config: S) -> Path:
        """Return the file in which the run with `config` is kept while it is unfinished."""
        stem = config.STEM.format_map(vars(config))
        return self.checkpoints / f"{stem}-seed{config.seed}-{config.key}.npz"

    def unfinished(
        self, configs: Sequence[S], datasets: Sequence[Dataset] = (), varying: Sequence[str] = ()
    ) -> list[S]:
        """Return those of `configs` that are still to be run.

        Refuses a folder that holds another experiment, or this one on other `datasets`. Its runs
        may differ from `configs` in the settings named in `varying`.
        """
        if not self.json.exists():
            plots = [f"{plot}.png" for plot in self.plots]
            refuse_overwriting(self.path, [f"{self.name}.csv", self.report_name, *plots])
        runs, named = self.runs(), {dataset.name: dataset for dataset in datasets}
        held = [Entry(run.config, run.environment | vars(run)) for run in runs] + [*self._begun()]
        new = [Entry(c, sources_of(c, named[c.dataset]) if named else {}) for c in configs]
        found = other_settings(held, new, varying) or other_sources(held, new)
        require(not found, f"{self.path} holds runs with {'; '.join(found)}. Choose another --out")
        done = {run.config: run.config for run in runs}
        return [c for c in configs if c not in done or c.wants_more_than(done[c])]

    def prepare(self, reused: int) -> None:
        """Make the folder, and say how many finished runs are being `reused`."""
        self.checkpoints.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=self.path).close()  # if it is read-only, fail before training
        if not self._named:  # said now, since a killed process has no last words
            print(f"If this is stopped, repeat it with --out {self.path}", file=sys.stderr)
        if reused:
            runs = "run" if reused == 1 else "runs"
            print(f"Reusing {reused} finished {runs} in {self.path}", file=sys.stderr)

    def save(self, run: R) -> None:
        """Add a finished run to the JSON file, in the place of any with the same settings."""
        with self._updating() as (runs, _):
            runs[:] = [other for other in runs if other.config != run.config] + [run]
        self.discard_checkpoint(run.config)

    def add_reproduction(self, name: str, members: list[str]) -> None:
        """Have the report give the preset `name` a section. See `Preset.select` for `members`."""
        with self._updating() as (_, reproductions):
            reproductions[name] = list(dict.fromkeys([*reproductions.get(name, []), *members]))

    def report(self, only: str | None = None) -> str:
        """Write the CSV, the plots and the report. Returns its text, or `only` that preset's."""
        require(self.runs(), f"there are no results in {self.path}")
        with self._updating() as (runs, reproductions):
            report, shown = Report(self.path), set()
            for name, members in reproductions.items():
                require(name in PRESETS, f"the preset {name} in {self.path} needs a newer minicl")
                shown |= {run.config for run in PRESETS[name].add_to(report, runs, members)}
            if others := [run for run in runs if run.config not in shown]:
                report.begin("", "Other runs" if reproductions else "")
                self.analyse(report, others)
            report.write(self.report_name, self.name.capitalize())
        self.tidy()
        return f"{report.plain(only)}\n\nResults, plots and {self.report_name} are in {self.path}"

    def discard_checkpoint(self, config: S) -> None:
        name = self.checkpoint(config).name
        for path in self.checkpoints.glob(f"*{name}*"):  # with any that a kill cut short
            path.unlink(missing_ok=True)

    def tidy(self) -> None:
        with suppress(OSError):  # it stays while any run is unfinished
            self.checkpoints.rmdir()

    def _begun(self) -> Iterator[Entry]:
        for path in self.checkpoints.glob(f"{self.settings.STEM.partition('{')[0]}*.npz"):
            with suppress(InputError):  # a damaged one is replaced when its turn comes
                notes = load_notes(path)
                yield Entry(self.settings(**notes["config"]), notes)

    def _read(self) -> tuple[list[R], Reproductions]:
        if not self.json.exists():
            return [], {}
        try:
            stored = json.loads(self.json.read_text(encoding="utf-8"))
            require(stored["format"] == FORMAT, f"format {stored['format']} needs a newer minicl")
            return [*map(self.record.from_json, stored["runs"])], stored.get("reproductions", {})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{self.json} cannot be read as minicl's results ({error}); choose another folder"
            ) from error

    @contextmanager
    def _updating(self) -> Iterator[tuple[list[R], Reproductions]]:
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / ".lock"):  # another process may be adding to the same folder
            runs, reproductions = self._read()
            yield runs, reproductions
            runs.sort(key=lambda run: run.config.place())
            header = f'"format": {FORMAT}, "reproductions": {json.dumps(reproductions)}'
            lines = ",\n".join(json.dumps(run.to_json()) for run in runs)  # one run to a line
            write_text(self.json, f'{{{header}, "runs": [\n{lines}\n]}}\n')
            if runs:
                write_csv(self.json.with_suffix(".csv"), [run.csv_row() for run in runs])
