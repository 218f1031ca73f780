"""Plots of runs on sequences of tasks. Each function returns a figure."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from minicl.experiments.engine.plots import label, spread, with_error_bars
from minicl.experiments.engine.record import percents, pool_seeds
from minicl.experiments.engine.settings import differing
from minicl.experiments.runs.config import Config
from minicl.experiments.runs.published import paper_row
from minicl.experiments.runs.record import Run
from minicl.plotting import accuracy_heat_map, learning_curves, new_figure, width_axis

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    Draw = Callable[[Axes, list[Run]], None]

MOST_PANELS = 6
SETTINGS = ("task", "domain", "class")  # as they are shown, from the easiest to the hardest


def for_a_few(runs: Sequence[Run], draw: Draw, size: tuple[float, float]) -> Figure:
    """Have `draw` fill a panel with the seeds of each of a few configurations."""
    groups = pool_seeds(runs)
    names = [name for name in differing(groups) if name != "setting"] or ["width"]
    picks = spread(list(groups), MOST_PANELS)
    figure, panels = new_figure(len(picks), size)
    for axes, config in zip(panels, picks, strict=True):
        draw(axes, groups[config])
        title = textwrap.fill(label(config, names), 45)
        axes.set_title(f"{title}\n{groups[config][0].result.setting}-incremental", size="medium")
    figure.suptitle(f"{'Validation' if picks[0].validation else 'Test'} accuracy (%)")
    return figure


def for_each_dataset(runs: Sequence[Run], draw: Draw, ylabel: str) -> Figure:
    """Have `draw` fill a panel with the runs of each dataset."""
    datasets = list(dict.fromkeys(run.config.dataset for run in runs))
    figure, panels = new_figure(len(datasets), size=(7.6, 4.2))
    for axes, dataset in zip(panels, datasets, strict=True):
        shown = [run for run in runs if run.config.dataset == dataset]
        draw(axes, shown)
        axes.set_ylabel(ylabel)
        settings = " and ".join(dict.fromkeys(run.result.setting for run in shown))
        title = f"{dataset}, {shown[0].config.scenario}, {settings}-incremental"
        axes.set_title(title, parse_math=False)
        axes.grid(True, alpha=0.3)
        # The legend goes outside, where it hides no curve, and has our curves before the paper's.
        handles, _ = axes.get_legend_handles_labels()
        handles.sort(key=lambda handle: str(handle.get_label()).startswith("paper"))
        axes.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    return figure


def accuracy_matrices(runs: Sequence[Run]) -> Figure:
    def draw(axes: Axes, seeds: list[Run]) -> None:
        mean = np.mean([run.result.accuracy for run in seeds], axis=0)
        accuracy_heat_map(axes, mean, seeds[0].result.tasks, "")

    return for_a_few(runs, draw, size=(4.2, 4.2))


def curves(runs: Sequence[Run]) -> Figure:
    def draw(axes: Axes, seeds: list[Run]) -> None:
        curves = [run.curves for run in seeds if run.curves]
        mean = np.mean([each["accuracy"] for each in curves], axis=0)
        learning_curves(axes, curves[0]["steps"], mean, curves[0]["ends"], seeds[0].result.tasks)

    return for_a_few(runs, draw, size=(5.6, 3.8))


def strategies(runs: Sequence[Run]) -> Figure:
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
    return figure


def forgetting_by_width(runs: Sequence[Run], scaled: bool = False) -> Figure:
    """AF against width. The paper's curves are dashed."""

    def draw(axes: Axes, shown: list[Run]) -> None:
        groups, lines = pool_seeds(shown), dict[str, dict[Config, list[Run]]]()
        names = [name for name in differing(groups) if name != "width"]
        for config in sorted(groups, key=lambda config: config.width):
            lines.setdefault(label(config, names), {})[config] = groups[config]
        for i, (name, line) in enumerate(lines.items()):
            forgetting_line(axes, line, "width", i, name, scaled)
        width_axis(axes, [run.config.width for run in shown])

    return for_each_dataset(runs, draw, "Average forgetting (%)")


def forgetting_line(
    axes: Axes, line: dict[Config, list[Run]], along: str, i: int, name: str, scaled: bool
) -> None:
    """Draw AF against the setting `along`, in colour `i`, with any published figures beside it."""
    samples = [percents(seeds, "AF") for seeds in line.values()]
    with_error_bars(axes, [getattr(config, along) for config in line], samples, i, name)
    papers = {
        getattr(c, along): p for c in line if (p := paper_row(c, scaled)) and "AF" in p.metrics
    }
    if papers:
        source = next(iter(papers.values())).source if along == "width" else name
        theirs = [100 * paper.metrics["AF"] for paper in papers.values()]
        axes.plot(list(papers), theirs, f"x--C{i % 10}", alpha=0.6, label=f"paper, {source}")
