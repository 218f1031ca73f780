"""Dong, Liu, Li and Shang (2020), "Towards Adaptive Residual Network Training" (LipGrow).

Each experiment of its appendix is a preset, at three sizes: quick, laptop and paper.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np

from minicl.backend import Array
from minicl.errors import require
from minicl.experiments.depth import GrowthConfig, GrowthFolder, GrowthRun
from minicl.experiments.depth.folder import add_summary
from minicl.experiments.depth.plots import plot_training
from minicl.experiments.engine import Preset, Report, Scale
from minicl.experiments.engine.intervals import mean_of
from minicl.experiments.engine.plots import finish, with_error_bars
from minicl.experiments.engine.record import pair_seeds, pool_seeds
from minicl.experiments.engine.settings import differing
from minicl.nn.resnets import TINY_IMAGENET_WIDTHS
from minicl.plotting import new_figure
from minicl.tables import escape

# What differs among the presets of one size, which can therefore share a folder and their runs.
VARYING = ("blocks", "method", "grow_at", "tolerance", "lr", "lr_schedule", "milestones", "epochs")


@dataclass(frozen=True)
class Size:
    """The network and the epochs of the experiments, at one scale."""

    base: GrowthConfig
    milestones: tuple[int, ...]  # hand-tuned growth epochs
    spacing: int  # of the growth epochs that are tried
    last: int  # and the latest of them
    more_epochs: int  # after a growth, before the final risk is measured
    constant_lr: float

    @property
    def candidates(self) -> range:
        return range(self.spacing, self.last + 1, self.spacing)


_DENSE = GrowthConfig(mix_rotations=True, window=3, reserve=8)
_CONV = GrowthConfig(network="conv", crop=4, flip=True, lr=0.5, window=10, reserve=30, epochs=164)
QUICK = Size(_DENSE.replace(train_size=6000, epochs=12, window=1, reserve=3), (4, 8), 3, 9, 3, 0.02)
LAPTOP = Size(_DENSE, (11, 20), 4, 24, 9, 0.02)
CIFAR = Size(_CONV.replace(dataset="cifar10", blocks=(3, 6, 12)), (60, 110), 10, 150, 50, 0.1)
TINY_IMAGENET = Size(
    _CONV.replace(widths=TINY_IMAGENET_WIDTHS, epochs=90, reserve=20), (30, 60), 10, 80, 50, 0.1
)


def size_for(scale: Scale) -> Size:
    """Choose the `Size` for `scale`, and fit it to the dataset."""
    require(not (scale.quick and scale.paper_size), "give --quick or --paper-size, not both")
    size, dataset = QUICK if scale.quick else LAPTOP, scale.dataset
    if scale.paper_size:
        return TINY_IMAGENET if dataset and dataset.name == "tiny-imagenet" else CIFAR
    if dataset is None:
        return size
    examples = size.base.train_size and min(size.base.train_size, len(dataset.x_train))
    base = size.base.replace(train_size=examples, mix_rotations=len(dataset.shape) > 1)
    return replace(size, base=base)


# The runs


def single_growths(size: Size) -> list[GrowthConfig]:
    """At a constant rate, grow once at each candidate epoch, beside a network that starts deep."""
    base = size.base.replace(schedule="deep", blocks=size.base.blocks[:2])
    base = base.replace(lr=size.constant_lr, lr_schedule="constant")
    early = [1, size.spacing // 2] if size.spacing > 3 else [1]  # while L is still small
    return [base.replace(epochs=size.last + size.more_epochs)] + [
        base.replace(schedule="fixed", grow_at=(epoch,), epochs=epoch + size.more_epochs)
        for epoch in [*early, *size.candidates]
    ]


def insertion(size: Size) -> list[GrowthConfig]:
    """One schedule, with each of the three ways to make new blocks."""
    fixed = size.base.replace(schedule="fixed", grow_at=size.milestones)
    return [fixed.replace(method=method) for method in ("clone", "zero", "random")]


def cosines(size: Size) -> list[GrowthConfig]:
    """The deep network throughout. "Regular" cosine may or may not restart, so both are run."""
    deep = size.base.replace(schedule="deep")
    return [
        deep.replace(lr_schedule="cosine"),
        deep.replace(lr_schedule="cosine", milestones=size.milestones),
        deep.replace(lr_schedule="adaptive-cosine", milestones=size.milestones),
    ]


def tolerances(size: Size) -> list[GrowthConfig]:
    """LipGrow, with each tolerance from 1.2 to 1.5."""
    return [size.base.replace(tolerance=t) for t in (1.2, 1.25, 1.3, 1.35, 1.4, 1.45, 1.5)]


def grid(size: Size) -> list[GrowthConfig]:
    """LipGrow, the hand-tuned schedule, and every pair of candidate epochs."""
    pairs = dict.fromkeys([size.milestones, *combinations(size.candidates, 2)])
    return [size.base] + [size.base.replace(schedule="fixed", grow_at=pair) for pair in pairs]


# The analysis


def risks(runs: Sequence[GrowthRun]) -> list[tuple[float, float, float]]:
    """For each run that grew once: L at the growth over L after epoch 1, and both risks.

    The temporal risk is the change in training error on the spot. The final risk is the gap in
    training error, at the run's end, to the deep network with the same seed after as many epochs.
    """
    deep = {run.config.seed: run.curves["train_error"] for run in runs if not run.growths}
    points = []
    for run in runs:
        if run.growths and run.config.seed in deep:
            L, errors = run.curves["lipschitz"], run.curves["train_error"]
            final = abs(errors[-1] - deep[run.config.seed][len(errors) - 1])
            points.append((L[run.growths[0]["epoch"] - 1] / L[0], run.temporal_risks[0], final))
    return points


def add_fit(axes: Any, x: Array, y: Array) -> Any:
    """Draw the points and a straight line through them. Returns SciPy's fit, or None if too few."""
    from scipy.stats import linregress

    axes.plot(x, y, "o")
    if len(set(x)) < 3:
        return None
    fit, ends = linregress(x, y), np.array([x.min(), x.max()])
    axes.plot(ends, fit.intercept + fit.slope * ends, label=f"r² = {fit.rvalue**2:.2f}")
    return fit


