"""Reproduce a table or figure of a paper, and test its claims."""

import argparse
import sys
import warnings
from collections.abc import Sequence

from minicl.backend import select_backend
from minicl.cli.options import (
    add_data_options,
    add_report_options,
    add_running_options,
    load_from,
    resources_from,
    run_and_report,
)
from minicl.data import Dataset
from minicl.data.formats.listing import NotFoundError
from minicl.errors import require
from minicl.experiments.engine import Preset, Scale, Sweep
from minicl.experiments.engine.presets import PRESETS, preset_named
from minicl.experiments.engine.sweep import raise_failures
from minicl.experiments.engine.timing import in_words


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="such as table1a")
    parser.add_argument("--list", action="store_true", help="list the names")
    size = parser.add_argument_group("size")
    size.add_argument("--min-width", type=int, default=32, metavar="W", help="default: 32")
    size.add_argument("--max-width", type=int, metavar="W", help="default: the paper's widest")
    size.add_argument(
        "--joint-max-width", type=int, metavar="W", help="measure JA only up to here; 0 for never"
    )
    size.add_argument(
        "--seeds",
        type=int,
        nargs="+",
        metavar="S",
        help="the seeds themselves (default: 0, or the several that a preset compares)",
    )
    size.add_argument(
        "--quick",
        action="store_true",
        help="fewer examples and narrower or shorter runs, for a first look",
    )
    size.add_argument(
        "--paper-size", action="store_true", help="LipGrow's own ResNets and epochs, for a GPU"
    )
    size.add_argument(
        "--estimate", action="store_true", help="say how long it would take, and stop"
    )
    data = parser.add_argument_group("data")
    data.add_argument(
        "--dataset",
        "--datasets",
        action="extend",
        nargs="+",
        metavar="NAME|PATH",
        help="default: those of the paper's that are here",
    )
    add_data_options(data)
    add_report_options(parser)
    add_running_options(parser)


def main(args: argparse.Namespace) -> None:
    if args.list:
        for name, preset in PRESETS.items():
            large = "".join(f"; {name} at the paper's size" for name in preset.paper_datasets)
            print(f"{name:<18} {preset.title} ({', '.join(preset.datasets)}{large})")
        return
    preset, resources = preset_named(args.name), resources_from(args)
    scale = Scale(args.quick, args.paper_size, args.min_width, args.max_width, args.joint_max_width)
    usual = (args.paper_size and preset.paper_datasets) or preset.datasets
    datasets, absent = _load(args, args.dataset or usual)
    configs = preset.configs(datasets, args.seeds or (), scale)
    sweep = Sweep(configs, datasets, preset.folder(args.out), resources, preset.varying)
    print(_forecast(sweep, preset), file=sys.stdout if args.estimate else sys.stderr)
    if not args.estimate:
        sweep.reproduction = preset.name, [*preset.members(sweep.configs), *absent]
        if preset.follow_up:
            raise_failures(sweep.run())
            configs = [*sweep.configs, *preset.next_configs(sweep.configs, sweep.folder.runs())]
            sweep = sweep.another(configs, sweep.folder, preset.varying)
            sweep.reproduction = preset.name, preset.members(configs)
        run_and_report(sweep, args, preset.name)


def _forecast(sweep: Sweep, preset: Preset) -> str:
    if not sweep.pending:
        return "Nothing is left to run."
    xp = select_backend("numpy" if sweep.resources.scheduler else sweep.backend)
    if preset.tuned:  # only the first seed tries every candidate
        first = [config for config in sweep.configs if config.seed == sweep.configs[0].seed]
        seconds = sweep.another(first, sweep.folder, preset.varying).estimate_seconds(xp)
        return (
            f"{len(first)} candidates to try on validation data: {in_words(seconds)} on this "
            "machine, one at a time, unless they are done. Then each seed tests the winners."
        )
    seconds = sweep.estimate_seconds(xp)
    runs = "1 run" if len(sweep.pending) == 1 else f"{len(sweep.pending)} runs"
    options = "--max-width, --joint-max-width" if "max_width" in preset.scales else "--seeds 0"
    advice = f" {options} and --quick shorten it." if seconds > 600 else ""
    return f"{runs} to do: {in_words(seconds)} on this machine, one at a time.{advice}"


def _load(args: argparse.Namespace, names: Sequence[str]) -> tuple[list[Dataset], list[str]]:
    """The datasets, and the names of any that the paper used but that are not here."""
    datasets, absent = [], {}
    for name in dict.fromkeys(names):
        try:
            datasets.append(load_from(args, name))
        except NotFoundError as error:
            absent[name] = error
    for reason in absent.values():
        if args.dataset or not datasets:
            raise reason
        warnings.warn(f"leaving a dataset out: {reason}", stacklevel=1)
    require(
        len({dataset.name for dataset in datasets}) == len(datasets),
        "two of the datasets have the same name; rename one",
    )
    return datasets, list(absent)
