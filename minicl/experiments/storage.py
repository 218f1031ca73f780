"""What every folder of runs does: a JSON file as the record, and checkpoints of runs under way."""

import hashlib
import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from filelock import FileLock

from minicl.errors import InputError, require
from minicl.experiments.output import output_folder, write_csv
from minicl.files import write_text


class Finished(Protocol):
    config: Any

    def to_json(self) -> dict[str, Any]: ...


R = TypeVar("R", bound=Finished)
Reproductions = dict[str, list[str]]  # for each preset in the folder, what tells which runs it has

FORMAT = 1


class Folder(Generic[R]):
    """Runs are saved one by one as they finish, so an interruption loses none of them.

    Without a `path`, a new folder is made under runs/.
    """

    name: str  # of the .json and .csv files

    def __init__(self, path: str | Path | None = None) -> None:
        self.path, self._named = output_folder(path), bool(path)
        self.json = self.path / f"{self.name}.json"
        self.checkpoints = self.path / "checkpoints"

    def checkpoint(self, config: Any) -> Path:
        """Where a run in progress is kept."""
        raise NotImplementedError

    def _from_json(self, stored: dict[str, Any]) -> R:
        raise NotImplementedError

    def _place(self, run: R) -> tuple[Any, ...]:
        """An order that does not depend on which run finished first."""
        raise NotImplementedError

    def _csv_row(self, run: R) -> dict[str, Any]:
        raise NotImplementedError

    def runs(self) -> list[R]:
        return self._read()[0]

    def prepare(self, reused: int) -> None:
        self.checkpoints.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=self.path).close()  # if it is read-only, fail before training
        if not self._named:  # said now, since a killed process has no last words
            print(f"If this is stopped, repeat it with --out {self.path}", file=sys.stderr)
        if reused:
            runs = "run" if reused == 1 else "runs"
            print(f"Reusing {reused} finished {runs} in {self.path}", file=sys.stderr)

    def save(self, run: R) -> None:
        with self._updating() as (runs, _):
            runs[:] = [other for other in runs if other.config != run.config] + [run]
        self.discard_checkpoint(run.config)

    def add_reproduction(self, name: str, members: list[str]) -> None:
        """Have the report give this preset a section."""
        with self._updating() as (_, reproductions):
            reproductions[name] = list(dict.fromkeys([*reproductions.get(name, []), *members]))

    def discard_checkpoint(self, config: Any) -> None:
        name = self.checkpoint(config).name
        for path in self.checkpoints.glob(f"*{name}*"):  # with any that a kill cut short
            path.unlink(missing_ok=True)

    def tidy(self) -> None:
        with suppress(OSError):  # it stays while any run is unfinished
            self.checkpoints.rmdir()

    def _read(self) -> tuple[list[R], Reproductions]:
        if not self.json.exists():
            return [], {}
        try:
            stored = json.loads(self.json.read_text(encoding="utf-8"))
            require(stored["format"] == FORMAT, f"format {stored['format']} needs a newer minicl")
            return [self._from_json(run) for run in stored["runs"]], stored.get("reproductions", {})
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
            runs.sort(key=self._place)
            header = f'"format": {FORMAT}, "reproductions": {json.dumps(reproductions)}'
            lines = ",\n".join(json.dumps(run.to_json()) for run in runs)  # one run to a line
            write_text(self.json, f'{{{header}, "runs": [\n{lines}\n]}}\n')
            if runs:
                write_csv(self.json.with_suffix(".csv"), [self._csv_row(run) for run in runs])


def key(config: Any) -> str:
    """A short name for a configuration. Settings at their defaults stay out of it, so that a new
    setting changes no name, and so does `joint`, which changes no other result."""
    settings = asdict(config).items()
    given = {k: v for k, v in settings if k != "joint" and v != getattr(type(config), k)}
    return hashlib.sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()[:12]