def risk(report: Report, runs: Sequence[GrowthRun]) -> None:
    """Add plots of both risks of growing against the Lipschitz constant."""
    points = np.reshape(risks(runs), (-1, 3))
    scaled, lines = points[:, 0], []
    figure, panels = new_figure(2)
    for axes, name, values in zip(panels, ("Temporal", "Final"), 100 * points.T[1:], strict=True):
        if fit := add_fit(axes, scaled, values):
            lines.append(
                f"- {name} risk: r² = {fit.rvalue**2:.2f} over {len(values)} growths, with a slope "
                f"of {fit.slope:+.2f} points (p = {fit.pvalue:.2g})."
            )
        finish(
            axes, "Lipschitz constant at growth, over that after epoch 1", f"{name} risk (points)"
        )
    report.figure(figure, runs, spread=None, data="Training data")
    report.text("\n".join(lines) or "Too few runs for a correlation.")


def rivals(report: Report, runs: Sequence[GrowthRun]) -> None:
    """Each later configuration against the first, seed by seed."""
    report.figure(plot_training(runs), runs, spread="Bands")
    groups = pool_seeds(runs)
    first, *others = groups
    names = [name for name in differing(list(groups)) if name != "schedule"]
    lines = []
    for config in others:
        pairs = pair_seeds(groups[config], groups[first])
        if gaps := [100 * (run.accuracy - baseline.accuracy) for run, baseline in pairs]:
            gap = f"{mean_of(gaps)} (95% interval)" if len(gaps) > 1 else f"{gaps[0]:.2f}"
            lines.append(
                f"Accuracy with {config.describe(names)}, minus {first.describe(names)}: {gap}"
            )
    for config, group in groups.items():
        if jumps := [100 * jump for run in group for jump in run.temporal_risks]:
            lines.append(
                f"Mean temporal risk with {config.describe(names)}: {fmean(jumps):.2f} points"
            )
    report.text("\n".join(f"- {escape(line)}." for line in lines))


def on_common_seeds(runs: Sequence[GrowthRun]) -> list[GrowthRun]:
    """Keep the seeds that every configuration has, or all seeds if they have none in common.

    Presets that share a folder share some runs, so one configuration may have more seeds than the
    rest. Here a lucky seed moves the accuracy more than a setting does.
    """
    seeds = [{run.config.seed for run in group} for group in pool_seeds(runs).values()]
    return [run for run in runs if all(run.config.seed in own for own in seeds)] or list(runs)


