"""Reproduce a table or figure of a paper, and test its claims."""

import argparse
import re
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace

from minicl.backend import select_backend
from minicl.cli.options import (
    add_data_options,
    add_running_options,
    load_from,
    resources_from,
    run_and_report,
)
from minicl.data import Dataset
from minicl.data.listing import NotFoundError
from minicl.errors import require, require_choice
from minicl.experiments import PRESETS, STUDIES, ResultFolder, Sweep, studies
from minicl.experiments.depth import APPENDIX, GrowthFolder, GrowthSweep, appendix
from minicl.experiments.estimate import in_words
from minicl.experiments.presets import QUICK_SIZE, QUICK_WIDTH, VARYING
from minicl.experiments.storage import key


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
    add_running_options(parser)


def main(args: argparse.Namespace) -> None:
    if args.list:
        _list()
        return
    name = _preset_named(args.name)
    if name in APPENDIX:
        _lipgrow(name, args)
    elif name in STUDIES:
        _study(name, args)
    else:
        _width_paper(name, args)


def _list() -> None:
    for name, preset in PRESETS.items():
        print(f"{name:<12} {preset.title} ({', '.join(preset.datasets)})")
    for name, experiment in APPENDIX.items():
        print(f"{name:<12} {experiment.title} (mnist; cifar10 at the paper's size)")
    for name, study in STUDIES.items():
        print(f"{name:<12} {study.title}")


def _preset_named(typed: str) -> str:
    """Only letters and digits count, so "Table 1a" will do."""
    require(typed, "name a table or figure; --list shows them")
    names = [*PRESETS, *APPENDIX, *STUDIES]
    by_letters = {re.sub(r"\W|_", "", name): name for name in names}
    name = by_letters.get(re.sub(r"\W|_", "", typed.lower()), typed)
    require_choice("the name", name, names)
    return name


def _lipgrow(name: str, args: argparse.Namespace) -> None:
    require(not (args.quick and args.paper_size), "give --quick or --paper-size, not both")
    resources = resources_from(args)
    dataset = _one_dataset(name, args, usual="cifar10" if args.paper_size else "mnist")
    size = appendix.size_for(args.paper_size, args.quick, dataset)
    configs = APPENDIX[name].configs(size, dataset.name, args.seeds or ())
    sweep = GrowthSweep(configs, dataset, GrowthFolder(args.out), resources, appendix.VARYING)
    _carry_out(sweep, name, [key(config) for config in configs], args)


def _study(name: str, args: argparse.Namespace) -> None:
    require(not args.paper_size, f"{name} has only one size, besides --quick")
    resources, dataset = resources_from(args), _one_dataset(name, args, usual="mnist")
    configs = STUDIES[name].configs(dataset.name, args.seeds or ())
    tasks = replace(configs[0], train_size=None).make_tasks(dataset)
    size = studies.QUICK_SIZE if args.quick else configs[0].train_size
    if size and size >= min(len(task.dataset.x_train) for task in tasks):
        size = None  # a small dataset is used whole
    configs = [replace(config, train_size=size) for config in configs]
    sweep = Sweep(configs, [dataset], ResultFolder(args.out), resources, studies.VARYING)
    _carry_out(sweep, name, [dataset.name], args)


def _one_dataset(name: str, args: argparse.Namespace, usual: str) -> Dataset:
    widths = (args.min_width, args.max_width, args.joint_max_width)
    require(widths == (32, None, None), f"{name} has no widths to choose from")
    require(len(args.dataset or []) < 2, f"{name} takes one dataset at a time")
    return load_from(args, args.dataset[0] if args.dataset else usual)


def _width_paper(name: str, args: argparse.Namespace) -> None:
    require(not args.paper_size, f"{name} has the paper's size already, unless you lower it")
    preset, resources = PRESETS[name], resources_from(args)
    max_width = QUICK_WIDTH if args.quick and args.max_width is None else args.max_width

    datasets, absent = _load(args, args.dataset or preset.datasets)
    configs = []
    for dataset in datasets:
        own = preset.configs(
            [dataset.name], args.seeds or [0], args.min_width, max_width, args.joint_max_width
        )
        size = QUICK_SIZE if args.quick and len(dataset.x_train) > QUICK_SIZE else None
        configs += [replace(config, train_size=size) for config in own]
    sweep = Sweep(configs, datasets, ResultFolder(args.out), resources, VARYING)
    _carry_out(sweep, name, [*sweep.datasets, *absent], args)


def _carry_out(
    sweep: Sweep | GrowthSweep, name: str, members: list[str], args: argparse.Namespace
) -> None:
    print(_forecast(sweep, name), file=sys.stdout if args.estimate else sys.stderr)
    if not args.estimate:
        sweep.folder.add_reproduction(name, members)
        run_and_report(sweep, name)


def _forecast(sweep: Sweep | GrowthSweep, name: str) -> str:
    if not sweep.pending:
        return "Nothing is left to run."
    xp = select_backend("numpy" if sweep.resources.scheduler else sweep.backend)
    seconds = sweep.estimate_seconds(xp)
    runs = "1 run" if len(sweep.pending) == 1 else f"{len(sweep.pending)} runs"
    options = "--max-width, --joint-max-width" if name in PRESETS else "--seeds 0"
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
