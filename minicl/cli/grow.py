"""Train residual networks that grow in depth, beside ones that stay shallow or start deep."""

import argparse

from minicl.cli import options
from minicl.errors import require
from minicl.experiments.depth import GrowthConfig, GrowthFolder, GrowthSweep
from minicl.experiments.engine.grid import grid
from minicl.nn.resnets import CIFAR_WIDTHS, blocks_for_depth


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_settings(parser, GrowthConfig)["network"].add_argument(
        "--depths", type=int, nargs="+", metavar="N", help="or the depths in layers, as in 20 38 74"
    )
    options.add_tuning_options(parser)
    options.add_report_options(parser)
    options.add_running_options(parser)


def main(args: argparse.Namespace) -> None:
    if args.grow_at:
        args.schedule = args.schedule or ["fixed"]
        require("fixed" in args.schedule, "--grow-at is for the schedule `fixed`")
    if args.time and args.unit_step is None:
        args.unit_step = False
    if args.depths:
        require(not args.blocks, "give --blocks or --depths, not both")
        require(len(args.network or []) < 2, "--depths is for one kind of network; use --blocks")
        stages = len(args.widths or CIFAR_WIDTHS) if args.network == ["conv"] else 1
        args.blocks = [blocks_for_depth(depth, stages) for depth in args.depths]
    validation, resources = options.validation_from(args), options.resources_from(args)
    configs = grid(
        GrowthConfig, options.options_from(args), **options.lists_from(args, GrowthConfig)
    )
    dataset, varying = options.load_from(args, args.dataset), ["hooks", "options"]
    sweep = GrowthSweep(configs, dataset, GrowthFolder(args.out), resources, varying)
    options.run_and_report(sweep, args, validation=validation)
