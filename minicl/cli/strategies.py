"""The options of `minicl run` that choose strategies and set their options."""

import argparse
import warnings
from dataclasses import replace
from typing import Any

from minicl.experiments import Config
from minicl.strategies import STRATEGIES
from minicl.strategies.catalog import options_of, parse_options, takers

VARYING = ("strategy", "strength", "buffer_size", "options")  # within one folder


def add_arguments(group: Any) -> None:
    listing = "; ".join(
        " ".join([name, *(f"{key}={value}" for key, value in options_of(name).items())])
        for name in STRATEGIES
    )
    group.description = f"With their options and defaults: {listing}."
    group.add_argument(
        "--option",
        dest="assignments",
        action="extend",
        nargs="+",
        default=[],
        metavar="[NAME.]KEY=VALUE",
        help="any other option, such as si.damping=0.001",
    )


def variants(base: Config, args: argparse.Namespace) -> list[Config]:
    """`base` under each strategy, and with each value of the options that this strategy has."""
    args.strategies, args.strengths = args.strategy or ["naive"], args.strength or []
    args.buffer_sizes = args.buffer_size or []
    for option, given in [("strength", args.strengths), ("buffer_size", args.buffer_sizes)]:
        if given and not any(takers(text, option) for text in args.strategies):
            flag = option.replace("_", "-")
            warnings.warn(f"--{flag} does nothing for {' or '.join(args.strategies)}", stacklevel=1)

    def goes_to(text: str, assignment: str) -> bool:
        """One that no strategy takes goes to all, to be refused with a list of what they have."""
        (key,) = parse_options([assignment])
        return bool(takers(text, key)) or not any(takers(other, key) for other in args.strategies)

    configs = []
    for text in args.strategies:
        options = tuple(item for item in args.assignments if goes_to(text, item))
        strengths = args.strengths if takers(text, "strength") else []
        sizes = args.buffer_sizes if takers(text, "buffer_size") else []
        for strength in strengths or [None]:
            for size in sizes or [None]:
                named = replace(base, strategy=text, options=options)
                configs.append(replace(named, strength=strength, buffer_size=size))
    return list(dict.fromkeys(configs))
