"""List the datasets that minicl knows, download one, or show what it makes of your own."""

import argparse
from pathlib import Path

from minicl.cli.options import (
    add_data_dir,
    add_data_options,
    add_mirror,
    add_task_column,
    load_from,
)
from minicl.data import contact_sheet, data_folder, describe, load_dataset
from minicl.data.catalog import known_name, places
from minicl.data.readers.sources import SOURCES
from minicl.errors import require, require_choice
from minicl.experiments import markdown_table

PICTURES = (".png", ".jpg", ".pdf", ".svg")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    listing = actions.add_parser("list", help="the named datasets, and which are on this machine")
    add_data_dir(listing)
    listing.set_defaults(action=list_datasets)

    fetching = actions.add_parser("download", help="fetch a named dataset, unless it is here")
    fetching.add_argument("name", metavar="NAME")
    add_data_dir(fetching)
    add_mirror(fetching)
    fetching.set_defaults(action=download)

    showing = actions.add_parser("show", help="read a dataset and describe it, without training")
    showing.add_argument("name", nargs="+", metavar="NAME|PATH", help="several are a task each")
    showing.add_argument(
        "--sheet", metavar="FILE", help="draw images and labels into this new file"
    )
    add_data_options(showing)
    add_task_column(showing)
    showing.set_defaults(action=show)


def main(args: argparse.Namespace) -> None:
    args.action(args)


def list_datasets(args: argparse.Namespace) -> None:
    folder, rows = data_folder(args.data_dir), []
    for name, source in SOURCES.items():
        paths = next(places(name, folder, certain=True), None)
        found = "built in" if name == "mnist" else paths[0] if paths else "none"
        rows.append(
            [name, "{:,} + {:,}".format(*source.sizes), source.classes, source.credit, found]
        )
    print(
        markdown_table(
            ["name", "images", "classes", "credit; licence", "files here"], rows, left=True
        )
    )
    print(f"\nThe data folder is {folder}")


def download(args: argparse.Namespace) -> None:
    require_choice("the dataset", known_name(args.name) or args.name, SOURCES)
    print(load_dataset(args.name, args.data_dir, download=True, mirror=args.mirror))


def show(args: argparse.Namespace) -> None:
    sheet = args.sheet and Path(args.sheet).expanduser()
    if sheet:
        require_choice("the ending of --sheet", sheet.suffix.lower(), PICTURES)
        require(not sheet.exists(), f"{sheet} would be overwritten; choose another --sheet")
    dataset = load_from(args, *args.name)
    if sheet:
        contact_sheet(dataset, sheet)
    print(describe(dataset))
