"""Make a folder's tables and plots again, join several folders, or drop runs from one."""

import argparse
import sys

from minicl.cli.options import add_report_options
from minicl.errors import require
from minicl.experiments import drop, join
from minicl.experiments.engine.folder import KINDS
from minicl.experiments.engine.selection import matches, matching
from minicl.output import output_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="+", metavar="DIR")
    parser.add_argument(
        "--out", metavar="DIR", help="join the folders here (default: a new one under runs/)"
    )
    parser.add_argument(
        "--drop",
        nargs="+",
        metavar="[SETTING=]VALUE",
        help="move the runs that match, such as seed=2, to the subfolder dropped/",
    )
    add_report_options(parser)


def main(args: argparse.Namespace) -> None:
    found = {
        kind: [f for f in map(kind, args.folder) if f.json.exists() or f.runs() or any(f.begun())]
        for kind in KINDS.values()
    }
    paths = {folder.path for folders in found.values() for folder in folders}
    for name in args.folder:
        require(output_folder(name) in paths, f"there are no results in {name}")
    out = output_folder(args.out) if args.out or len(args.folder) > 1 else None
    found = {kind: folders for kind, folders in found.items() if folders}
    configs = [run.config for folders in found.values() for f in folders for run in f.runs()]
    begun = [entry.config for folders in found.values() for f in folders for entry in f.begun()]
    require(configs or args.drop, f"there are no results in {args.folder[0]} yet")
    if args.baseline:  # these are refused before anything has changed
        matching(configs, args.baseline)
    chosen = matching([*configs, *begun], args.drop) if args.drop else []

    for kind, folders in found.items():
        folder = kind(out) if out else folders[0]
        if out:
            join(folders, folder)
        if any(isinstance(config, kind.settings) for config in chosen):
            count, place = drop(folder, args.drop)
            print(
                f"Dropped {count} of the runs. The finished ones are now in {place}",
                file=sys.stderr,
            )
        if runs := folder.runs():
            baseline = args.baseline * any(matches(run.config, args.baseline) for run in runs)
            print(folder.report(formats=args.formats, baseline=baseline))
