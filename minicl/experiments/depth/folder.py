"""A folder of growth runs. growth.json is the record; all else is made from it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from minicl.data import Dataset
from minicl.errors import InputError, require
from minicl.experiments.depth.config import SCHEDULES, GrowthConfig
from minicl.experiments.depth.record import GrowthRun
from minicl.experiments.depth.report import REPORT_FILES, write_report
from minicl.experiments.output import refuse_overwriting
from minicl.experiments.storage import Folder, key
from minicl.growth.grower import in_words
from minicl.nn import load_notes


class GrowthFolder(Folder[GrowthRun]):
    name = "growth"

    def checkpoint(self, config: GrowthConfig) -> Path:
        return self.checkpoints / f"growth-{config.schedule}-seed{config.seed}-{key(config)}.npz"

    def unfinished(
        self, configs: Sequence[GrowthConfig], dataset: Dataset, varying: Sequence[str] = ()
    ) -> list[GrowthConfig]:
        """Refuses a folder whose runs differ in more than schedule, seed and `varying`."""
        if not self.json.exists():
            refuse_overwriting(self.path, ["growth.csv", *REPORT_FILES])
        runs, wanted = self.runs(), configs[0].shown()
        for config, digest in [*((run.config, run.data_digest) for run in runs), *self._begun()]:
            found = [
                f"{name} {value or 'unset'}, not {wanted[name] or 'unset'}"
                for name, value in config.shown().items()
                if name not in ("schedule", "seed", *varying) and value != wanted[name]
            ]
            if not found and digest != dataset.digest:
                found = [f"other contents of {dataset.name}"]
            require(
                not found, f"{self.path} holds runs with {'; '.join(found)}. Choose another --out"
            )
        done = {run.config for run in runs}
        return [config for config in configs if config not in done]

    def report(self, only: str | None = None) -> str:
        """Write the CSV, the plots and growth.md. Returns its text, or `only` that preset's."""
        require(self.runs(), f"there are no results in {self.path}")
        with self._updating() as (runs, presets):
            by_key = {key(run.config): run for run in runs}
            chosen = {
                name: [by_key[k] for k in keys if k in by_key] for name, keys in presets.items()
            }
            text = write_report(self.path, runs, chosen, only)
        self.tidy()
        return f"{text}\n\nResults, plots and growth.md are in {self.path}"

    def _begun(self) -> Iterator[tuple[GrowthConfig, str]]:
        for path in self.checkpoints.glob("growth-*.npz"):
            with suppress(InputError):  # a damaged one is replaced when its turn comes
                notes = load_notes(path)
                yield GrowthConfig(**notes["config"]), notes["data_digest"]

    def _from_json(self, stored: dict[str, Any]) -> GrowthRun:
        return GrowthRun.from_json(stored)

    def _place(self, run: GrowthRun) -> tuple[Any, ...]:
        return SCHEDULES.index(run.config.schedule), repr(run.config)

    def _csv_row(self, run: GrowthRun) -> dict[str, Any]:
        return {
            "schedule": run.config.schedule,
            "seed": run.config.seed,
            "accuracy": run.accuracy,
            "ppe": run.ppe,
            "train_seconds": run.train_seconds,
            "lipschitz_seconds": run.lipschitz_seconds,
            "backend": run.backend,
            "growths": in_words(run.growths),
        } | run.config.shown()
