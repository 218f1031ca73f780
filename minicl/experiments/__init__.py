"""Experiments: configurations, sweeps over them, result files, and the paper's figures."""

from minicl.experiments.config import Config
from minicl.experiments.folder import ResultFolder
from minicl.experiments.memory import check_memory
from minicl.experiments.output import claim_outputs, write_csv
from minicl.experiments.presets import PRESETS
from minicl.experiments.record import Run
from minicl.experiments.running import Resources
from minicl.experiments.script import plain_errors
from minicl.experiments.studies import STUDIES
from minicl.experiments.sweep import Sweep
from minicl.experiments.tables import markdown_table

__all__ = [
    "PRESETS",
    "STUDIES",
    "Config",
    "Resources",
    "ResultFolder",
    "Run",
    "Sweep",
    "check_memory",
    "claim_outputs",
    "markdown_table",
    "plain_errors",
    "write_csv",
]
