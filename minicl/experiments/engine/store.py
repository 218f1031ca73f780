"""The JSON file of a folder's finished runs, and the CSV files that are made from it.

Writing the whole file after each of N runs would take time N². So a run first gets a small file
of its own, and those are merged into the large one from time to time.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar, Generic

from filelock import FileLock

from minicl.errors import InputError, require
from minicl.experiments.engine.measured import tidy_rows
from minicl.experiments.engine.pace import Pace
from minicl.experiments.engine.record import R
from minicl.files import files_in, if_possible, write_text
from minicl.output import output_folder, write_csv

FORMAT = 1
SMALL_BYTES = 100_000  # a JSON file up to this size is written again after every run
Reproductions = dict[str, list[str]]  # for each preset in the folder, its `members`


class Store(Generic[R]):
    """Keeps finished runs in the folder `path`. Several processes may use it at once."""

    record: type[R]
    name: ClassVar[str]  # of the .json and .csv files
    prefix: ClassVar[str]  # of the other files, so that two kinds can share a folder

    def __init__(self, path: str | Path | None = None) -> None:
        self.path = output_folder(path)
        self.json = self.path / f"{self.name}.json"
        self._recent, self._pace = self.path / f"{self.name}-recent", Pace()
        self._lock = FileLock(self.path / ".lock")

    def runs(self) -> list[R]:
        """Return the finished runs."""
        return self.read()[0]

    def keep(self, run: R) -> None:
        """Save a finished run. It may reach the JSON file only at a later `merge`."""
        with self._lock:
            self._recent.mkdir(exist_ok=True)
            write_text(self._recent / f"{run.config.key}.json", _as_json(run))
        if self._pace.due or not self.json.exists() or self.json.stat().st_size < SMALL_BYTES:
            # Windows cannot replace a file that another program is reading. The next turn will do.
            with self._pace.writing(), suppress(PermissionError):
                self.merge()

    def merge(self) -> None:
        """Bring every finished run into the JSON file."""
        if self._recent.exists():
            with self.updating():
                pass

    def add_reproduction(self, name: str, members: list[str]) -> None:
        """Have the report give the preset `name` a section. See `Preset.select` for `members`."""
        with self.updating() as (_, reproductions):
            reproductions[name] = list(dict.fromkeys([*reproductions.get(name, []), *members]))

    @contextmanager
    def updating(self) -> Iterator[tuple[list[R], Reproductions]]:
        """Lend the runs and the presets to a `with` block, and then write them as it left them."""
        self.path.mkdir(parents=True, exist_ok=True)
        with self._lock:
            runs, reproductions = self.read()
            yield runs, reproductions
            runs = _latest(runs)
            header = f'"format": {FORMAT}, "reproductions": {json.dumps(reproductions)}'
            lines = ",\n".join(map(_as_json, runs))  # one run to a line
            write_text(self.json, f'{{{header}, "runs": [\n{lines}\n]}}\n')
            if self._recent.exists():
                for path in self._recent.iterdir():
                    path.unlink()
                self._recent.rmdir()
            rows = [run.csv_row() | {"run": run.config.key} for run in runs]
            self._write_csv(self.name, rows)
            self._write_csv(f"{self.prefix}measurements", tidy_rows(runs))

    def _write_csv(self, name: str, rows: list[dict[str, Any]]) -> None:
        path = self.path / f"{name}.csv"
        with if_possible(path):
            if rows or path.exists():
                write_csv(path, rows)

    def read(self) -> tuple[list[R], Reproductions]:
        """Return the finished runs, and the presets that they are from."""
        recent = []
        for path in files_in(self._recent, "*.json"):  # first, as a merge may move them
            with suppress(FileNotFoundError), _reading(path):
                recent.append(self.record.from_json(json.loads(path.read_bytes())))
        if not self.json.exists():
            return _latest(recent), {}
        with _reading(self.json):
            stored = json.loads(self.json.read_bytes())
            require(stored["format"] == FORMAT, f"format {stored['format']} needs a newer minicl")
            runs = [*map(self.record.from_json, stored["runs"]), *recent]
            return _latest(runs), stored.get("reproductions", {})


def _latest(runs: list[R]) -> list[R]:
    """Keep the last of any runs with the same settings, and sort them."""
    return sorted({run.config: run for run in runs}.values(), key=lambda run: run.config.place())


def _as_json(run: Any) -> str:
    text = json.dumps(run.to_json())
    if "NaN" in text or "Infinity" in text:  # which JSON does not have: they become null
        text = json.dumps(json.loads(text, parse_constant=lambda _: None))
    return text


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} cannot be read as minicl's results ({error}); choose another folder"
        ) from error
