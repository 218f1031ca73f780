"""What hooks have logged, and the training loss, as a tidy table and as plots."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from minicl.continual import Hook, Lesson
from minicl.experiments.engine.plots import finish, label, some_lines, with_band
from minicl.experiments.engine.record import Record, pool_seeds
from minicl.experiments.engine.report import Report
from minicl.experiments.engine.settings import differing
from minicl.plotting import new_figure

LOSS = "train_loss"
MOST_PLOTS = 20


class LogLoss(Hook):
    """Logs the mean loss of each epoch. It has no state, so checkpoints can leave it out."""

    def after_epoch(self, lesson: Lesson) -> None:
        self.log(LOSS, lesson.loss)


def tidy_rows(runs: Sequence[Record]) -> list[dict[str, Any]]:
    """Return a row for each number that was logged. `entry` is its place, if it was in an array."""
    rows, names = [], differing(run.config for run in runs) if runs else []
    for run in runs:
        who = {"run": run.config.key} | {n: getattr(run.config, n) for n in [*names, "seed"]}
        for name, series in run.measurements.items():
            for number, each in enumerate(series):
                when = {"name": name, "number": number} | {k: each[k] for k in ("task", "epoch")}
                for entry, value in enumerate(_flat(each["value"])):
                    rows.append(who | when | {"entry": entry, "value": value})
    return rows


def add_measurements(report: Report, runs: Sequence[Record]) -> None:
    """Add a plot for each name that was logged, with a line for each configuration."""
    names = list(dict.fromkeys(name for run in runs for name in run.measurements))
    labels = differing(run.config for run in runs)
    for name in names[:MOST_PLOTS]:
        shown = [run for run in runs if name in run.measurements]
        groups = pool_seeds(shown)
        figure, (axes,) = new_figure(size=(7.6, 4.2))
        for i, config in enumerate(some_lines(axes, list(groups))):
            curves = [_curve(run, name) for run in groups[config]]
            with_band(axes, curves, i, label(config, labels) or "_")
        arrays = any(isinstance(run.measurements[name][0]["value"], list) for run in shown)
        title = name.replace("$", r"\$") + ", mean of the entries" * arrays
        finish(axes, "Epochs, counted over all tasks", title, beside=True)
        report.figure(
            figure, shown, f"{report.prefix}measured-{name}", "Bands", "Logged in training"
        )
    if names[MOST_PLOTS:]:
        report.text(f"Only {MOST_PLOTS} of the {len(names)} measurements are plotted.")


def _curve(run: Record, name: str) -> dict[float, float]:
    """Return the values by the number of epochs done. Several in an epoch are spread over it."""
    series, curve = run.measurements[name], {}
    epochs = max(run.config.epochs, *(each["epoch"] for each in series))  # a hook may add some
    for (task, epoch), group in groupby(series, lambda each: (each["task"], each["epoch"])):
        values = [np.array(_flat(each["value"]) or [None], dtype=float).mean() for each in group]
        for i, value in enumerate(values, 1):
            curve[task * epochs + epoch - (1 - i / len(values)) * (epoch > 0)] = float(value)
    return curve


def _flat(value: Any) -> list[Any]:
    return [x for item in value for x in _flat(item)] if isinstance(value, list) else [value]
