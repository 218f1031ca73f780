"""Keeps programs working that use the earlier modules of `data`, or their earlier arguments.

New code needs none of this: `load_dataset` and `from_arrays` do all that these functions did.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from minicl.backend import Array
from minicl.data import Choices, Dataset
from minicl.data.formats.listing import File
from minicl.data.own import arrays, folders, splits, tables
from minicl.data.own.files import read_files
from minicl.data.own.raw import Examples, Raw

Splits = tuple[Examples, Examples | None]


class Table(NamedTuple):
    x: Array
    y: Array
    columns: list[str] | None


def assemble(train: Examples, test: Examples | None, name: str) -> Dataset:
    return arrays.assemble(Raw([train, test] if test else [train], {}, name), Choices())


def by_role(files: Sequence[File], folders_only: bool = False) -> tuple[list[File], list[File]]:
    return splits.by_name(files, None, (lambda *_: True) if folders_only else None)


def read_class_folders(files: Sequence[File], path: Path, size: int | None) -> Splits:
    train, *test = folders.read_folders(files, str(path), Choices(image_size=size), {})[0].parts
    return train, test[0] if test else None


def read_own(
    path: Path, files: Sequence[File], name: str, label_column: str | None, image_size: int | None
) -> Dataset:
    choices = Choices(label_column=label_column, image_size=image_size)
    return arrays.assemble(read_files(path, files, choices)._replace(name=name), choices)


def read_table(file: File, label_column: str | None = None) -> Table:
    raw = tables.read_tables([file], Choices(label_column=label_column), {})
    (x, y, _), (_, names, origin) = raw.parts[0], raw.columns or ("", None, ())
    return Table(x + origin if origin else x, y.astype(str), list(names) if names else None)


# An earlier module: those that now hold its names, and what else it had.
MOVED: dict[str, tuple[str, list[Any]]] = {
    "arrays": ("own.splits own.arrays", [assemble]),
    "download": ("readers.download", []),
    "folders": ("own.folders", [by_role, read_class_folders]),
    "idx": ("formats.idx", []),
    "images": ("formats.images", []),
    "labels": ("own.labels", []),
    "layouts": ("readers.layouts", []),
    "limits": ("formats.limits", []),
    "listing": ("formats.listing", [splits.role]),
    "rows": ("formats.rows", []),
    "sources": ("readers.sources", []),
    "tables": ("own.evidence own.numbers own.tables", [read_table, Table]),
}

for earlier, (homes, adapted) in MOVED.items():
    modules = [import_module(f"minicl.data.{home}") for home in homes.split()]
    module = ModuleType(f"minicl.data.{earlier}") if modules[1:] else modules[0]
    for home in modules:
        vars(module).update({key: value for key, value in vars(home).items() if key[0] != "_"})
    vars(module).update({thing.__name__: thing for thing in adapted})
    sys.modules[f"minicl.data.{earlier}"] = module
    setattr(sys.modules["minicl.data"], earlier, module)

# `own` was one file, and is now a package.
vars(sys.modules["minicl.data.own"]).update(read_own=read_own, Splits=Splits)