def tolerance(report: Report, runs: Sequence[GrowthRun]) -> None:
    """Add plots of the accuracy and of PPE against the tolerance."""
    runs = on_common_seeds(runs)
    groups = pool_seeds(sorted(runs, key=lambda run: run.config.tolerance))
    figure, panels = new_figure(2)
    lines = []
    measures = {
        "Accuracy (%)": [[100 * run.accuracy for run in group] for group in groups.values()],
        "PPE (thousands)": [[1000 * run.ppe for run in group] for group in groups.values()],
    }
    for axes, (label, samples) in zip(panels, measures.items(), strict=True):
        with_error_bars(axes, [config.tolerance for config in groups], samples, 0, "_")
        finish(axes, "Tolerance", label)
        means = [fmean(values) for values in samples]
        lines.append(f"- {label} ranges from {min(means):.2f} to {max(means):.2f}.")
    report.figure(figure, runs)
    report.text("\n".join(lines))


def pareto_front(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """The (cost, accuracy) points that no other point dominates, cheapest first."""
    front: list[tuple[float, float]] = []
    for cost, accuracy in sorted(points, key=lambda point: (point[0], -point[1])):
        if not front or accuracy > front[-1][1]:
            front.append((cost, accuracy))
    return front


def pareto(report: Report, runs: Sequence[GrowthRun]) -> None:
    """The first of the fixed schedules is the hand-tuned one."""
    runs = on_common_seeds(runs)
    points = {
        config.grow_at: (1000 * fmean(r.ppe for r in own), 100 * fmean(r.accuracy for r in own))
        for config, own in pool_seeds(runs).items()
    }
    adaptive = {"LipGrow": points.pop(())} if () in points else {}
    if not points:
        report.text("No fixed schedule has been run.")
        return
    front, tuned = pareto_front(list(points.values())), next(iter(points))
    figure, (axes,) = new_figure(size=(7, 4.8))
    axes.plot(*np.transpose(list(points.values())), "o", color="grey", label="fixed growth epochs")
    axes.plot(
        *np.transpose(front), "*-C0", markersize=13, drawstyle="steps-post", label="their front"
    )
    for epochs, point in points.items():
        if len(points) < 30 or point in front:
            axes.annotate(str(epochs), point, (5, 4), textcoords="offset points", size="x-small")
    lines = [f"- On the front: {', '.join(str(e) for e, p in points.items() if p in front)}."]
    marked = adaptive | {"The hand-tuned schedule": points[tuned]}
    for style, (name, (cost, accuracy)) in zip(("DC3", "sC2"), marked.items(), strict=False):
        axes.plot(cost, accuracy, style, markersize=8, label=name)
        best = max([accuracy, *(a for c, a in front if c <= cost)])
        lines.append(f"- {name} is {best - accuracy:.2f} points below the best that costs no more.")
    finish(axes, "PPE (thousands)", "Accuracy (%)")
    report.figure(figure, runs, spread="")
    report.text("\n".join(lines))


# The presets

SCALES = ("quick", "paper_size")
PLANS: dict[str, Callable[[Size], list[GrowthConfig]]] = {}


def add(
    letter: str,
    title: str,
    plan: Callable[[Size], list[GrowthConfig]],
    findings: Callable[[Report, Sequence[GrowthRun]], None],
    seeds: tuple[int, ...] = (0, 1, 2),
) -> None:
    """Add the preset for the appendix with this `letter`."""

    def analyse(report: Report, runs: Sequence[GrowthRun]) -> None:
        add_summary(report, runs)
        findings(report, runs)

    PLANS[f"lipgrow-{letter}"] = plan
    names = f"lipgrow-{letter}", f"LipGrow, appendix {letter.upper()}: {title}"
    preset = Preset(*names, GrowthFolder, lambda scale: plan(size_for(scale)), analyse, seeds=seeds)
    replace(preset, varying=VARYING, scales=SCALES, paper_datasets=("cifar10",)).register()


add("a", "growth risk against the Lipschitz constant", single_growths, risk)
add("b", "cloning against zero and random insertion", insertion, rivals)
add("e", "adaptive against plain cosine", cosines, rivals)
add("f", "the tolerance from 1.2 to 1.5", tolerances, tolerance)
add("g", "a grid of growth epochs, and its Pareto front", grid, pareto, seeds=(0,))
