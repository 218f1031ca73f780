"""What the appendix's experiments show. Each function draws a plot and returns a few lines."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from minicl.experiments.depth.config import differing
from minicl.experiments.depth.plots import finish, plot_training
from minicl.experiments.depth.record import GrowthRun, pool_seeds
from minicl.experiments.intervals import mean_of
from minicl.experiments.plots import with_error_bars
from minicl.experiments.tables import escape
from minicl.plotting import new_figure, save_or_show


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


def risk(runs: Sequence[GrowthRun], path: Path) -> str:
    from scipy.stats import linregress

    points = np.reshape(risks(runs), (-1, 3))
    scaled, lines = points[:, 0], []
    figure, panels = new_figure(2)
    for axes, name, values in zip(panels, ("Temporal", "Final"), 100 * points.T[1:], strict=True):
        axes.plot(scaled, values, "o")
        if len(set(scaled)) > 2:
            fit, ends = linregress(scaled, values), np.array([scaled.min(), scaled.max()])
            axes.plot(ends, fit.intercept + fit.slope * ends, label=f"r² = {fit.rvalue**2:.2f}")
            lines.append(
                f"- {name} risk: r² = {fit.rvalue**2:.2f} over {len(values)} growths, with a slope "
                f"of {fit.slope:+.2f} points (p = {fit.pvalue:.2g})."
            )
        finish(
            axes, "Lipschitz constant at growth, over that after epoch 1", f"{name} risk (points)"
        )
    save_or_show(figure, path)
    return "\n".join(lines) or "Too few runs for a correlation."


def rivals(runs: Sequence[GrowthRun], path: Path) -> str:
    """Each later configuration against the first, seed by seed."""
    plot_training(runs, path)
    groups = pool_seeds(runs)
    first, *others = groups
    names = [name for name in differing(list(groups)) if name != "schedule"]
    lines = []
    baseline = {run.config.seed: run.accuracy for run in groups[first]}
    for config in others:
        paired = [run for run in groups[config] if run.config.seed in baseline]
        if gaps := [100 * (run.accuracy - baseline[run.config.seed]) for run in paired]:
            gap = f"{mean_of(gaps)} (95% interval)" if len(gaps) > 1 else f"{gaps[0]:.2f}"
            lines.append(
                f"Accuracy with {config.describe(names)}, minus {first.describe(names)}: {gap}"
            )
    for config, group in groups.items():
        if jumps := [100 * jump for run in group for jump in run.temporal_risks]:
            lines.append(
                f"Mean temporal risk with {config.describe(names)}: {fmean(jumps):.2f} points"
            )
    return "\n".join(f"- {escape(line)}." for line in lines)


def tolerance(runs: Sequence[GrowthRun], path: Path) -> str:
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
    save_or_show(figure, path)
    return "\n".join(lines)


def pareto_front(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """The (cost, accuracy) points that no other point dominates, cheapest first."""
    front: list[tuple[float, float]] = []
    for cost, accuracy in sorted(points, key=lambda point: (point[0], -point[1])):
        if not front or accuracy > front[-1][1]:
            front.append((cost, accuracy))
    return front


def pareto(runs: Sequence[GrowthRun], path: Path) -> str:
    """The first of the fixed schedules is the hand-tuned one."""
    points = {
        config.grow_at: (1000 * fmean(r.ppe for r in own), 100 * fmean(r.accuracy for r in own))
        for config, own in pool_seeds(runs).items()
    }
    adaptive = {"LipGrow": points.pop(())} if () in points else {}
    if not points:
        return "No fixed schedule has been run."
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
    save_or_show(figure, path)
    return "\n".join(lines)
