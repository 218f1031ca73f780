"""The plots that every sweep gets."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from minicl.experiments.config import Config, differing
from minicl.experiments.paper import paper_row
from minicl.experiments.record import Run
from minicl.experiments.tables import percents, pool_seeds
from minicl.plotting import accuracy_heat_map, new_figure, save_or_show, width_axis

MOST_MATRICES = 6


def label(config: Config, names: Sequence[str]) -> str:
    """Such as "depth 2, alpha 0.1". A $ is escaped, or Matplotlib would read a formula."""
    return ", ".join(f"{name} {getattr(config, name)}" for name in names).replace("$", r"\$")


def width_curves(runs: Sequence[Run]) -> dict[str, dict[Config, list[Run]]]:
    """Pooled runs that differ only in width, narrowest first, under a label for the rest."""
    groups = pool_seeds(runs)
    names = [name for name in differing(list(groups)) if name != "width"]
    curves: dict[str, dict[Config, list[Run]]] = {}
    for config in sorted(groups, key=lambda config: config.width):
        curves.setdefault(label(config, names), {})[config] = groups[config]
    return curves


def plot_forgetting(runs: Sequence[Run], path: Path) -> None:
    """AF against width, with error bars of one SD. The paper's curves are dashed."""
    datasets = list(dict.fromkeys(run.config.dataset for run in runs))
    figure, panels = new_figure(len(datasets), size=(6.4, 4.4))
    for axes, dataset in zip(panels, datasets, strict=True):
        shown = [run for run in runs if run.config.dataset == dataset]
        for i, (name, curve) in enumerate(width_curves(shown).items()):
            values = [percents(group, "AF") for group in curve.values()]
            axes.errorbar(
                [config.width for config in curve],
                [np.mean(v) for v in values],
                [float(np.std(v, ddof=1)) if len(v) > 1 else np.nan for v in values],
                fmt=f"o-C{i % 10}",
                capsize=3,
                label=name or "minicl",
            )
            papers = {c.width: p for c in curve if (p := paper_row(c)) and "AF" in p.metrics}
            if papers:
                theirs = [100 * paper.metrics["AF"] for paper in papers.values()]
                source = next(iter(papers.values())).source
                axes.plot(
                    list(papers), theirs, f"x--C{i % 10}", alpha=0.6, label=f"paper, {source}"
                )
        width_axis(axes, [run.config.width for run in shown])
        axes.set(
            ylabel="Average forgetting (%)", title=label(shown[0].config, ["dataset", "scenario"])
        )
        axes.legend(fontsize="small")
    save_or_show(figure, path)


def plot_accuracy_matrices(runs: Sequence[Run], path: Path) -> None:
    """The accuracy matrix, averaged over seeds, of a few configurations from first to last."""
    groups = pool_seeds(runs)
    configs = list(groups)
    picks = np.linspace(0, len(configs) - 1, min(len(configs), MOST_MATRICES)).round().astype(int)
    figure, panels = new_figure(len(picks), size=(4.2, 4.0))
    for axes, pick in zip(panels, picks, strict=True):
        group = groups[configs[pick]]
        mean = np.mean([run.result.accuracy for run in group], axis=0)
        title = label(configs[pick], differing(configs) or ["width"])
        accuracy_heat_map(axes, mean, group[0].result.tasks, title)
        axes.title.set_fontsize("medium")
    figure.suptitle("Test accuracy (%)")
    save_or_show(figure, path)
