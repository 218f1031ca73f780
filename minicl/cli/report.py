"""Rebuild a folder's tables and plots from its results.json."""

import argparse

from minicl.experiments import ResultFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR")


def main(args: argparse.Namespace) -> None:
    print(ResultFolder(args.folder).report())
