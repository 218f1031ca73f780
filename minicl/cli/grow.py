"""Train residual networks that grow in depth, beside ones that stay shallow or start deep."""

import argparse
from dataclasses import replace
from typing import Any

from minicl.cli.options import (
    Settings,
    add_data_options,
    add_running_options,
    load_from,
    resources_from,
    run_and_report,
)
from minicl.errors import require
from minicl.experiments.depth import SCHEDULES, GrowthConfig, GrowthFolder, GrowthSweep
from minicl.experiments.depth.config import CHOICES
from minicl.nn.resnets import CIFAR_WIDTHS, blocks_for_depth

SETTINGS = Settings(GrowthConfig, CHOICES)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = SETTINGS.add
    numbers: dict[str, Any] = {"type": int, "nargs": "+", "metavar": "N"}

    data = parser.add_argument_group("data")
    add(data, "dataset", "see `minicl data list`, or give your own files", metavar="NAME|PATH")
    add_data_options(data)
    add(data, "train_size", "training examples (default: all)", type=int, metavar="N")
    add(data, "validation", "test on this share of the training set instead", metavar="SHARE")
    add(data, "mix_rotations", "turn the images by 0 to 90 degrees, for a harder task")
    add(data, "crop", "move each image by up to N pixels, anew in each epoch")
    add(data, "flip", "mirror half of the images, anew in each epoch")

    model = parser.add_argument_group("network")
    add(model, "network", "the kind of block")
    add(model, "widths", "of each stage (default: 24 if dense, 16 32 64 if conv)", **numbers)
    depth = model.add_mutually_exclusive_group()
    add(depth, "blocks", "in a stage, at each depth", **numbers)
    depth.add_argument("--depths", help="or the depths in layers, such as 20 38 74", **numbers)
    add(model, "time", "T, which makes the step h = T / blocks", metavar="T")
    add(model, "batch_norm", "default: only if conv", action=argparse.BooleanOptionalAction)

    growth = parser.add_argument_group("growth")
    growth.add_argument(
        "--schedules",
        "--schedule",
        nargs="+",
        choices=SCHEDULES,
        type=str.lower,
        help="a run for each (default: adaptive, or fixed if --grow-at is given)",
    )
    add(growth, "method", "where the new blocks come from")
    add(growth, "grow_at", "fixed: grow after these epochs (default: evenly spaced)", **numbers)
    add(growth, "tolerance", "adaptive: grow when the Lipschitz constant has risen by this factor")
    add(growth, "window", "adaptive: epochs to smooth over (default: 10 in 164)", type=int)
    add(growth, "reserve", "adaptive: epochs for the final depth (default: 30 in 164)", type=int)

    training = parser.add_argument_group("training")
    add(training, "lr", "SGD's learning rate")
    add(training, "lr_schedule", "how it changes")
    add(training, "lr_floor", "where a cosine ends")
    add(training, "milestones", "epochs after which a step falls or a cosine restarts", **numbers)
    add(training, "momentum", "for SGD")
    add(training, "weight_decay", "L2 penalty")
    add(training, "epochs", "at all depths together")
    add(training, "batch_size", "examples per step")
    training.add_argument("--seeds", default=[0], help="a run for each (default: 0)", **numbers)

    add_running_options(parser)


def main(args: argparse.Namespace) -> None:
    schedules = args.schedules or ["fixed" if args.grow_at else "adaptive"]
    require("fixed" in schedules or not args.grow_at, "--grow-at is for the schedule `fixed`")
    if args.depths:
        stages = len(args.widths or CIFAR_WIDTHS) if args.network == "conv" else 1
        args.blocks = [blocks_for_depth(depth, stages) for depth in args.depths]
    first = GrowthConfig(**SETTINGS.given(args), schedule=schedules[0])
    configs = first.compared(schedules, args.seeds)
    resources, dataset = resources_from(args), load_from(args, args.dataset)
    configs = [replace(config, dataset=dataset.name) for config in configs]
    run_and_report(GrowthSweep(configs, dataset, GrowthFolder(args.out), resources))
