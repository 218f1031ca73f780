"""Train on a sequence of tasks, for every combination of the list-valued options."""

import argparse
import math
from dataclasses import replace
from typing import Any

from minicl.cli import strategies
from minicl.cli.options import (
    Settings,
    add_data_options,
    add_running_options,
    load_from,
    resources_from,
    run_and_report,
)
from minicl.experiments import Config, ResultFolder, Sweep
from minicl.experiments.checks import CHOICES
from minicl.experiments.config import limit_runs
from minicl.nn.activations import ACTIVATIONS

SETTINGS = Settings(Config, CHOICES)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    setting = SETTINGS.add

    data = parser.add_argument_group("tasks")
    setting(data, "dataset", "see `minicl data list`, or give your own files", metavar="NAME|PATH")
    add_data_options(data)
    setting(data, "scenario", "how tasks are made from it")
    setting(
        data,
        "setting",
        "tasks share their classes; the network is told the task; or each brings new classes",
    )
    setting(data, "tasks", "how many; rotations go up in steps of 22.5 degrees")
    setting(data, "train_size", "training examples per task (default: all)", type=int, metavar="N")
    setting(data, "validation", "for tuning: test on this share of the training set instead")
    setting(data, "pad", "pixels of zeros around each image")
    setting(data, "standardise", "give the inputs mean 0 and SD 1")

    model = parser.add_argument_group("network")
    axes: list[tuple[str, type, list[Any], str]] = [
        ("widths", int, [32, 128, 512], "units in each hidden layer"),
        ("depths", int, [1], "numbers of hidden layers"),
        ("alphas", float, [1.0], "shares of each hidden layer's rows that a task uses"),
        ("seeds", int, [0], "seeds of the weights, masks and batch order"),
    ]
    for name, kind, default, meaning in axes:
        text = f"{meaning} (default: {' '.join(map(str, default))})"
        model.add_argument(
            f"--{name}", type=kind, nargs="+", default=default, metavar=name[0].upper(), help=text
        )
    setting(model, "exact_masks", "exactly alpha * width active rows")
    setting(model, "heads", "output layers")
    setting(model, "input_layers", "input layers")
    setting(
        model, "activation", f"{', '.join(ACTIVATIONS)}, or your own FILE.py:CLASS", metavar="NAME"
    )
    model.add_argument("--no-bias", dest="bias", action="store_false", help="leave out all biases")

    residual = parser.add_argument_group("residual networks")
    setting(residual, "network", "plain, or with dense or convolutional residual blocks")
    setting(residual, "blocks", "in a stage; give several, and it grows", type=int, nargs="+")
    setting(residual, "grow", "when")
    setting(residual, "tolerance", "the trigger's rise in the Lipschitz constant")
    setting(
        residual, "window", "the trigger's epochs to smooth over (default: 10 in 164)", type=int
    )
    setting(residual, "reserve", "its epochs for the final depth (default: 30 in 164)", type=int)

    training = parser.add_argument_group("training")
    setting(training, "optimizer", "the update rule")
    setting(training, "lr", "learning rate (default: 0.01, or 0.001 for Adam)", type=float)
    setting(training, "momentum", "for SGD", metavar="M")
    setting(training, "weight_decay", "L2 penalty", metavar="L")
    setting(training, "epochs", "per task")
    setting(training, "batch_size", "examples per step")
    setting(training, "keep_optimizer", "keep its state, such as momentum, from task to task")
    setting(training, "eval_every", "also test every N steps, for learning curves", type=int)
    setting(training, "joint", "also train on all tasks at once, for JA")

    strategies.add_arguments(parser)
    add_running_options(parser)


def main(args: argparse.Namespace) -> None:
    bases = strategies.variants(Config(**SETTINGS.given(args)), args)
    axes = args.widths, args.depths, args.alphas, args.seeds
    limit_runs(len(bases) * math.prod(map(len, axes)))
    configs = [config for base in bases for config in base.grid(*axes)]
    resources, dataset = resources_from(args), load_from(args, args.dataset)
    configs = [replace(config, dataset=dataset.name) for config in configs]
    run_and_report(Sweep(configs, [dataset], ResultFolder(args.out), resources, strategies.VARYING))
