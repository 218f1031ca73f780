"""Strategies by name, such as "ewc+replay", and which of them go together."""

import re
from collections import ChainMap
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from minicl.continual import Hook
from minicl.errors import require
from minicl.options import Piece, share_out, usual_spelling
from minicl.plugins import is_plugin, load_plugin
from minicl.strategies.agem import AGEM
from minicl.strategies.base import Naive, Strategy
from minicl.strategies.buffer import Rehearsal
from minicl.strategies.cbp import ContinualBackprop
from minicl.strategies.der import DERPlusPlus
from minicl.strategies.dgr import GenerativeReplay
from minicl.strategies.distillation import Distillation
from minicl.strategies.er_ace import ERACE
from minicl.strategies.ewc import EWC, OnlineEWC
from minicl.strategies.gpm import GPM
from minicl.strategies.icarl import ICaRL
from minicl.strategies.joint import Joint
from minicl.strategies.l2 import L2
from minicl.strategies.l2_init import L2Init
from minicl.strategies.lwf import LwF
from minicl.strategies.packnet import PackNet
from minicl.strategies.replay import Replay
from minicl.strategies.shrink_perturb import ShrinkPerturb
from minicl.strategies.si import SI
from minicl.strategies.slda import StreamingLDA

# The basic ones. All work in every setting and with every network, so a program can loop over them.
STRATEGIES: dict[str, type[Strategy]] = {
    "naive": Naive,
    "joint": Joint,
    "l2": L2,
    "ewc": EWC,
    "online-ewc": OnlineEWC,
    "si": SI,
    "lwf": LwF,
    "replay": Replay,
    "der++": DERPlusPlus,
    "agem": AGEM,
}
FURTHER: dict[str, type[Strategy]] = {
    "er-ace": ERACE,
    "dgr": GenerativeReplay,
    "gpm": GPM,
    "packnet": PackNet,
    "slda": StreamingLDA,
    "icarl": ICaRL,
    "cbp": ContinualBackprop,
    "l2-init": L2Init,
    "shrink-perturb": ShrinkPerturb,
}
ALL_STRATEGIES = ChainMap(FURTHER, STRATEGIES)
ALIASES = {"cumulative": "joint", "rehearsal": "replay", "a-gem": "agem", "derpp": "der++"}
CLASHES: list[tuple[type[Strategy], type[Strategy], str]] = [
    (Naive, Strategy, "naive means that nothing is done against forgetting"),
    (Joint, Strategy, "joint trains on all the old data, which leaves nothing to protect"),
    (EWC, EWC, "they are the same penalty twice; raise its strength instead"),
    (Replay, DERPlusPlus, "DER++ replays the labels already"),
    (Replay, ERACE, "ER-ACE replays the labels already"),
    (DERPlusPlus, ERACE, "each replays the labels in its own way"),
    (StreamingLDA, Strategy, "streaming LDA trains no network for another strategy to work on"),
    (PackNet, Strategy, "PackNet alone decides which weights change, and it forgets nothing"),
    (ICaRL, Rehearsal, "iCaRL has a buffer and a loss of its own"),
    (ICaRL, Distillation, "iCaRL has a teacher and a loss of its own"),
    (GenerativeReplay, LwF, "both make the network copy the same teacher"),
    (GenerativeReplay, Rehearsal, "generative replay takes the place of a buffer"),
    (GPM, ContinualBackprop, "replacing a unit would change what GPM protects"),
    (GPM, ShrinkPerturb, "shrinking the weights would change what GPM protects"),
]


def strategy_names(text: str) -> list[str]:
    """The parts of "ewc+replay", each a name in `ALL_STRATEGIES` or a FILE.py:CLASS."""
    names = []
    for part in re.sub(r"(?i)\bder\+\+", "derpp", text).split("+"):
        name = part.strip() if is_plugin(part) else _usual(part)
        require(
            name in ALL_STRATEGIES or is_plugin(name),
            f"there is no strategy {name!r}: choose from {', '.join(ALL_STRATEGIES)}, "
            "or give your own as FILE.py:CLASS",
        )
        names.append(name)
    return names


def strategy_class(name: str) -> type[Strategy]:
    return load_plugin(name, Strategy) if is_plugin(name) else ALL_STRATEGIES[name]


def strategy_piece(name: str) -> Piece:
    """Return the strategy `name` as a `Piece`, which can take options."""
    aliases = tuple(alias for alias, usual in ALIASES.items() if usual == name)
    return Piece(name, strategy_class(name), aliases=aliases)


def options_of(name: str) -> dict[str, Any]:
    """Return a strategy's options, with their defaults."""
    return strategy_piece(name).options


def takers(text: str, option: str) -> list[str]:
    """Return the parts of "ewc+replay" that "strength", or "ewc.strength", could be meant for."""
    return [name for name in strategy_names(text) if strategy_piece(name).takes(option)]


def _usual(name: str) -> str:
    return ALIASES.get(usual_spelling(name), usual_spelling(name))


def make_strategies(text: str, options: Mapping[str, Any] | None = None) -> list[Strategy]:
    """Make the strategies that `text` names, and give each the `options` that are meant for it.

    For example: `make_strategies("ewc+replay", {"ewc.strength": 50, "buffer_size": 500})`.
    """
    pieces = [strategy_piece(name) for name in strategy_names(text)]
    shares = share_out(pieces, options or {})
    strategies = [piece(shares[piece.name]) for piece in pieces]
    check_combination(strategies)
    return strategies


def check_combination(hooks: Sequence[Hook]) -> None:
    for a, b in combinations([hook for hook in hooks if isinstance(hook, Strategy)], 2):
        pair = f"{type(a).__name__} and {type(b).__name__} do not combine"
        for one, other, reason in CLASHES:
            clash = any(type(x) is one and isinstance(y, other) for x, y in [(a, b), (b, a)])
            require(not clash, f"{pair}: {reason}")
        require(type(a) is not type(b), f"{pair}: give each strategy once")
