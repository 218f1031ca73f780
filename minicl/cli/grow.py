"""Train residual networks that grow in depth, beside ones that stay shallow or start deep."""

import argparse

from minicl.cli.options import (
    add_running_options,
    add_settings,
    lists_from,
    load_from,
    resources_from,
    run_and_report,
)
from minicl.errors import require
from minicl.experiments.depth import GrowthConfig, GrowthFolder, GrowthSweep
from minicl.experiments.engine.grid import combinations
from minicl.nn.resnets import CIFAR_WIDTHS, blocks_for_depth


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, GrowthConfig)["network"].add_argument(
        "--depths", type=int, nargs="+", metavar="N", help="or the depths in layers, as in 20 38 74"
    )
    add_running_options(parser)


def main(args: argparse.Namespace) -> None:
    if args.grow_at:
        args.schedule = args.schedule or ["fixed"]
        require("fixed" in args.schedule, "--grow-at is for the schedule `fixed`")
    if args.depths:
        require(not args.blocks, "give --blocks or --depths, not both")
        require(len(args.network or []) < 2, "--depths is for one kind of network; use --blocks")
        stages = len(args.widths or CIFAR_WIDTHS) if args.network == ["conv"] else 1
        args.blocks = [blocks_for_depth(depth, stages) for depth in args.depths]
    configs = [GrowthConfig(**values) for values in combinations(lists_from(args, GrowthConfig))]
    resources, dataset = resources_from(args), load_from(args, args.dataset)
    run_and_report(GrowthSweep(configs, dataset, GrowthFolder(args.out), resources))
