"""Loss of plasticity (Dohare et al., 2024): task after task, a network gets worse at learning.

Every task is MNIST with its pixels in another order, so all are equally hard. This is a much
smaller experiment than theirs, and it uses Adam at a high rate to show the effect sooner.
"""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from minicl.backend import Array
from minicl.continual.result import ONLINE
from minicl.experiments.engine import Report
from minicl.experiments.engine.plots import finish, with_band
from minicl.experiments.engine.record import pool_seeds
from minicl.experiments.runs.config import Config
from minicl.experiments.runs.record import Run
from minicl.experiments.runs.studies import Candidates, add_study, candidates
from minicl.plotting import new_figure
from minicl.tables import mean_and_sd

BASE = Config(
    scenario="permuted",
    tasks=60,
    train_size=4000,
    test_size=500,
    test_on="needed",
    width=32,
    depth=3,
    optimizer="adam",
    lr=0.01,
    epochs=1,
    online=True,
    probes=("size", "dead", "rank"),
)
WIDTHS = (32, 128, 512)
REMEDIES: Candidates = {
    "cbp": ("rate", (3e-5, 3e-4, 3e-3)),
    "l2-init": ("strength", (1e-4, 1e-3, 1e-2)),
    "shrink-perturb": ("shrink", (1e-4, 1e-3, 1e-2)),
}
TUNED = tuple(option for option, _ in REMEDIES.values())
SPANS = 10  # groups of tasks to average over, so that the peak is not one lucky task
PANELS = {
    ONLINE: ("Online accuracy (%)", 100),
    "dead_units": ("Dead units (%)", 100),
    "effective_rank": ("Effective rank of the features", 1),
    "weight_size": ("Mean |weight|", 1),
}


def plasticity(widths: Sequence[int] = WIDTHS) -> list[Config]:
    """Return the remedies' candidates, and plain training at each width under Adam and SGD."""
    remedies = [c for name in REMEDIES for c in candidates(BASE.replace(strategy=name), REMEDIES)]
    wider = [BASE.replace(width=width) for width in widths[1:]]
    with_sgd = [BASE.replace(width=width, optimizer="sgd", lr=0.2) for width in widths]
    return [BASE, *remedies, *wider, *with_sgd]


def logged(run: Run, name: str) -> Array:
    """Return the measurement `name` of each task, in the units of `PANELS`."""
    return PANELS[name][1] * np.array([each["value"] for each in run.measurements[name]])


def peak_and_end(seeds: Sequence[Run], name: str = ONLINE) -> tuple[Array, Array]:
    """Return each seed's `name` in the span where their mean is highest, and in the last span."""
    values = np.array([logged(run, name) for run in seeds])  # (seeds, tasks)
    spans = np.array_split(values, min(SPANS, values.shape[1]), axis=1)
    means = [span.mean(axis=1) for span in spans]
    return max(means, key=np.mean), means[-1]


def analyse(report: Report, runs: Sequence[Run]) -> None:
    """Add a table of what is lost, and plots of the remedies and of the widths."""
    groups = pool_seeds(runs)
    plain = {(c.optimizer, c.width): g for c, g in groups.items() if c.strategy == "naive"}
    rows = []
    for config, seeds in groups.items():
        peak, end = peak_and_end(seeds)
        row: dict[str, object] = {"strategy": _name(config), "optimizer": config.optimizer}
        row |= {"width": config.width, "peak": f"{fmean(peak):.1f}", "end": f"{fmean(end):.1f}"}
        row |= {"lost": mean_and_sd((peak - end).tolist()), "kept": ""}
        if config.strategy != "naive" and (control := plain.get((config.optimizer, config.width))):
            top, bottom = map(fmean, peak_and_end(control))
            row["kept"] = f"{(fmean(end) - bottom) / (top - bottom):.0%}" if top > bottom else ""
        dead, rank, size = (fmean(peak_and_end(seeds, name)[1]) for name in [*PANELS][1:])
        rows.append(row | {"dead": f"{dead:.0f}", "rank": f"{rank:.1f}", "weights": f"{size:.2f}"})
    notes = (
        "Online accuracy in percent, in the best tenth of the tasks (peak) and in the last (end).\n"
        "Kept is how much of plain training's loss a remedy saves. Above 100%, it ends above plain "
        "training's peak.\nThe percentage of dead units, the effective rank and the mean |weight| "
        "are from the last tenth."
    )
    report.table(rows, notes=notes)

    usual = (BASE.optimizer, BASE.width)
    figure, panels = new_figure(len(PANELS), size=(5, 3.4))
    for axes, (name, (label, _)) in zip(panels, PANELS.items(), strict=True):
        for i, config in enumerate(c for c in groups if (c.optimizer, c.width) == usual):
            legend = config.strategy if name == ONLINE else "_"
            with_band(axes, _curves(groups[config], name), i, legend)
        finish(axes, "Task", label)
    report.figure(figure, runs, spread="Bands", data="Measured in training")

    figure, panels = new_figure(2, size=(5, 3.4))
    for axes, optimizer in zip(panels, ("adam", "sgd"), strict=True):
        for i, width in enumerate(width for name, width in plain if name == optimizer):
            with_band(axes, _curves(plain[optimizer, width], ONLINE), i, f"width {width}")
        finish(axes, "Task", PANELS[ONLINE][0])
        axes.set_title(f"Plain training with {optimizer}")
    report.figure(figure, runs, "plasticity-width", "Bands", "Measured in training")


def _name(config: Config) -> str:
    return ", ".join(filter(None, [config.strategy, config.describe(TUNED)]))


def _curves(seeds: Sequence[Run], name: str) -> list[dict[float, float]]:
    return [dict(enumerate(logged(run, name), 1)) for run in seeds]


add_study(
    "plasticity",
    "Permuted MNIST: loss of plasticity, three remedies, and width",
    plasticity,
    analyse,
    seeds=3,
    quick=lambda: [config.replace(tasks=40) for config in plasticity(WIDTHS[:2])],
    tuned=TUNED,
    tuned_for="OA",
)
