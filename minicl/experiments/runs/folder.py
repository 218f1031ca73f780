"""A folder of runs on sequences of tasks: results.json, and the files that are made from it."""

import sys
from collections.abc import Sequence

from minicl.continual import Result
from minicl.experiments.engine import Folder, Report
from minicl.experiments.engine.record import environment
from minicl.experiments.runs import plots
from minicl.experiments.runs.config import Config
from minicl.experiments.runs.job import Job
from minicl.experiments.runs.record import Run
from minicl.experiments.runs.tables import add_summary


class ResultFolder(Folder[Config, Run]):
    """The folder that `minicl run` writes. Without a `path`, it is a new one under runs/."""

    settings, record, job = Config, Run, Job
    name, report_name = "results", "report.md"
    plots = ("forgetting", "accuracy_matrix", "strategies", "learning_curves")

    def pending(self, configs: Sequence[Config]) -> list[Config]:
        """For a script that trains for itself: the configurations that it has yet to `add`."""
        todo = self.unfinished(configs)
        self.prepare(reused=len(configs) - len(todo))
        return todo

    def add(self, config: Config, result: Result) -> None:
        """Save a result that was just computed in this process."""
        self.save(Run(config, result, environment(sys.modules[result.backend])))

    def analyse(self, report: Report, runs: Sequence[Run]) -> None:
        add_summary(report, runs)
        strategies = any(run.config.strategy != "naive" for run in runs)
        if strategies:
            report.figure(plots.strategies(runs), "strategies")
        if not strategies or len({run.config.width for run in runs}) > 1:
            report.figure(plots.forgetting_by_width(runs), "forgetting")
        report.figure(plots.accuracy_matrices(runs), "accuracy_matrix")
        if all(run.curves for run in runs):
            report.figure(plots.curves(runs), "learning_curves")
