"""The `minicl` command. Each subcommand's module parses its arguments and does little else."""

import argparse
from collections.abc import Sequence

import minicl
from minicl.cli import course, data, doctor, grow, predict, report, reproduce, run
from minicl.experiments import plain_errors


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="minicl", description=minicl.__doc__)
    parser.add_argument("--version", action="version", version=f"minicl {minicl.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (run, grow, reproduce, report, predict, course, data, doctor):
        name = module.__name__.rpartition(".")[2]
        summary = str(module.__doc__)
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(main=module.main)
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    args = make_parser().parse_args(argv)
    with plain_errors():
        args.main(args)
