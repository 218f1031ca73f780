"""A published result for each further family of methods, with the runs that should come near it."""

import math
from collections.abc import Sequence
from functools import partial
from statistics import fmean
from typing import NamedTuple

from minicl.experiments.engine import Report
from minicl.experiments.engine.plots import finish, with_error_bars
from minicl.experiments.engine.presets import row_of
from minicl.experiments.engine.record import percents, pool_seeds
from minicl.experiments.papers.hsu import agrees
from minicl.experiments.runs.config import Config
from minicl.experiments.runs.record import Run
from minicl.experiments.runs.studies import add_study
from minicl.plotting import new_figure
from minicl.tables import mean_and_sd


class Anchor(NamedTuple):
    """A run, and the average accuracy that was published for it, in percent."""

    method: str
    config: Config
    mean: float
    sd: float | None  # of a single run
    source: str


# van de Ven and Tolias (2019) take 2,000 steps a task, which is about 21 epochs.
VEN = Config(
    scenario="split",
    setting="class",
    class_order=("random",),
    width=400,
    depth=2,
    optimizer="adam",
    keep_optimizer=True,
    epochs=21,
    batch_size=128,
)
# Saha et al. (2021) hold out a tenth of the training set.
SAHA = Config(
    scenario="permuted",
    tasks=10,
    standardise=True,
    train_size=54_000,
    width=100,
    depth=2,
    bias=False,
    batch_size=10,
)
KANG = SAHA.replace(setting="task", optimizer="adam")  # Kang et al. (2022)


def _ven(method: str, mean: float, error: float, **changes: object) -> Anchor:
    """Their ± is the standard `error` of the mean of 20 runs."""
    source = "van de Ven and Tolias 2019, second-hand"
    return Anchor(method, VEN.replace(**changes), mean, error * math.sqrt(20) or None, source)


LWF = {"strategy": "lwf", "options": ["balanced=True"]}
XDG = {"setting": "task", "alpha": 0.05, "exact_masks": True, "keep_optimizer": False}
ICARL = {"strategy": "icarl", "buffer_size": 2000, "options": ["temperature=2"], "epochs": 18}
SLDA = Config(scenario="split", setting="class", strategy="slda", batch_size=128)
SPLIT = [
    Anchor("streaming LDA", SLDA, 87.30, None, "van de Ven, Li and Tolias 2021"),
    _ven("iCaRL", 94.57, 0.11, **ICARL),  # fewer epochs, since its exemplars make them longer
    _ven("LwF", 99.57, 0, setting="task", **LWF),
    _ven("LwF", 71.50, 0, setting="domain", **LWF),
    _ven("LwF", 23.85, 0, **LWF),
    _ven("XdG", 99.10, 0.08, **XDG),
]
GENERATIVE = [
    _ven("generative replay", 90.79, 0.41, strategy="dgr", options=["distil=False"]),
    _ven("with distillation", 91.79, 0.32, strategy="dgr"),
]
PERMUTED = [
    Anchor("GPM", SAHA.replace(strategy="gpm"), 93.91, 0.16, "Saha et al. 2021, second-hand"),
    Anchor("PackNet", KANG.replace(strategy="packnet"), 96.37, 0.04, "Kang et al. 2022"),
    Anchor("naive", KANG, 78.22, None, "Kang et al. 2022"),
]


def beside_published(anchors: Sequence[Anchor], report: Report, runs: Sequence[Run]) -> None:
    """Add a table and a plot of our results beside those of the `anchors`."""
    by_row = {row_of(anchor.config): anchor for anchor in anchors}
    figure, (axes,) = new_figure(size=(7.6, 4.2))
    rows, names = [], []
    for place, (config, group) in enumerate(pool_seeds(runs).items()):
        anchor, ours = by_row[row_of(config)], percents(group, "AA")
        row: dict[str, object] = {"method": anchor.method, "setting": group[0].result.setting}
        row |= {"seeds": len(ours), "AA": mean_and_sd(ours)}
        row["BWT"] = f"{100 * fmean(run.result.all_metrics['BWT'] for run in group):.1f}"
        names.append(f"{anchor.method}\n({row['setting']})")
        with_error_bars(axes, [place - 0.1], [ours], 0, "_" if place else "minicl")
        if config.dataset == "mnist":
            row["published"] = f"{anchor.mean:.2f}" + (f" ± {anchor.sd:.2f}" if anchor.sd else "")
            if config.train_size == anchor.config.train_size:  # a quick run is not meant to agree
                row["agrees"] = "yes" if agrees(fmean(ours), anchor.mean, anchor.sd or 0) else "NO"
            row["source"], name = anchor.source, "_" if place else "published"
            axes.errorbar(place + 0.1, anchor.mean, anchor.sd, fmt="sC1", capsize=3, label=name)
        rows.append(row)
    axes.set_xticks(range(len(names)), names)
    finish(axes, "", "Average accuracy (%)")
    notes = (
        "Percent, mean ± SD of a single run. To agree is to be within 2 points, or two published "
        "SDs.\nA second-hand figure is taken from another paper's table or from notes."
    )
    report.table(rows, notes=notes)
    report.figure(figure, runs)


def _add(name: str, title: str, anchors: Sequence[Anchor]) -> None:
    analyse = partial(beside_published, anchors)
    add_study(name, title, lambda: [anchor.config for anchor in anchors], analyse, seeds=3)


_add("split-families", "Split MNIST: streaming LDA, iCaRL, LwF and XdG", SPLIT)
_add(
    "generative-replay", "Split MNIST: generative replay, with and without distillation", GENERATIVE
)
_add("permuted-families", "Permuted MNIST: GPM and PackNet", PERMUTED)
