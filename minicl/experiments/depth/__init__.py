"""LipGrow's experiments: one task, learned by a residual network that may grow."""

from minicl.experiments.depth.appendix import APPENDIX
from minicl.experiments.depth.config import SCHEDULES, GrowthConfig
from minicl.experiments.depth.folder import GrowthFolder
from minicl.experiments.depth.job import GrowthJob
from minicl.experiments.depth.record import GrowthRun
from minicl.experiments.depth.sweep import GrowthSweep

__all__ = [
    "APPENDIX",
    "SCHEDULES",
    "GrowthConfig",
    "GrowthFolder",
    "GrowthJob",
    "GrowthRun",
    "GrowthSweep",
]
