"""The engine under `minicl run`, `grow` and `reproduce`. It knows no paper and no network.

A kind of experiment gives it four classes:

    Settings  what decides the result of one run
    Job       carries out one run
    Record    what that run measured
    Folder    names the other three, and turns records into tables and plots

`Sweep` then runs any list of such settings into the folder: resumably, and in parallel.
"""

from minicl.experiments.engine.declaring import declare
from minicl.experiments.engine.folder import Folder
from minicl.experiments.engine.job import Checkpoint, Job
from minicl.experiments.engine.presets import Preset, Scale
from minicl.experiments.engine.record import Record
from minicl.experiments.engine.report import Report
from minicl.experiments.engine.settings import Settings
from minicl.experiments.engine.sweep import Resources, Sweep

__all__ = [
    "Checkpoint",
    "Folder",
    "Job",
    "Preset",
    "Record",
    "Report",
    "Resources",
    "Scale",
    "Settings",
    "Sweep",
    "declare",
]
