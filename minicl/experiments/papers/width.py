"""Guha and Lakshman (2024), "On the Diminishing Returns of Width for Continual Learning".

Each of its tables and figures is a preset. width.csv holds the paper's numbers in percent, as
printed, without the cells of Figures 10a and 10b that we could not read with certainty.
"""

from __future__ import annotations

import csv
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from minicl.continual import forgetting
from minicl.errors import require, require_count
from minicl.experiments.engine import Preset, Report, Scale
from minicl.experiments.engine.plots import spread, with_error_bars
from minicl.experiments.engine.record import pool_seeds
from minicl.experiments.engine.settings import differing
from minicl.experiments.papers import width_claims as claims
from minicl.experiments.runs.config import Config
from minicl.experiments.runs.folder import ResultFolder
from minicl.experiments.runs.plots import for_each_dataset, forgetting_by_width, forgetting_line
from minicl.experiments.runs.published import PAPERS, Published
from minicl.experiments.runs.record import METRICS, Run
from minicl.experiments.runs.tables import add_summary
from minicl.plotting import width_axis
from minicl.tables import escape

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    Finding = tuple[claims.Claim, Callable[[Sequence[Run]], Figure] | None]  # and its plot
    Curves = Sequence[tuple[Config, int]]  # each a protocol, and the widest network that it has

WIDTHS = tuple(2**power for power in range(5, 17))
VARYING = ("dataset", "optimizer", "lr", "heads", "tasks", "movement")  # among the presets
QUICK_WIDTH, QUICK_SIZE = 256, 6000  # any fewer examples, and too little is learned to forget
FEWER_EXAMPLES = "These runs use fewer examples than the paper's, so its figures are only a guide."
READING_VERDICTS = (
    "In the evidence, AF and LA are in points and ± is a 95% confidence interval.\n"
    '"Not supported" means that these runs do not show the claim, not that it is false.'
)


# The runs


def plan(curves: Curves, scale: Scale) -> list[Config]:
    """Return the runs of `curves`, narrowest first. Widths double from 32."""
    if scale.joint_max_width is not None:
        require_count("the widest network for JA", scale.joint_max_width, least=0)
    most = scale.max_width
    if most is None:
        most = QUICK_WIDTH if scale.quick else WIDTHS[-1]
    fewer = scale.quick and scale.dataset and len(scale.dataset.x_train) > QUICK_SIZE
    configs = []
    for width in [width for width in WIDTHS if scale.min_width <= width <= most]:
        joint = scale.joint_max_width is None or width <= scale.joint_max_width
        for base in [base for base, widest in curves if width <= widest]:
            size = QUICK_SIZE if fewer else None
            configs.append(base.replace(width=width, joint=base.joint and joint, train_size=size))
    require(
        configs,
        f"this preset has no width in that range: its widths double from {WIDTHS[0]} to "
        f"{max(widest for _, widest in curves):,}. Change --min-width or --max-width",
    )
    return configs


@cache
def published() -> dict[Config, Published]:
    """Every row of the paper's tables, by the configuration that reproduces it."""
    lines = Path(__file__).with_name("width.csv").read_text(encoding="utf-8").splitlines()
    return {
        Config(
            dataset=row["dataset"],
            width=int(row["width"]),
            depth=int(row["depth"]),
            alpha=float(row["alpha"]),
            heads=row["heads"],
            optimizer=row["optimizer"],
        ): Published(
            "Guha and Lakshman (2024)",
            row["source"],
            {m: float(row[m]) / 100 for m in METRICS if row[m]},
        )
        for row in csv.DictReader(lines)
    }


# The analysis


def analyse(curves: Curves, found: Sequence[Finding], report: Report, runs: Sequence[Run]) -> None:
    """Add a table for each dataset, and a plot and a verdict for each thing that was `found`."""
    if any(run.config.train_size for run in runs):
        report.text(FEWER_EXAMPLES)
    joint = any(config.joint for config, _ in curves)  # another preset may have added JA
    metrics = [metric for metric in METRICS if joint or metric != "JA"]
    datasets = dict.fromkeys(run.config.dataset for run in runs)
    for dataset in datasets:
        report.text(f"### {escape(dataset)}")
        add_summary(report, [run for run in runs if run.config.dataset == dataset], True, metrics)
    report.text("### Plots and verdicts")
    for number, plot in enumerate([plot for _, plot in found if plot], 1):
        report.figure(plot(runs), runs, f"{report.section}-{number}")
    report.table(
        [verdict._asdict() for claim, _ in found for verdict in claim(runs)],
        f"{report.section}-verdicts",
        left=True,
    )
    rows, wanted = plan(curves, Scale()), dict.fromkeys([*datasets, *report.members])
    planned = [row.replace(dataset=dataset) for dataset in wanted for row in rows]
    report.text(READING_VERDICTS, _not_run(planned, runs))


def _not_run(planned: Sequence[Config], runs: Sequence[Run]) -> str:
    rows = [run.config.replace(seed=0, train_size=None) for run in runs]
    done, with_joint = set(rows), {row for row in rows if row.joint}
    names = dict.fromkeys(["dataset", *(name for name in differing(planned) if name != "width")])
    missing: dict[str, list[int]] = {}
    for config in planned:
        curve = escape(config.describe(names))
        if config not in done:
            missing.setdefault(f"Not run: {curve}", []).append(config.width)
        elif config.joint and config not in with_joint:
            missing.setdefault(f"No JA: {curve}", []).append(config.width)
    lines = (f"- {what}, at width {', '.join(map(str, at))}" for what, at in missing.items())
    return "\n".join(lines)


