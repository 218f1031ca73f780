"""A folder of runs: the finished ones, the checkpoints of unfinished ones, and the report."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar, Generic

from minicl.data import Dataset
from minicl.errors import InputError, require
from minicl.experiments.engine import plans
from minicl.experiments.engine.comparison import add_comparison, add_trends
from minicl.experiments.engine.conflicts import Entry, other_settings, other_sources
from minicl.experiments.engine.job import Job, sources_of
from minicl.experiments.engine.measured import add_measurements
from minicl.experiments.engine.presets import PRESETS
from minicl.experiments.engine.record import R, settings_in
from minicl.experiments.engine.report import FORMATS, Report
from minicl.experiments.engine.selection import matches, matching
from minicl.experiments.engine.settings import S
from minicl.experiments.engine.store import Store
from minicl.files import files_in
from minicl.nn import load_notes
from minicl.output import refuse_overwriting

KINDS: dict[str, type[Folder[Any, Any]]] = {}  # by the name of their `Settings` class


class Folder(Store[R], Generic[S, R]):
    """Keeps the runs of one kind of experiment. Without a `path`, it is a new one under runs/.

    Runs are saved one by one as they finish, so an interruption loses none of them.
    """

    settings: type[S]
    job: ClassVar[type[Job[Any, Any]]]
    report_name: ClassVar[str]
    plots: ClassVar[tuple[str, ...]]  # the names of those that `analyse` may draw

    def __init_subclass__(cls) -> None:
        KINDS.setdefault(cls.settings.__name__, cls)

    def __init__(self, path: str | Path | None = None) -> None:
        super().__init__(path)
        self.checkpoints, self._known = self.path / "checkpoints", bool(path)

    def analyse(self, report: Report, runs: Sequence[R]) -> None:
        """Add the tables and plots of `runs` to `report`."""
        raise NotImplementedError

    def report(
        self, only: str | None = None, formats: Sequence[str] = (), baseline: Sequence[str] = ()
    ) -> str:
        """Write the CSV files, the plots and the report. Returns its text, or `only` a preset's.

        `formats` may have "pdf" and "svg" for plots, and "tex" for tables. `baseline` says which
        runs the others are compared with, as in ["strategy=replay"].
        """
        require(self.runs(), f"there are no results in {self.path}")
        with self.updating() as (runs, reproductions):
            if baseline:
                matching([run.config for run in runs], baseline)
            report, shown = Report(self.path, formats, self.prefix), set()
            for name, members in reproductions.items():
                require(name in PRESETS, f"the preset {name} in {self.path} needs a newer minicl")
                own = PRESETS[name].add_to(report, runs, members)
                shown |= {run.config for run in own}
                if baseline and any(matches(run.config, baseline) for run in own):
                    add_comparison(report, own, baseline)
            if others := [run for run in runs if run.config not in shown]:
                report.begin("", "Other runs" if reproductions else "")
                self.analyse(report, others)
                known = any(matches(run.config, baseline) for run in others)
                add_comparison(report, others, baseline if known else ())
                add_trends(report, others)
                add_measurements(report, others)
            report.write(self.report_name, self.name.capitalize())
        self.tidy()
        return f"{report.plain(only)}\n\nResults, plots and {self.report_name} are in {self.path}"

    def as_begun(self, configs: Sequence[S]) -> list[S]:
        """Return `configs` with the former defaults, if this folder was begun with those.

        So the command that began a folder can finish it, even after a default has changed.
        """
        former = [config.with_former_defaults() for config in configs]
        if former == list(configs):
            return former
        held = [*(entry.config for entry in self.begun()), *(run.config for run in self.runs())]
        old = self.settings.FORMER
        if not held or any(config.replace(**old) != config for config in held):
            return list(configs)
        if all(config.replace(**dict.fromkeys(old)) == config for config in held):
            return list(configs)  # no default of theirs has changed
        kept = former[0].describe(old)
        print(f"Keeping the defaults that {self.path} was begun with: {kept}", file=sys.stderr)
        return former

    def unfinished(
        self, configs: Sequence[S], datasets: Sequence[Dataset] = (), varying: Sequence[str] = ()
    ) -> list[S]:
        """Return those of `configs` that are still to be run.

        Refuses a folder that holds another experiment, or this one on other `datasets`. Its runs
        may differ from `configs` in the settings named in `varying`.
        """
        return self._unfinished(_entries(configs, datasets), varying)

    @contextmanager
    def claim(
        self, configs: Sequence[S], datasets: Sequence[Dataset], varying: Sequence[str]
    ) -> Iterator[list[S]]:
        """Give the `unfinished` runs to a `with` block, and keep other commands away from them.

        If another command is doing any of them, this waits until it has ended.
        """
        entries = _entries(configs, datasets)
        with ExitStack() as stack:
            stack.callback(self.tidy)
            while True:
                with self._lock:
                    self.checkpoints.mkdir(parents=True, exist_ok=True)
                    live = plans.live_plans(self.checkpoints, self.settings)
                    todo = self._unfinished(entries, varying, [e for p in live.values() for e in p])
                    wanted = set(todo)
                    rivals = [path for path in live if any(e.config in wanted for e in live[path])]
                    if not rivals:
                        self._clear_after_kill()
                        own = [entry for entry in entries if entry.config in wanted]
                        stack.enter_context(plans.announced(self.checkpoints, self.settings, own))
                        break
                print(
                    f"Waiting for another command that does these runs in {self.path}",
                    file=sys.stderr,
                )
                plans.wait_for(rivals[0])
            try:
                yield todo
                self.merge()
            except BaseException:  # also Ctrl-C or SIGTERM, even during that merge
                with suppress(OSError):  # the first error is the one to tell
                    self.merge()
                raise

    def prepare(self, reused: int) -> None:
        """Make the folder, and say how many finished runs are being `reused`."""
        self.checkpoints.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=self.path).close()  # if it is read-only, fail before training
        if not self._known:  # said now, since a killed process has no last words
            print(f"If this is stopped, repeat it with --out {self.path}", file=sys.stderr)
            self._known = True
        if reused:
            runs = "run" if reused == 1 else "runs"
            print(f"Reusing {reused} finished {runs} in {self.path}", file=sys.stderr)

    def save(self, run: R) -> None:
        """Add a finished run to the JSON file, in the place of any with the same settings."""
        with self.updating() as (runs, _):
            runs.append(run)
        self.discard_checkpoint(run.config)

    def checkpoint(self, config: S) -> Path:
        """Return the file in which the run with `config` is kept while it is unfinished."""
        stem = config.STEM.format_map(vars(config))
        return self.checkpoints / f"{stem}-seed{config.seed}-{config.key}.npz"

    def begun(self) -> Iterator[Entry]:
        """Yield the unfinished runs that have a checkpoint."""
        for path in files_in(self.checkpoints, f"{self.settings.STEM.partition('{')[0]}*.npz"):
            with suppress(InputError):  # a damaged one is replaced when its turn comes
                notes = load_notes(path)
                yield Entry(settings_in(notes, self.settings), notes)

    def discard_checkpoint(self, config: S) -> None:
        """Delete the checkpoint of the run with `config`, and any that a kill cut short."""
        name = self.checkpoint(config).name
        for path in [path for path in files_in(self.checkpoints, "*") if name in path.name]:
            path.unlink(missing_ok=True)

    def tidy(self) -> None:
        """Remove the folder of checkpoints, if it is empty."""
        with suppress(OSError), self._lock:
            self.checkpoints.rmdir()

    def refuse_foreign_files(self) -> None:
        """Refuse a folder without results in which a report would overwrite a file."""
        stems = [*self.plots, *(f"{self.prefix}{s}-*" for s in ("table", "measured", "against"))]
        names = [f"{stem}.{ending}" for stem in stems for ending in FORMATS]
        names += [f"{self.name}.csv", f"{self.prefix}measurements.csv", self.report_name]
        found = [path.name for name in names for path in self.path.glob(name)]
        # Asked last: another command may be writing these files now, but its results come first.
        if not self._recent.exists() and not self.json.exists():
            refuse_overwriting(self.path, found)

    def _clear_after_kill(self) -> None:
        """Delete half-written files, and the checkpoints of finished runs. Hold the lock for it."""
        if files_in(self.checkpoints, "plan-*.lock"):  # another command is at work
            return
        for start in (f".{self.name}.", f".{self.report_name}.", "checkpoints/.", "models/*/."):
            for path in self.path.glob(f"{start}*.partial"):
                path.unlink(missing_ok=True)
        begun: list[Any] = [entry.config for entry in self.begun()]
        done = {run.config: run.config for run in self.runs()} if begun else {}
        for config in begun:
            if config in done and not config.wants_more_than(done[config]):
                self.discard_checkpoint(config)

    def _unfinished(
        self, new: Sequence[Entry], varying: Sequence[str], planned: Sequence[Entry] = ()
    ) -> list[Any]:
        self.refuse_foreign_files()
        begun = [*self.begun()]  # before the finished runs, since one may finish meanwhile
        runs = self.runs()
        held = [*map(Entry.of, runs), *begun, *planned]
        found = other_settings(held, new, varying) or other_sources(held, new)
        require(not found, f"{self.path} holds runs with {'; '.join(found)}. Choose another --out")
        done = {run.config: run.config for run in runs}
        return [
            c.with_output_of(done.get(c, c))
            for c, _ in new
            if c not in done or c.wants_more_than(done[c])
        ]


def _entries(configs: Sequence[S], datasets: Sequence[Dataset]) -> list[Entry]:
    named = {dataset.name: dataset for dataset in datasets}
    return [Entry(config, sources_of(config, named.get(config.dataset))) for config in configs]
