"""The options that several commands share."""

import argparse
import re
import warnings
from dataclasses import fields
from typing import Any, get_args, get_origin, get_type_hints

from minicl.backend import BACKENDS
from minicl.data import Choices, Dataset, load_datasets
from minicl.errors import require
from minicl.experiments import Config, Resources, Sweep, raise_failures
from minicl.experiments.engine import Settings
from minicl.experiments.engine.declaring import PLUGINS
from minicl.experiments.engine.presets import PRESETS
from minicl.experiments.engine.report import FORMATS
from minicl.experiments.engine.selection import matches, matching
from minicl.experiments.engine.tuning import VALIDATION, tune
from minicl.output import as_typed


def add_settings(parser: argparse.ArgumentParser, settings: type[Settings]) -> dict[str, Any]:
    """Add an option for each declared setting. Returns the groups of options, by their titles."""
    groups: dict[str, Any] = {"data": parser.add_argument_group("data")}
    several = "; several are a task each" if settings is Config else ""
    groups["data"].add_argument(
        "--dataset",
        "--datasets",
        nargs="+" if several else None,
        default=["mnist"] if several else "mnist",
        metavar="NAME|PATH",
        help=f"see `minicl data list`, or give your own files{several} (default: mnist)",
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
        elif declared.alone:
            options = {"nargs": "?", "const": declared.alone, "choices": declared.choices}
            options["type"] = str.lower
        elif declared.plugin and not declared.choices:
            options |= {"action": "extend", "metavar": f"FILE.py:{declared.plugin}"}
        elif declared.plugin:
            text += f": {', '.join(declared.choices)}, or your own FILE.py:{declared.plugin}"
        elif declared.choices:
            options = {"nargs": "+", "type": str.lower, "choices": declared.choices}
        usual = as_typed(declared.listed or field.default)
        if kind is not bool and usual not in ("", None):
            text += f" (default: {usual})"
        if declared.group not in groups:
            groups[declared.group] = parser.add_argument_group(declared.group)
        flags = declared.flags or [f"--{field.name.replace('_', '-')}"]
        groups[declared.group].add_argument(
            *flags, dest=field.name, default=None, help=text, **options
        )
    groups[PLUGINS].add_argument(
        "--option",
        "--options",
        dest="options",
        action="extend",
        nargs="+",
        default=[],
        metavar="[NAME.]KEY=VALUE",
        help="of a strategy or a plug-in, such as si.damping=0.001; more numbers make a list",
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


def options_from(args: argparse.Namespace) -> list[str]:
    """Return --option's assignments. In "damping=1 2", the 2 becomes "damping=2"."""
    assignments: list[str] = []
    for item in args.options:
        follows = assignments and re.fullmatch(r"[-+.\d][-+.\deE]*", item)
        assignments.append(f"{assignments[-1].partition('=')[0]}={item}" if follows else item)
    return assignments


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
    # The rest override what minicl decides about your own data: see `Choices`.
    add = group.add_argument
    add("--files", nargs="+", metavar="PATTERN", help="read only these files, such as '*.png'")
    add("--header", action=argparse.BooleanOptionalAction, help="whether your table has one")
    add("--kind", choices=["images", "table"], type=str.lower, help="what your examples are")
    add("--axes", type=str.lower, help="of your array of images, such as nchw or nhwc")
    add("--image-size", type=int, metavar="N", help="resize your images to N by N")
    add(
        "--label-column",
        metavar="COLUMN",
        help="of your table: a name, or a number from 1; or an array, or a level of folders",
    )
    add("--classes", type=int, metavar="N", help="confirm that your labels are N classes")
    add("--features", nargs="+", metavar="COLUMN", help="names, numbers, or ranges such as 2-9")
    add(
        "--scale",
        type=lambda text: _number_or_text(text.lower().replace("ize", "ise")),
        metavar="X|standardise",
        help="divide your values by X, or give each column mean 0 and deviation 1",
    )
    add(
        "--test-set",
        type=lambda text: text if text.isdecimal() else _number_or_text(text),
        metavar="SHARE|NAME",
        help="the share of your data to hold out, or the file, folder or array to test on",
    )


def add_task_column(group: Any) -> None:
    group.add_argument(
        "--task-column", metavar="COLUMN", help="of your table: it names each row's task"
    )


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def load_from(args: argparse.Namespace, *names: str) -> Dataset:
    choices = {field.name: getattr(args, field.name, None) for field in fields(Choices)}
    return load_datasets(names, args.data_dir, args.download, mirror=args.mirror, **choices)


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


def add_report_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("report")
    group.add_argument(
        "--format",
        "--formats",
        dest="formats",
        action="extend",
        nargs="+",
        default=[],
        type=lambda text: text.lower().replace("latex", "tex"),
        choices=FORMATS,
        help="also write the plots as PDF or SVG, and the tables as LaTeX",
    )
    group.add_argument(
        "--baseline",
        nargs="+",
        default=[],
        metavar="[SETTING=]VALUE",
        help="the runs to compare the others with, such as replay or lr=0.01",
    )


def add_tuning_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("tuning")
    group.add_argument(
        "--tune",
        nargs="*",
        metavar="NAME",
        help="choose among the listed values on validation data, and test only the winners "
        "(default: all numbers but those of the data and the network's size)",
    )
    group.add_argument(
        "--tune-seeds", type=int, nargs="+", default=[], metavar="N", help="default: the first seed"
    )


def validation_from(args: argparse.Namespace) -> float:
    """Return the validation share for --tune. It is then no setting of the final runs."""
    require(args.tune is not None or not args.tune_seeds, "--tune-seeds needs --tune")
    if args.tune is None:
        return 0.0
    shares, args.validation = args.validation or [VALIDATION], None
    require(len(shares) == 1, "--tune takes one validation share")
    return shares[0]


def resources_from(args: argparse.Namespace) -> Resources:
    return Resources(
        backend=args.backend,
        fallback=not args.no_fallback,
        reference=args.reference,
        jobs=args.jobs,
        scheduler=args.scheduler,
    )


def run_and_report(
    sweep: Sweep, args: argparse.Namespace, preset: str | None = None, validation: float = 0.0
) -> None:
    """Tune if asked, run, and report. What did finish is reported even if some runs failed."""
    folder = sweep.folder
    if args.baseline:  # refused now if it matches no run
        matching([*sweep.configs, *(run.config for run in folder.runs())], args.baseline)
    try:
        if getattr(args, "tune", None) is not None:
            sweep = tune(sweep, args.tune, args.tune_seeds, validation, args.formats)
        elif preset and (own := PRESETS[preset]).tuned:
            sweep = tune(sweep, own.tuned, formats=args.formats, metric=own.tuned_for)
        failures = sweep.run()
    except KeyboardInterrupt:
        advice = f"To continue, repeat the command with --out {folder.path}"
        raise KeyboardInterrupt(advice) from None
    if done := [run.config for run in folder.runs()]:
        found = any(matches(config, args.baseline) for config in done)  # it may have lost or failed
        if not found:
            warnings.warn(f"no finished run has {' and '.join(args.baseline)}", stacklevel=1)
        print(folder.report(preset, args.formats, args.baseline if found else ()))
    raise_failures(failures)
