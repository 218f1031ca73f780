"""A folder of runs on sequences of tasks: results.json, and the files that are made from it."""

import re
import sys
from collections.abc import Sequence

from minicl.continual import Result
from minicl.experiments.engine import Folder, Report
from minicl.experiments.engine.record import environment
from minicl.experiments.runs import plots
from minicl.experiments.runs.choices import usual_angles
from minicl.experiments.runs.config import Config
from minicl.experiments.runs.job import Job
from minicl.experiments.runs.record import Run
from minicl.experiments.runs.tables import LONG, add_just_learned, add_summary


class ResultFolder(Folder[Config, Run]):
    """The folder that `minicl run` writes. Without a `path`, it is a new one under runs/."""

    settings, record, job = Config, Run, Job
    name, prefix, report_name = "results", "", "report.md"
    plots = ("forgetting", "accuracy_matrix", "strategies", "learning_curves", "by_task")
    _planned: Sequence[Config] = ()

    def pending(self, configs: Sequence[Config]) -> list[Config]:
        """Return those of `configs` that a script, which trains for itself, has yet to `add`."""
        names = next((r.result.tasks for r in self.runs() if "corrected" in r.environment), [])
        self._planned = [_on_tasks(config, names) for config in configs]
        todo = set(self.unfinished(self._planned))
        self.prepare(reused=len(configs) - len(todo))
        return [config for config in configs if _on_tasks(config, names) in todo]

    def add(self, config: Config, result: Result) -> None:
        """Save a result that was just computed in this process."""
        found = environment(sys.modules[result.backend])
        if (actual := _on_tasks(config, result.tasks)) != config:
            config, self._planned = actual, [_on_tasks(c, result.tasks) for c in self._planned]
            found["corrected"] = "angles"
        if not config.plugins:  # which are not loaded just to save a result
            found |= {"defaults": config.defaults(), "filled": config.filled()}
        with self._lock:
            if self._planned:  # refuses the folder if another experiment has come into it since
                self.unfinished(self._planned)
            self.save(Run(config, result, found))

    def analyse(self, report: Report, runs: Sequence[Run]) -> None:
        add_summary(report, runs)
        strategies = any(run.config.strategy != "naive" or run.config.hooks for run in runs)
        if strategies:
            report.figure(plots.strategies(runs), runs, "strategies")
        if not strategies or len({run.config.width for run in runs}) > 1:
            report.figure(plots.forgetting_by_width(runs), runs, "forgetting")
        report.figure(plots.accuracy_matrices(runs), runs, "accuracy_matrix", spread="")
        if several := [run for run in runs if len(run.result.tasks) > 1]:
            report.figure(plots.by_task(several), several, "by_task", "Bands")
        if long := [run for run in runs if len(run.result.tasks) > LONG]:
            add_just_learned(report, long)
        if tested := [run for run in runs if run.curves]:
            report.figure(plots.curves(tested), tested, "learning_curves", "Bands")


def _on_tasks(config: Config, names: Sequence[str]) -> Config:
    """Give `config` the angles that a script has really used, as its tasks' `names` show."""
    said = [f"{angle:g}°" for angle in config.angles or usual_angles(config.tasks)]
    rotated = config.scenario == "rotated" and all(re.fullmatch(r"-?[\d.]+°", n) for n in names)
    if not names or not rotated or list(names) == said:
        return config
    return config.replace(tasks=len(names), angles=[float(name[:-1]) for name in names])
