"""Runs as a table in percent: seeds pooled, and the paper's figures beside ours."""

from collections.abc import Sequence

import numpy as np

from minicl.experiments.engine import Report
from minicl.experiments.engine.record import percents, pool_seeds
from minicl.experiments.engine.settings import differing, without_files
from minicl.experiments.runs.config import Config
from minicl.experiments.runs.published import paper_row
from minicl.experiments.runs.record import ALL_METRICS, Run
from minicl.growth.grower import in_words
from minicl.output import as_typed
from minicl.tables import escape, mean_and_sd

LONG = 12  # tasks. A longer sequence gets a table of how well they were learned.
SPANS = 5


def add_summary(
    report: Report, runs: Sequence[Run], scaled: bool = False, metrics: Sequence[str] = ALL_METRICS
) -> None:
    """Add a row for each configuration. Those that differ only in width go together."""
    groups = pool_seeds(runs)
    filled = [name for run in runs for name in run.environment.get("filled", ())]
    varied = [name for name in differing(groups) if name != "width"]
    labels = list(dict.fromkeys([*varied, *filled, "width"]))
    curve = {config: config.describe(labels[:-1]) for config in groups}
    order = {text: i for i, text in enumerate(dict.fromkeys(curve.values()))}
    groups = {c: groups[c] for c in sorted(groups, key=lambda c: (order[curve[c]], c.width))}
    metrics = [metric for metric in metrics if percents(runs, metric)]
    papers = {config: paper for config in groups if (paper := paper_row(config, scaled))}

    rows, strategies = [], any(run.config.strategy != "naive" for run in runs)
    for config, group in groups.items():
        row: dict[str, object] = _labels(group[0], labels)
        row["setting"] = group[0].result.setting
        if len(groups) < len(runs):
            row["seeds"] = len(group)
        for metric in metrics:
            row[metric] = mean_and_sd(percents(group, metric))
            if papers:
                theirs = papers[config].metrics.get(metric) if config in papers else None
                row[f"paper's {metric}"] = "" if theirs is None else f"{100 * theirs:.1f}"
        if config.movement and config.tasks > 1:
            row["movement"] = f"{np.mean([run.movement[1]['hidden1'] for run in group]):.3f}"
        if group[0].growths:
            row["grew after epoch"] = "; ".join(dict.fromkeys(in_words(r.growths) for r in group))
        if strategies:
            row["kB"] = f"{group[0].memory_bytes / 1000:,.0f}"
        row["seconds"] = f"{np.mean([run.result.train_seconds for run in group]):.1f}"
        rows.append(row)

    notes = "Percent" + (", mean ± SD over seeds" if len(groups) < len(runs) else "")
    notes += ". AA average accuracy, AF average forgetting, LA learning accuracy"
    notes += ", JA joint accuracy" * ("JA" in metrics) + ", OA online accuracy" * ("OA" in metrics)
    notes += "."
    if "min-ACC" in metrics:
        notes += (
            "\nmin-ACC is the mean of the earlier tasks' lowest accuracies since each ended. "
            "WC-ACC also counts the last task."
        )
    if any(config.validation for config in groups):
        which = "All" if all(c.validation for c in groups) else "Rows with a validation share"
        notes += f"\n{which} are measured on the validation split, and not on the test set."
    if any(run.config.setting != run.result.setting == "task" for run in runs):
        notes += (
            "\nA network with masks or per-task layers is told the task: that is the task setting."
        )
    if "kB" in rows[0]:
        notes += "\nkB counts the parameters and all that a strategy stores."
    if any("movement" in row for row in rows):
        notes += (
            "\nMovement is the second task's update to the first layer, over its weights' size."
        )
    if papers:
        sources = " and ".join(dict.fromkeys(paper.source for paper in papers.values()))
        notes += (
            f"\nThe paper's figures are from {sources} of {next(iter(papers.values())).authors}."
        )
    report.text(_heading(runs, labels))
    report.table(rows, notes=notes)


def add_just_learned(report: Report, runs: Sequence[Run]) -> None:
    """Add a table of the accuracy just after learning a task, for early tasks to late ones."""
    groups, rows = pool_seeds(runs), []
    spans = np.array_split(np.arange(max(len(run.result.tasks) for run in runs)), SPANS)
    for seeds in groups.values():
        row = _labels(seeds[0], differing(groups) or ["width"])
        learned = [100 * np.diagonal(run.result.accuracy) for run in seeds]
        for span in [span for span in spans if span[-1] < len(learned[0])]:
            row[f"tasks {span[0] + 1}-{span[-1] + 1}"] = mean_and_sd(
                [d[span].mean() for d in learned]
            )
        rows.append(row)
    notes = (
        "Accuracy on a task just after learning it, in percent, averaged over each span of tasks."
    )
    report.table(rows, "just-learned", notes)


def _labels(run: Run, names: Sequence[str]) -> dict[str, object]:
    used = run.settings_used()
    cells = {name: "" if used[name] is None else str(as_typed(used[name])) for name in names}
    return {
        name: without_files(cell) if name != "dataset" else cell for name, cell in cells.items()
    }


def _heading(runs: Sequence[Run], varying: Sequence[str]) -> str:
    """What the rows have in common: the scenario, and any departure from the paper's protocol."""
    config, usual = runs[0].config, Config(optimizer=runs[0].config.optimizer)
    always: Sequence[str] = ("dataset", "scenario", "tasks", "depth", "optimizer")
    always = tuple(name for name in always if name != "depth" or config.network == "mlp")
    names = [*always, *(name for name in differing([config, usual]) if name not in always)]
    names = [name for name in names if name != "angles" or config.tasks <= LONG]
    settings = config.describe(
        [name for name in names if name not in (*varying, "movement", "setting")]
    )
    places = sorted({f"{run.result.backend} on {run.environment['device']}" for run in runs})
    return escape(f"{settings}; {' and '.join(places)}")
