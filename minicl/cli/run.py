"""Train on a sequence of tasks, for every combination of the values that you list."""

import argparse

from minicl.cli import options
from minicl.errors import require
from minicl.experiments import Config, ResultFolder, Sweep, grid
from minicl.experiments.runs.config import STRATEGY_SETTINGS
from minicl.experiments.runs.own import fitted
from minicl.plugins import is_plugin
from minicl.strategies import ALL_STRATEGIES
from minicl.strategies.catalog import options_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    groups = options.add_settings(parser, Config)
    options.add_task_column(groups["data"])
    listing = "; ".join(
        " ".join([name, *(f"{key}={value}" for key, value in options_of(name).items())])
        for name in ALL_STRATEGIES
    )
    groups["strategies"].description = f"With their options and defaults: {listing}."
    options.add_tuning_options(parser)
    options.add_report_options(parser)
    options.add_running_options(parser)


def main(args: argparse.Namespace) -> None:
    validation, resources = options.validation_from(args), options.resources_from(args)
    lists, dataset = options.lists_from(args, Config), options.load_from(args, *args.dataset)
    # Of a stream, the data and the flags below choose the tasks that it is made from.
    source = "stream_of" if [*map(str.lower, args.scenario or ())] == ["stream"] else "scenario"
    if source == "stream_of":
        require(args.epochs in (None, [1]), "a stream is seen only once; leave out --epochs")
    if dataset.task_names:
        lists.setdefault(source, ["given"])
        lists.setdefault("tasks", [len(dataset.task_names)])
        unused = [name for name in lists[source] if name.lower() != "given" and not is_plugin(name)]
        require(
            not unused, f"the data names its own tasks, so leave out --scenario {' '.join(unused)}"
        )
    if args.class_order:
        lists.setdefault(source, ["split"])
    if args.angles:
        if source == "stream_of":
            lists.setdefault(source, ["rotated"])
        lists.setdefault("tasks", [len(args.angles)])
        require(lists["tasks"] == [len(args.angles)], "--angles gives the tasks; leave out --tasks")
    configs = grid(Config, options.options_from(args), dataset=[dataset.name], **lists)
    configs = [fitted(c, dataset, bool(args.tasks), bool(args.width)) for c in configs]
    varying = [*STRATEGY_SETTINGS, "hooks"]
    sweep = Sweep(configs, [dataset], ResultFolder(args.out), resources, varying)
    options.run_and_report(sweep, args, validation=validation)
