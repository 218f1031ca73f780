"""The options that several commands share."""

import argparse
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from typing import Any

from minicl.backend import BACKENDS
from minicl.data import Dataset, load_dataset
from minicl.experiments import Resources, Sweep
from minicl.experiments.depth import GrowthSweep
from minicl.experiments.output import as_typed
from minicl.experiments.running import raise_failures


@dataclass(frozen=True)
class Settings:
    """Options that each set the field of the same name in a configuration class."""

    config: Any
    choices: Mapping[str, Collection[str]]

    def add(self, group: Any, name: str, help: str, **options: Any) -> None:
        default = getattr(self.config, name)
        implied: dict[str, Any] = {}
        if name in self.choices:
            implied = {"choices": self.choices[name], "type": str.lower}
        elif default is False:
            implied = {"action": "store_true"}
        elif isinstance(default, int | float) or options.get("type") is int:
            kind = float if isinstance(default, float) else int
            implied = {"type": kind, "metavar": "N" if kind is int else "X"}
        shown = as_typed(default)
        if shown not in (None, "") and shown is not False:
            help += f" (default: {shown})"
        flag = f"--{name.replace('_', '-')}"
        group.add_argument(flag, default=default, help=help, **implied | options)

    def given(self, args: argparse.Namespace) -> dict[str, Any]:
        names = (field.name for field in fields(self.config))
        return {name: getattr(args, name) for name in names if name in args}


def add_data_dir(group: Any) -> None:
    group.add_argument(
        "--data-dir",
        metavar="DIR",
        help="where datasets are kept (default: $MINICL_DATA, or your cache folder)",
    )


def add_mirror(group: Any) -> None:
    group.add_argument(
        "--mirror",
        metavar="URL",
        help="download from here (default: $MINICL_MIRROR, or the publisher)",
    )


def add_data_options(group: Any) -> None:
    add_data_dir(group)
    group.add_argument(
        "--download", action="store_true", help="fetch a named dataset if it is missing"
    )
    add_mirror(group)
    group.add_argument(
        "--label-column", metavar="COLUMN", help="of your CSV: a name, or a number from 1"
    )
    group.add_argument("--image-size", type=int, metavar="N", help="resize your images to N by N")


def load_from(args: argparse.Namespace, name: str) -> Dataset:
    return load_dataset(
        name,
        args.data_dir,
        args.download,
        mirror=args.mirror,
        label_column=args.label_column,
        image_size=args.image_size,
    )


def add_running_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("running")
    group.add_argument(
        "--backend", choices=BACKENDS, type=str.lower, default="auto", help="default: auto"
    )
    group.add_argument("--no-fallback", action="store_true", help="make a missing GPU an error")
    group.add_argument("--reference", action="store_true", help="never use a fast path")
    group.add_argument(
        "--jobs", type=int, default=1, metavar="N", help="runs at a time (default: 1)"
    )
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    group.add_argument(
        "--out", metavar="DIR", help="give it again to continue (default: a new folder under runs/)"
    )


def resources_from(args: argparse.Namespace) -> Resources:
    return Resources(
        backend=args.backend,
        fallback=not args.no_fallback,
        reference=args.reference,
        jobs=args.jobs,
        scheduler=args.scheduler,
    )


def run_and_report(sweep: Sweep | GrowthSweep, preset: str | None = None) -> None:
    """What did finish is reported even if some runs failed."""
    try:
        failures = sweep.run()
    except KeyboardInterrupt:
        advice = f"To continue, repeat the command with --out {sweep.folder.path}"
        raise KeyboardInterrupt(advice) from None
    if sweep.folder.runs():
        print(sweep.folder.report(preset))
    raise_failures(failures)
