"""Plots of runs. Error bars are one standard deviation over seeds."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from minicl.continual import forgetting
from minicl.experiments.claims import movement_fit
from minicl.experiments.config import Config, differing
from minicl.experiments.paper import FITS, paper_row
from minicl.experiments.record import Run
from minicl.experiments.tables import percents, pool_seeds
from minicl.plotting import new_figure, save_or_show, width_axis

if TYPE_CHECKING:
    from matplotlib.axes import Axes

T = TypeVar("T")


def label(config: Config, names: Sequence[str]) -> str:
    """A $ is escaped, or Matplotlib would read a formula."""
    short = re.sub(r"[^ +]*\.py:", "", config.describe(names))  # of FILE.py:CLASS, the class
    return short.replace("$", r"\$")


def width_curves(runs: Sequence[Run]) -> dict[str, dict[Config, list[Run]]]:
    """Pooled runs that differ only in width, narrowest first, under a label for the rest."""
    groups = pool_seeds(runs)
    names = [name for name in differing(list(groups)) if name != "width"]
    curves: dict[str, dict[Config, list[Run]]] = {}
    for config in sorted(groups, key=lambda config: config.width):
        curves.setdefault(label(config, names), {})[config] = groups[config]
    return curves


def _panels(runs: Sequence[Run], path: Path, ylabel: str) -> Iterator[tuple[Axes, list[Run]]]:
    """Axes for each dataset, with its runs. The figure is saved after the last."""
    datasets = list(dict.fromkeys(run.config.dataset for run in runs))
    figure, panels = new_figure(len(datasets), size=(7.6, 4.2))
    for axes, dataset in zip(panels, datasets, strict=True):
        shown = [run for run in runs if run.config.dataset == dataset]
        yield axes, shown
        axes.set_ylabel(ylabel)
        settings = " and ".join(dict.fromkeys(run.result.setting for run in shown))
        title = f"{dataset}, {shown[0].config.scenario}, {settings}-incremental"
        axes.set_title(title, parse_math=False)
        axes.grid(True, alpha=0.3)
        _legend_beside(axes)
    save_or_show(figure, path)


def _legend_beside(axes: Axes) -> None:
    """Outside the axes, where it hides no curve, and with our curves before the paper's."""
    handles, _ = axes.get_legend_handles_labels()
    handles.sort(key=lambda handle: str(handle.get_label()).startswith("paper"))
    axes.legend(
        handles=handles, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small", frameon=False
    )


def with_error_bars(
    axes: Axes, x: Sequence[float], samples: Sequence[Sequence[float]], i: int, name: str
) -> None:
    """Means over seeds, with one SD either way wherever there are several.

    `i` picks the colour. Matplotlib leaves the name "_" out of the legend.
    """
    sds = [float(np.std(values, ddof=1)) if len(values) > 1 else np.nan for values in samples]
    means = [float(np.mean(values)) for values in samples]
    axes.errorbar(
        x, means, sds, fmt=f"o-C{i % 10}", markersize=4, capsize=3, label=name or "minicl"
    )


def _papers_curve(axes: Axes, configs: Sequence[Config], along: str, i: int, scaled: bool) -> None:
    papers = {
        getattr(c, along): p for c in configs if (p := paper_row(c, scaled)) and "AF" in p.metrics
    }
    if papers:
        source = (
            f"paper, {next(iter(papers.values())).source}"
            if along == "width"
            else f"paper, width {configs[0].width}"
        )
        theirs = [100 * paper.metrics["AF"] for paper in papers.values()]
        axes.plot(list(papers), theirs, f"x--C{i % 10}", alpha=0.6, label=source)


def _few_widths(runs: Sequence[Run]) -> list[int]:
    return spread(sorted({run.config.width for run in runs}), 4)


def spread(items: list[T], most: int) -> list[T]:
    """At most `most` of the items, evenly spaced from the first to the last."""
    return [items[round(i)] for i in np.linspace(0, len(items) - 1, min(len(items), most))]


def plot_forgetting(runs: Sequence[Run], path: Path, scaled: bool = False) -> None:
    """AF against width. The paper's curves are dashed."""
    for axes, shown in _panels(runs, path, "Average forgetting (%)"):
        for i, (name, curve) in enumerate(width_curves(shown).items()):
            with_error_bars(
                axes, [c.width for c in curve], [percents(g, "AF") for g in curve.values()], i, name
            )
            _papers_curve(axes, list(curve), "width", i, scaled)
        width_axis(axes, [run.config.width for run in shown])


def plot_depth(runs: Sequence[Run], path: Path) -> None:
    for axes, shown in _panels(runs, path, "Average forgetting (%)"):
        for i, width in enumerate(_few_widths(shown)):
            curve = pool_seeds(
                sorted((r for r in shown if r.config.width == width), key=lambda r: r.config.depth)
            )
            with_error_bars(
                axes,
                [c.depth for c in curve],
                [percents(g, "AF") for g in curve.values()],
                i,
                f"width {width}",
            )
            _papers_curve(axes, list(curve), "depth", i, scaled=True)
        axes.set(xlabel="Hidden layers", xticks=sorted({run.config.depth for run in shown}))


def plot_task_index(runs: Sequence[Run], path: Path) -> None:
    """How much of each task the final model has lost, for the shallowest networks."""
    for axes, shown in _panels(runs, path, "Forgetting at the end (%)"):
        depth = min(run.config.depth for run in shown)
        shown = [run for run in shown if run.config.depth == depth]
        tasks = range(1, shown[0].config.tasks + 1)
        for i, width in enumerate(_few_widths(shown)):
            lost = [forgetting(run.result.accuracy) for run in shown if run.config.width == width]
            with_error_bars(axes, tasks, (100 * np.transpose(lost)).tolist(), i, f"width {width}")
        axes.set(xlabel="Task index", xticks=tasks)


def plot_movement(runs: Sequence[Run], path: Path) -> None:
    """The paper's fit is drawn through our first point, as its γ is on another scale altogether."""
    for axes, shown in _panels(runs, path, "Second task's update / weights (first layer)"):
        (curve,) = width_curves(shown).values()
        widths = np.array([config.width for config in curve])
        samples = [[run.movement[1]["hidden1"] for run in group] for group in curve.values()]
        with_error_bars(axes, widths.tolist(), samples, 0, "")
        if fit := movement_fit(shown):
            axes.plot(
                widths, fit.gamma * widths**-fit.beta, ":C0", label=f"our fit, β = {fit.beta:.3f}"
            )
        if paper := FITS.get(shown[0].config.dataset):
            slope = np.mean(samples[0]) * (widths / widths[0]) ** -paper[1]
            axes.plot(widths, slope, "--C1", label=f"paper's slope, β = {paper[1]}")
        width_axis(axes, widths.tolist())
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
