"""LipGrow's experiments: one task, learned by a residual network that may grow."""

from typing import Any

from minicl.experiments.depth.config import SCHEDULES, GrowthConfig
from minicl.experiments.depth.folder import GrowthFolder, GrowthSweep
from minicl.experiments.depth.job import GrowthJob
from minicl.experiments.depth.record import GrowthRun

APPENDIX: dict[str, Any] = {}  # filled by minicl/moved/experiments.py

__all__ = [
    "APPENDIX",
    "SCHEDULES",
    "GrowthConfig",
    "GrowthFolder",
    "GrowthJob",
    "GrowthRun",
    "GrowthSweep",
]
