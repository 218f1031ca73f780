"""The options that several commands share."""

import argparse
from dataclasses import fields
from typing import Any, get_args, get_origin, get_type_hints

from minicl.backend import BACKENDS
from minicl.data import Dataset, load_dataset
from minicl.experiments import Resources, Sweep, raise_failures
from minicl.experiments.engine import Settings
from minicl.output import as_typed


def add_settings(parser: argparse.ArgumentParser, settings: type[Settings]) -> dict[str, Any]:
    """Add an option for each declared setting. Returns the groups of options, by their titles."""
    groups: dict[str, Any] = {"data": parser.add_argument_group("data")}
    groups["data"].add_argument(
        "--dataset",
        default="mnist",
        metavar="NAME|PATH",
        help="see `minicl data list`, or give your own files (default: mnist)",
    )
    add_data_options(groups["data"])
    hints = get_type_hints(settings)
    for field in [field for field in fields(settings) if field.metadata]:
        declared, hint = field.metadata["declared"], hints[field.name]
        kind, text = (get_args(hint) or [hint])[0], declared.help  # of `int | None`, int
        options: dict[str, Any] = {"nargs": "+", "type": kind}
        options["metavar"] = {int: "N", float: "X"}.get(kind, "NAME")
        if kind is bool:
            actions: dict[Any, str] = {False: "store_true", True: "store_false"}
            options = {"action": actions.get(field.default, argparse.BooleanOptionalAction)}
        elif declared.plugin:
            text += f": {', '.join(declared.choices)}, or your own FILE.py:{declared.plugin}"
        elif declared.choices:
            options = {"nargs": "+", "type": str.lower, "choices": declared.choices}
        if kind is not bool and (usual := as_typed(declared.listed or field.default)) not in (
            "",
            None,
        ):
            text += f" (default: {usual})"
        if declared.group not in groups:
            groups[declared.group] = parser.add_argument_group(declared.group)
        flags = declared.flags or [f"--{field.name.replace('_', '-')}"]
        groups[declared.group].add_argument(
            *flags, dest=field.name, default=None, help=text, **options
        )
    return groups


def lists_from(args: argparse.Namespace, settings: type[Settings]) -> dict[str, list[Any]]:
    """Return the values of each setting that was given, for `combinations`."""
    lists, hints = {}, get_type_hints(settings)
    for field in [field for field in fields(settings) if field.metadata]:
        given = getattr(args, field.name)
        if given is None:
            given = list(field.metadata["declared"].listed)
        elif get_origin(hints[field.name]) is tuple:  # all the values together are one setting
            given = [tuple(given)]
        if given != []:
            lists[field.name] = given if isinstance(given, list) else [given]
    return lists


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
