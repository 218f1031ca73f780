"""The options that several commands share."""

import argparse
from typing import Any

from minicl.backend import BACKENDS
from minicl.data import Dataset, load_dataset
from minicl.experiments import Resources, Sweep
from minicl.experiments.sweep import raise_failures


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


def run_and_report(sweep: Sweep, preset: str | None = None) -> None:
    """What did finish is reported even if some runs failed."""
    try:
        failures = sweep.run()
    except KeyboardInterrupt:
        advice = f"To continue, repeat the command with --out {sweep.folder.path}"
        raise KeyboardInterrupt(advice) from None
    if sweep.folder.runs():
        print(sweep.folder.report(preset))
    raise_failures(failures)
