"""Experiments: sweeps of runs, their result files and reports, and the papers' presets.

engine   runs, saves, resumes and reports any kind of experiment
runs     one kind: a network learns a sequence of tasks
depth    another: a residual network grows on one task
papers   the presets of `minicl reproduce`
"""

from minicl.experiments.engine import Resources, Sweep
from minicl.experiments.engine.curating import drop, join
from minicl.experiments.engine.grid import grid
from minicl.experiments.engine.job import check_memory
from minicl.experiments.engine.sweep import raise_failures
from minicl.experiments.engine.tuning import tune
from minicl.experiments.prediction import SavedModel
from minicl.experiments.runs.config import Config
from minicl.experiments.runs.folder import ResultFolder
from minicl.experiments.runs.record import Run
from minicl.moved.experiments import PRESETS, STUDIES
from minicl.output import claim_outputs, write_csv
from minicl.script import plain_errors
from minicl.tables import markdown_table

__all__ = [
    "PRESETS",
    "STUDIES",
    "Config",
    "Resources",
    "ResultFolder",
    "Run",
    "SavedModel",
    "Sweep",
    "check_memory",
    "claim_outputs",
    "drop",
    "grid",
    "join",
    "markdown_table",
    "plain_errors",
    "raise_failures",
    "tune",
    "write_csv",
]
