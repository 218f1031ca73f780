"""Choosing the runs for a report: joining several folders, and dropping runs from one."""

import shutil
from collections.abc import Sequence, Set
from pathlib import Path
from typing import Any

from minicl.errors import require
from minicl.experiments.engine.conflicts import Entry, other_sources
from minicl.experiments.engine.folder import Folder
from minicl.experiments.engine.report import Report
from minicl.experiments.engine.selection import matching


def join(folders: Sequence[Folder[Any, Any]], into: Folder[Any, Any]) -> None:
    """Copy the runs of `folders` to the folder `into`. Of runs with equal settings, one is kept.

    Refuses runs in which one name stands for different data, plug-ins or defaults.
    """
    into.refuse_foreign_files()
    held = {run.config: run for run in into.runs()}
    presets: list[tuple[str, list[str]]] = []
    origins = {}
    for folder in folders:
        runs, reproductions = folder.read()
        found = other_sources([*map(Entry.of, runs)], [*map(Entry.of, held.values())])
        reason = "; ".join(found).replace("an earlier", "another")
        require(not found, f"{folder.path} holds runs with {reason}, so it cannot be joined")
        presets += reproductions.items()
        for run in runs:
            if run.config not in held or run.config.wants_more_than(held[run.config].config):
                held[run.config], origins[run.config] = run, folder
    for config, folder in origins.items():
        if _models(folder, config).is_dir():
            shutil.copytree(_models(folder, config), _models(into, config), dirs_exist_ok=True)
    with into.updating() as (runs, _):
        runs += [held[config] for config in origins]
    for name, members in presets:
        into.add_reproduction(name, members)


def drop(folder: Folder[Any, Any], terms: Sequence[str]) -> tuple[int, Path]:
    """Move the runs that match `terms`, such as ["seed=2"], to the subfolder dropped/.

    Unfinished runs that match are deleted. Returns the number of both, and the subfolder.
    """
    begun = [entry.config for entry in folder.begun()]
    chosen = set(matching([*(run.config for run in folder.runs()), *begun], terms))
    for config in chosen.intersection(begun):
        folder.discard_checkpoint(config)
    return len(chosen), set_aside(folder, chosen)


def set_aside(folder: Folder[Any, Any], chosen: Set[Any]) -> Path:
    """Move the finished runs with the `chosen` settings to a subfolder, and return that."""
    with folder.updating() as (runs, _):
        gone = [run for run in runs if run.config in chosen]
        # An earlier drop may hold the same settings, with other code. Neither is to be lost.
        place, number = type(folder)(folder.path / "dropped"), 1
        while chosen & {run.config for run in place.runs()}:
            number += 1
            place = type(folder)(folder.path / f"dropped-{number}")
        with place.updating() as (dropped, _):
            dropped += gone
        for run in [run for run in gone if _models(folder, run.config).is_dir()]:
            shutil.move(_models(folder, run.config), _models(place, run.config))
        runs[:] = [run for run in runs if run.config not in chosen]
    if not runs:  # so there will be no new report to take the place of the old one
        Report(folder.path).write(folder.report_name, "Every run has been dropped")
    return place.path


def _models(folder: Folder[Any, Any], config: Any) -> Path:
    return folder.path / "models" / folder.checkpoint(config).stem
