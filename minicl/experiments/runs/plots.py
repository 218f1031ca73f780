"""Plots of runs on sequences of tasks. Each function returns a figure."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from minicl.experiments.engine.plots import (
    finish,
    label,
    some_lines,
    spread,
    with_band,
    with_error_bars,
)
from minicl.experiments.engine.record import percents, pool_seeds
from minicl.experiments.engine.settings import differing, without_files
from minicl.experiments.runs.config import Config
from minicl.experiments.runs.published import paper_row
from minicl.experiments.runs.record import Run
from minicl.plotting import accuracy_heat_map, learning_curves, new_figure, width_axis

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    Draw = Callable[[Axes, list[Run]], None]

MOST_PANELS, MOST_BARS = 6, 40
SETTINGS = ("task", "domain", "class")  # as they are shown, from the easiest to the hardest


def for_a_few(runs: Sequence[Run], draw: Draw, size: tuple[float, float]) -> Figure:
    """Have `draw` fill a panel with the seeds of each of a few configurations."""
    groups = pool_seeds(runs)
    names = [name for name in differing(groups) if name != "setting"] or ["width"]
    picks = spread(list(groups), MOST_PANELS)
    figure, panels = new_figure(len(picks), size)
    for axes, config in zip(panels, picks, strict=True):
        draw(axes, groups[config])
        title = label(config, names)
        axes.set_title(f"{title}\n{groups[config][0].result.setting}-incremental", size="medium")
    some = f", {len(picks)} of {len(groups):,} configurations" if len(picks) < len(groups) else ""
    figure.suptitle(f"Accuracy (%){some}")
    return figure


def for_each_dataset(runs: Sequence[Run], draw: Draw, ylabel: str) -> Figure:
    """Have `draw` fill a panel with the runs of each dataset."""
    datasets = list(dict.fromkeys(run.config.dataset for run in runs))
    figure, panels = new_figure(len(datasets), size=(7.6, 4.2))
    for axes, dataset in zip(panels, datasets, strict=True):
        shown = [run for run in runs if run.config.dataset == dataset]
        draw(axes, shown)
        axes.set_ylabel(ylabel)
        scenarios = " and ".join(dict.fromkeys(run.config.scenario for run in shown))
        settings = " and ".join(dict.fromkeys(run.result.setting for run in shown))
        title = f"{dataset}, {without_files(scenarios)}, {settings}-incremental"
        axes.set_title(title, parse_math=False)
        axes.grid(True, alpha=0.3)
        # The legend goes outside, where it hides no curve, and has our curves before the paper's.
        handles, _ = axes.get_legend_handles_labels()
        handles.sort(key=lambda handle: str(handle.get_label()).startswith("paper"))
        axes.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    return figure


def accuracy_matrices(runs: Sequence[Run]) -> Figure:
    """Heat maps of the accuracy on each task after each task, as means over seeds."""

    def draw(axes: Axes, seeds: list[Run]) -> None:
        mean = np.mean([run.result.accuracy for run in seeds], axis=0)
        accuracy_heat_map(axes, mean, _task_names(seeds), "")

    return for_a_few(runs, draw, size=(4.2, 4.2))


def curves(runs: Sequence[Run]) -> Figure:
    """Each task's accuracy against the number of steps."""

    def draw(axes: Axes, seeds: list[Run]) -> None:
        curves = [run.curves for run in seeds if run.curves]
        steps, ends = curves[0]["steps"], curves[0]["ends"]
        # Tasks may differ in size from seed to seed, so each curve is stretched to the first one.
        aligned = []
        for each in curves:
            x = np.interp(each["steps"], [0, *each["ends"]], [0, *ends])
            aligned.append([np.interp(steps, x, y) for y in np.transpose(each["accuracy"])])
        sd = np.std(aligned, axis=0, ddof=1).T if len(curves) > 1 else None
        learning_curves(axes, steps, np.mean(aligned, axis=0).T, ends, _task_names(seeds), sd)

    return for_a_few(runs, draw, size=(5.6, 3.8))


def by_task(runs: Sequence[Run]) -> Figure:
    """Each task's accuracy against its number: just after it was learned, and at the end."""
    from matplotlib.ticker import MaxNLocator

    groups = pool_seeds(runs)
    figure, (learned, final) = new_figure(2, size=(5.4, 4.2))
    for i, config in enumerate(some_lines(final, list(groups))):
        matrices = [100 * np.array(run.result.accuracy) for run in groups[config]]
        name = label(config, differing(groups)) or "_"
        with_band(learned, [dict(enumerate(R.diagonal(), 1)) for R in matrices], i, "_")
        with_band(final, [dict(enumerate(R[-1], 1)) for R in matrices], i, name)
    for axes, when in [(learned, "just after learning it"), (final, "at the end")]:
        finish(axes, "Task", f"Accuracy {when} (%)", beside=True)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    settings = " and ".join(dict.fromkeys(run.result.setting for run in runs))
    figure.suptitle(f"{settings}-incremental")
    return figure


def _task_names(seeds: Sequence[Run]) -> list[str]:
    """The tasks' names, or their numbers if the seeds have different tasks."""
    names = seeds[0].result.tasks
    same = all(run.result.tasks == names for run in seeds)
    return names if same else [f"task {t}" for t in range(1, len(names) + 1)]


def strategies(runs: Sequence[Run]) -> Figure:
    """AA as bars, with one SD over seeds. Each setting has a panel, as they do not compare."""
    settings = [s for s in SETTINGS if any(run.result.setting == s for run in runs)]
    pools = [pool_seeds([run for run in runs if run.result.setting == s]) for s in settings]
    figure, panels = new_figure(
        len(pools), (6.2, 1.8 + 0.35 * min(MOST_BARS, max(map(len, pools))))
    )
    for axes, setting, groups in zip(panels, settings, pools, strict=True):
        names = differing(list(groups)) or ["strategy"]
        groups = dict(some_lines(axes, list(groups.items()), MOST_BARS))
        labels = [label(config, names).replace("strategy ", "") for config in groups]
        samples = [percents(group, "AA") for group in groups.values()]
        sds = [np.std(values, ddof=1) if len(values) > 1 else 0 for values in samples]
        bars = axes.barh(range(len(labels)), [np.mean(v) for v in samples], xerr=sds)
        axes.set_yticks(range(len(labels)), labels, size="small")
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
        for i, (name, line) in enumerate(some_lines(axes, list(lines.items()))):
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
