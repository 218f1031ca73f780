"""Strategies against forgetting. Each is a hook into the training loop, so they combine.

Penalties hold important parameters in place: l2, ewc (with fisher), si.
Distillation holds the network's answers in place: lwf.
Replay trains on old examples (see buffer), or on made-up ones: replay, der, er_ace, joint; dgr.
Optimisation turns the gradient away from the old tasks: agem, gpm.
Sub-networks give each task weights of its own: packnet, and the row masks of `minicl.nn`.
Templates classify by each class's typical example: slda, icarl.

Three more keep a network able to learn: cbp, l2_init, shrink_perturb.
"""

from minicl.strategies.agem import AGEM, project
from minicl.strategies.base import Naive, Strategy
from minicl.strategies.buffer import Rehearsal, Reservoir
from minicl.strategies.catalog import ALL_STRATEGIES, STRATEGIES, make_strategies
from minicl.strategies.cbp import ContinualBackprop
from minicl.strategies.der import DERPlusPlus
from minicl.strategies.dgr import GenerativeReplay
from minicl.strategies.er_ace import ERACE
from minicl.strategies.ewc import EWC, OnlineEWC
from minicl.strategies.fisher import fisher
from minicl.strategies.gpm import GPM
from minicl.strategies.icarl import ICaRL
from minicl.strategies.joint import Joint
from minicl.strategies.l2 import L2
from minicl.strategies.l2_init import L2Init
from minicl.strategies.lwf import LwF
from minicl.strategies.packnet import PackNet
from minicl.strategies.penalty import Penalty
from minicl.strategies.replay import Replay
from minicl.strategies.shrink_perturb import ShrinkPerturb
from minicl.strategies.si import SI
from minicl.strategies.slda import StreamingLDA

__all__ = [
    "AGEM",
    "ALL_STRATEGIES",
    "ERACE",
    "EWC",
    "GPM",
    "L2",
    "SI",
    "STRATEGIES",
    "ContinualBackprop",
    "DERPlusPlus",
    "GenerativeReplay",
    "ICaRL",
    "Joint",
    "L2Init",
    "LwF",
    "Naive",
    "OnlineEWC",
    "PackNet",
    "Penalty",
    "Rehearsal",
    "Replay",
    "Reservoir",
    "ShrinkPerturb",
    "Strategy",
    "StreamingLDA",
    "fisher",
    "make_strategies",
    "project",
]