def plot_depth(runs: Sequence[Run]) -> Figure:
    """AF against depth, for a few widths."""

    def draw(axes: Axes, shown: list[Run]) -> None:
        shown = sorted(shown, key=lambda run: run.config.depth)
        for i, width in enumerate(_few_widths(shown)):
            line = pool_seeds(run for run in shown if run.config.width == width)
            forgetting_line(axes, line, "depth", i, f"width {width}", scaled=True)
        axes.set(xlabel="Hidden layers", xticks=sorted({run.config.depth for run in shown}))

    return for_each_dataset(runs, draw, "Average forgetting (%)")


def plot_task_index(runs: Sequence[Run]) -> Figure:
    """How much of each task the final model has lost, for the shallowest networks."""

    def draw(axes: Axes, shown: list[Run]) -> None:
        depth = min(run.config.depth for run in shown)
        shown = [run for run in shown if run.config.depth == depth]
        tasks = range(1, shown[0].config.tasks + 1)
        for i, width in enumerate(_few_widths(shown)):
            lost = [forgetting(run.result.accuracy) for run in shown if run.config.width == width]
            with_error_bars(axes, tasks, (100 * np.transpose(lost)).tolist(), i, f"width {width}")
        axes.set(xlabel="Task index", xticks=tasks)

    return for_each_dataset(runs, draw, "Forgetting at the end (%)")


def plot_movement(runs: Sequence[Run]) -> Figure:
    """The paper's fit is drawn through our first point, as its γ is on another scale altogether."""

    def draw(axes: Axes, shown: list[Run]) -> None:
        curve = pool_seeds(shown)
        widths = np.array([config.width for config in curve])
        samples = [[run.movement[1]["hidden1"] for run in group] for group in curve.values()]
        with_error_bars(axes, widths.tolist(), samples, 0, "")
        if fit := claims.movement_fit(shown):
            axes.plot(
                widths, fit.gamma * widths**-fit.beta, ":C0", label=f"our fit, β = {fit.beta:.3f}"
            )
        if paper := claims.FITS.get(shown[0].config.dataset):
            slope = np.mean(samples[0]) * (widths / widths[0]) ** -paper[1]
            axes.plot(widths, slope, "--C1", label=f"paper's slope, β = {paper[1]}")
        width_axis(axes, widths.tolist())
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])

    return for_each_dataset(runs, draw, "Second task's update / weights (first layer)")


def _few_widths(runs: Sequence[Run]) -> list[int]:
    return spread(sorted({run.config.width for run in runs}), 4)


# The presets


DIGITS, SIGNS = ("mnist", "fashion-mnist"), ("svhn", "gtsrb")
PLAIN, JOINT = Config(), Config(joint=True)
SPARSE = [(Config(alpha=0.1, heads="per-task", joint=True), 32768), (PLAIN, 1024)]
CONTROL = [(Config(alpha=a, heads=h), 1024) for a in (1.0, 0.1) for h in ("shared", "per-task")]
MOVEMENT = [(Config(tasks=2, movement=True), 65536)]
ADAM = [(JOINT.replace(optimizer="adam"), 65536)]

BY_WIDTH = partial(forgetting_by_width, scaled=True)
RETURNS: Finding = claims.diminishing_returns, BY_WIDTH
DEEPER: Finding = claims.depth_hurts, None
DEPTH: Finding = claims.depth_hurts, plot_depth
LINEAR: Finding = claims.linear_in_tasks, plot_task_index
MOVES: Finding = claims.wider_moves_less, plot_movement


def by_depth(base: Config, *widest: int) -> Curves:
    """Return `base` at the depths 1, 2, ..., each with its widest network."""
    return [(base.replace(depth=depth), most) for depth, most in enumerate(widest, 1)]


def add(name: str, what: str, datasets: tuple[str, ...], curves: Curves, *found: Finding) -> None:
    """Add a preset. A table has a part (a) on its first dataset, and a part (b) on its second."""
    parts = {"": datasets} | ({"a": datasets[:1], "b": datasets[1:]} if "Table" in name else {})
    steps = partial(plan, curves), partial(analyse, curves, found)
    scales = ("quick", "min_width", "max_width", "joint_max_width")
    for part, own in parts.items():
        key = f"{name}{part}".lower().replace(" b.", "-b").replace(" ", "")
        title = f"{name}{part}: {what}"
        Preset(key, title, ResultFolder, *steps, own, varying=VARYING, scales=scales).register()


PAPERS.append(published)
add("Table 1", "forgetting against width", DIGITS, [(JOINT, 65536)], RETURNS)
add("Table 3", "the same with Adam", DIGITS, ADAM, (claims.adam_too, BY_WIDTH))
add("Table 4", "row masks and a head per task", DIGITS, SPARSE, (claims.sparsity_helps, BY_WIDTH))
add("Control", "masks and heads apart", DIGITS[:1], CONTROL, (claims.each_alone, BY_WIDTH))
add("Figure 1", "distance from initialisation", DIGITS, MOVEMENT, MOVES)
add("Figure 3", "width, by depth", DIGITS + SIGNS, by_depth(PLAIN, 65536, 32768, 16384), RETURNS)
add("Figure 4", "depth and tasks", DIGITS + SIGNS, by_depth(PLAIN, *[16384] * 3), DEPTH, LINEAR)
add("Figure 5", "distance from initialisation on SVHN and GTSRB", SIGNS, MOVEMENT, MOVES)
add("Figure 9", "deeper networks", DIGITS, by_depth(JOINT, 0, 32768, 16384), RETURNS, DEEPER)
add("Figure 10", "SVHN and GTSRB", SIGNS, by_depth(JOINT, 65536, 32768, 32768), RETURNS, DEEPER)
add("Appendix B.3", "forgetting by task", ("fashion-mnist", "gtsrb"), [(PLAIN, 16384)], LINEAR)
