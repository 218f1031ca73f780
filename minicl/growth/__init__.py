"""LipGrow (Dong, Liu, Li and Shang, 2020): train a shallow residual network, and deepen it when
its blocks' Lipschitz constant has risen. Read in this order: growing, scaling, lipschitz,
triggers, grower, schedules, risk."""

from minicl.growth.grower import Grower, Growth
from minicl.growth.growing import grow, parents
from minicl.growth.lipschitz import block_lipschitz, estimated_norm, lipschitz
from minicl.growth.risk import TrialGrowth, renew_statistics
from minicl.growth.schedules import RateDecay, RateSchedule, cosine
from minicl.growth.triggers import AtEpochs, BetweenTasks, LipschitzTrigger, Trigger

__all__ = [
    "AtEpochs",
    "BetweenTasks",
    "Grower",
    "Growth",
    "LipschitzTrigger",
    "RateDecay",
    "RateSchedule",
    "TrialGrowth",
    "Trigger",
    "block_lipschitz",
    "cosine",
    "estimated_norm",
    "grow",
    "lipschitz",
    "parents",
    "renew_statistics",
]
