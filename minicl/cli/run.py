"""Train on a sequence of tasks, for every combination of the values that you list."""

import argparse

from minicl.cli import strategies
from minicl.cli.options import (
    add_running_options,
    add_settings,
    lists_from,
    load_from,
    resources_from,
    run_and_report,
)
from minicl.experiments import Config, ResultFolder, Sweep
from minicl.experiments.engine.grid import combinations


def add_arguments(parser: argparse.ArgumentParser) -> None:
    strategies.add_arguments(add_settings(parser, Config)["strategies"])
    add_running_options(parser)


def main(args: argparse.Namespace) -> None:
    lists = lists_from(args, Config)
    lists = {k: v for k, v in lists.items() if k not in ("strategy", "strength", "buffer_size")}
    configs = [
        c for values in combinations(lists) for c in strategies.variants(Config(**values), args)
    ]
    resources, dataset = resources_from(args), load_from(args, args.dataset)
    configs = sorted((c.replace(dataset=dataset.name) for c in configs), key=Config.place)
    run_and_report(Sweep(configs, [dataset], ResultFolder(args.out), resources, strategies.VARYING))
