"""What one pass through a sequence of tasks measured."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from minicl.backend import Array
from minicl.continual import metrics
from minicl.continual.measurements import Measurements
from minicl.errors import require
from minicl.plotting import accuracy_heat_map, new_figure, save_or_show, spread

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ONLINE = "online_accuracy"  # the measurement that `OnlineAccuracy` logs
MOST_PRINTED = 12  # tasks. With more, the matrix is too wide for a screen.


@dataclass
class Result:
    """What a run measured. Print it to see the accuracies as a table, in percent.

    `accuracy[i][j]` is the test accuracy on task j after training on task i, as a fraction.
    It is NaN if the trainer's `test_on` left that test out. Metrics that need it are then left out.
    """

    tasks: list[str]  # their names
    backend: str
    initial_accuracy: list[float]  # before any training
    accuracy: list[list[float]] = field(default_factory=list)
    train_seconds: float = 0.0  # batching and steps; not loading, rotating or evaluating
    joint_accuracy: float | None = None  # JA, which takes a run of its own: see `train_jointly`
    setting: str = "domain"  # or "task" or "class": see `setting_of`
    measurements: Measurements = field(default_factory=dict)  # what hooks have logged, by name
    paths: list[str] = field(default_factory=list)  # "fast", "tuned", "reference" or "custom"

    @property
    def metrics(self) -> dict[str, float]:
        """The main metrics, by name: AA, AF and LA of the tasks so far, and two more if known.

        Those are the joint accuracy JA, and OA, the online accuracy as a mean over the tasks.
        """
        R = self._learned()
        found = _known(
            {
                "AA": metrics.average_accuracy(R),
                "AF": metrics.average_forgetting(R),
                "LA": metrics.learning_accuracy(R),
            }
        )
        if online := self.measurements.get(ONLINE):
            found["OA"] = float(np.mean([each["value"] for each in online]))
        return found if self.joint_accuracy is None else found | {"JA": self.joint_accuracy}

    @property
    def all_metrics(self) -> dict[str, float]:
        """The main metrics, backward and forward transfer, and the other kinds of forgetting."""
        R = self._learned()
        return self.metrics | _known(
            {
                "BWT": metrics.backward_transfer(R),
                "FWT": metrics.forward_transfer(R, self.initial_accuracy),
                "peak_forgetting": metrics.peak_forgetting(R),
                "avalanche_forgetting": metrics.avalanche_forgetting(R),
                "chaudhry_forgetting": metrics.chaudhry_forgetting(R),
            }
        )

    def _learned(self) -> Array:
        require(self.accuracy, "no task has been learned yet, so there are no metrics or plots")
        return np.array([row[: len(self.accuracy)] for row in self.accuracy])

    @property
    def summary(self) -> str:
        """The main metrics and the setting, on one line."""
        metrics = self.metrics if self.accuracy else {}
        parts = [f"{name} {100 * value:.1f}%" for name, value in metrics.items()] or ["untrained"]
        return "   ".join([*parts, f"({self.setting}-incremental)"])

    def __repr__(self) -> str:
        lines = self._matrix() if len(self.tasks) <= MOST_PRINTED else self._a_few_tasks()
        if self.paths:
            lines.append(f"trained on the {' and the '.join(self.paths)} path")
        return "\n".join([*lines, self.summary])

    def _matrix(self) -> list[str]:
        labels = ["tested on", "untrained", *(f"after {name}" for name in self.tasks)]
        rows = [[_percent(a) for a in row] for row in [self.initial_accuracy, *self.accuracy]]
        return _table(labels, [self.tasks, *rows], narrowest=7)

    def _a_few_tasks(self) -> list[str]:
        """Write a line for each of a few tasks, from the first to the last one learned."""
        done, count = len(self.accuracy), len(self.tasks)
        shown = spread(done or count, MOST_PRINTED)
        columns = {"untrained": [self.initial_accuracy[j] for j in shown]}
        if done:
            columns["just learned"] = [self.accuracy[j][j] for j in shown]
            columns["at the end" if done == count else "now"] = [
                self.accuracy[-1][j] for j in shown
            ]
        labels = ["task", *(f"{j + 1:>{len(str(count))}}  {self.tasks[j]}" for j in shown)]
        rows = [[_percent(a) for a in row] for row in zip(*columns.values(), strict=True)]
        learned = "" if done == count else f" ({done:,} learned)"
        where = (
            "the whole matrix is in result.accuracy"
            if done
            else "all are in result.initial_accuracy"
        )
        note = f"{len(shown)} of {count:,} tasks shown{learned}; {where}"
        return [*_table(labels, [list(columns), *rows]), note]

    def plot(self, path: str | Path | None = None) -> Figure:
        """Draw the accuracy matrix on the screen, or into the file `path`."""
        self._learned()  # which refuses an empty one
        figure, (axes,) = new_figure(on_screen=path is None)
        title = f"Test accuracy (%), {self.setting}-incremental"
        accuracy_heat_map(axes, self.accuracy, self.tasks, title)
        return save_or_show(figure, path)


def _known(found: dict[str, float]) -> dict[str, float]:
    return {name: value for name, value in found.items() if not math.isnan(value)}


def _table(labels: list[str], rows: list[list[str]], narrowest: int = 0) -> list[str]:
    """Write each row after its label. The first row holds the headings of the columns."""
    left, cell = max(map(len, labels)), max(narrowest, 2 + max(map(len, rows[0]), default=0))
    return [
        (label.ljust(left) + "".join(text.rjust(cell) for text in row)).rstrip()
        for label, row in zip(labels, rows, strict=False)
    ]


def _percent(accuracy: float) -> str:
    return "" if math.isnan(accuracy) else f"{100 * accuracy:.1f}"
