"""Plots of growth runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from minicl.experiments.depth.record import GrowthRun
from minicl.experiments.engine.plots import finish, label, some_lines, with_band
from minicl.experiments.engine.record import pool_seeds
from minicl.experiments.engine.settings import differing
from minicl.plotting import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MARKERS = {"triggered": "*", "forced": "s", "scheduled": "^"}


def plot_training(runs: Sequence[GrowthRun]) -> Figure:
    """Error against time over all seeds, and the first seed's Lipschitz ratio and learning rate."""
    figure, (errors, ratios, rates) = new_figure(3, size=(4.8, 4.2))
    groups = dict(some_lines(errors, list(pool_seeds(runs).items())))
    firsts, names = [group[0] for group in groups.values()], differing(list(groups))
    for i, (run, seeds) in enumerate(zip(firsts, groups.values(), strict=True)):
        colour, epochs = f"C{i % 10}", range(1, run.config.epochs + 1)
        width = 1.5 + 0.7 * max(0, min(3, len(firsts) - 1) - i)  # so that none hides an earlier one
        seconds = np.mean([each.curves["seconds"] for each in seeds], axis=0)
        percents = 100 * np.array([each.curves["test_error"] for each in seeds])
        error = percents.mean(axis=0)
        ratio = np.array(run.lipschitz_ratios(), dtype=float)  # None becomes a gap
        curves = [dict(zip(seconds, each, strict=True)) for each in percents]
        with_band(errors, curves, i, label(run.config, names))
        ratios.plot(epochs, ratio, f".-{colour}", markersize=3, linewidth=width)
        rates.stairs(run.curves["lr"], baseline=None, color=colour, linewidth=width)
        for growth in run.growths:
            e, marker = growth["epoch"] - 1, MARKERS[growth["cause"]]
            for axes, x, y in [(errors, seconds[e], error[e]), (ratios, e + 1, ratio[e])]:
                size = 13 if marker == "*" else 7
                axes.plot(x, y, marker + colour, markersize=size, markeredgecolor="k", zorder=3)
    for cause in sorted({growth["cause"] for run in firsts for growth in run.growths}):
        errors.plot([], [], f"k{MARKERS[cause]}", fillstyle="none", label=f"growth, {cause}")
    ratios.axhline(firsts[0].config.tolerance, color="grey", linestyle="--", label="tolerance")
    tested = "Validation" if firsts[0].config.validation else "Test"
    finish(errors, "Training time (s)", f"{tested} error (%)")
    finish(ratios, "Epoch", "Lipschitz ratio, since the last growth")
    finish(rates, "Epoch", "Learning rate")
    first = firsts[0].config
    alike = all(run.config.seed == first.seed for run in firsts)
    whose = f"seed {first.seed}" if alike else "each line's first seed"
    title = f"{first.dataset}. The growths, the ratio and the rate are those of {whose}."
    figure.suptitle(title, parse_math=False)
    return figure
