"""Plots of any sweep, with a panel for each configuration or setting."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from minicl.experiments.config import differing
from minicl.experiments.plots import label, spread
from minicl.experiments.record import Run
from minicl.experiments.standings import SETTINGS
from minicl.experiments.tables import percents, pool_seeds
from minicl.plotting import accuracy_heat_map, learning_curves, new_figure, save_or_show

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PANELS = 6


def _a_few(
    runs: Sequence[Run], path: Path, size: tuple[float, float]
) -> Iterator[tuple[Axes, list[Run]]]:
    """Axes for a few configurations from first to last, with their seeds. Saves after the last."""
    groups = pool_seeds(runs)
    names = [name for name in differing(list(groups)) if name != "setting"] or ["width"]
    picks = spread(list(groups), MOST_PANELS)
    figure, panels = new_figure(len(picks), size)
    for axes, config in zip(panels, picks, strict=True):
        yield axes, groups[config]
        title = textwrap.fill(label(config, names), 45)
        axes.set_title(f"{title}\n{groups[config][0].result.setting}-incremental", size="medium")
    figure.suptitle(f"{'Validation' if picks[0].validation else 'Test'} accuracy (%)")
    save_or_show(figure, path)


def plot_accuracy_matrices(runs: Sequence[Run], path: Path) -> None:
    for axes, seeds in _a_few(runs, path, size=(4.2, 4.2)):
        mean = np.mean([run.result.accuracy for run in seeds], axis=0)
        accuracy_heat_map(axes, mean, seeds[0].result.tasks, "")


def plot_learning_curves(runs: Sequence[Run], path: Path) -> None:
    for axes, seeds in _a_few(runs, path, size=(5.6, 3.8)):
        curves = [run.curves for run in seeds if run.curves]
        mean = np.mean([each["accuracy"] for each in curves], axis=0)
        learning_curves(axes, curves[0]["steps"], mean, curves[0]["ends"], seeds[0].result.tasks)


def plot_strategies(runs: Sequence[Run], path: Path) -> None:
    """AA as bars, with one SD over seeds. Each setting has a panel, as they do not compare."""
    settings = [s for s in SETTINGS if any(run.result.setting == s for run in runs)]
    pools = [pool_seeds([run for run in runs if run.result.setting == s]) for s in settings]
    figure, panels = new_figure(len(pools), (5.2, min(30, 1.5 + 0.3 * max(map(len, pools)))))
    for axes, setting, groups in zip(panels, settings, pools, strict=True):
        names = differing(list(groups)) or ["strategy"]
        labels = [label(config, names).replace("strategy ", "") for config in groups]
        samples = [percents(group, "AA") for group in groups.values()]
        sds = [np.std(values, ddof=1) if len(values) > 1 else 0 for values in samples]
        bars = axes.barh(labels, [np.mean(values) for values in samples], xerr=sds)
        axes.bar_label(bars, fmt="%.1f", padding=3)
        axes.set(title=f"{setting}-incremental", xlabel="Average accuracy (%)", xlim=(0, 113))
        axes.invert_yaxis()
    save_or_show(figure, path)
