"""Classify new examples with a saved model. Prints each one's class on a line."""

import argparse

from minicl.experiments import SavedModel


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a saved model, or a folder with one")
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="images, folders of images, arrays or tables"
    )
    parser.add_argument(
        "--task", metavar="TASK", help="the examples' task: a name, or a number from 1"
    )
    parser.add_argument("--files", action="store_true", help="add a tab and each example's file")
    parser.add_argument(
        "--plugins", action="store_true", help="allow running the FILE.py that the model names"
    )


def main(args: argparse.Namespace) -> None:
    saved = SavedModel(args.model, args.plugins)
    task = None if args.task is None else saved.task_number(args.task)
    if args.files:
        lines = [f"{name}\t{file}" for file, name in saved.predict_each(args.inputs, task)]
    else:
        lines = saved.predict_files(args.inputs, task)
    for line in lines:
        print(" ".join(line.splitlines()))
