"""Strategies against forgetting. Each is a hook into the training loop, so they combine.

Penalties hold important parameters in place: l2, ewc (with fisher), si.
Distillation holds the network's answers in place: lwf.
Rehearsal keeps old examples (see buffer): replay, der, agem, and, keeping all of them, joint.
"""

from minicl.strategies.agem import AGEM, project
from minicl.strategies.base import Naive, Strategy
from minicl.strategies.buffer import Rehearsal, Reservoir
from minicl.strategies.catalog import STRATEGIES, make_strategies
from minicl.strategies.der import DERPlusPlus
from minicl.strategies.ewc import EWC, OnlineEWC
from minicl.strategies.fisher import fisher
from minicl.strategies.joint import Joint
from minicl.strategies.l2 import L2
from minicl.strategies.lwf import LwF
from minicl.strategies.penalty import Penalty
from minicl.strategies.replay import Replay
from minicl.strategies.si import SI

__all__ = [
    "AGEM",
    "EWC",
    "L2",
    "SI",
    "STRATEGIES",
    "DERPlusPlus",
    "Joint",
    "LwF",
    "Naive",
    "OnlineEWC",
    "Penalty",
    "Rehearsal",
    "Replay",
    "Reservoir",
    "Strategy",
    "fisher",
    "make_strategies",
    "project",
]
