"""Rebuild a folder's tables and plots from its results.json or growth.json."""

import argparse

from minicl.experiments import ResultFolder
from minicl.experiments.depth import GrowthFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR")


def main(args: argparse.Namespace) -> None:
    results, growth = ResultFolder(args.folder), GrowthFolder(args.folder)
    if growth.json.exists():
        print(growth.report())
    if results.json.exists() or not growth.json.exists():
        print(results.report())
