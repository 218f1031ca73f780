"""Runs as a table in percent: seeds pooled, and the paper's figures beside ours."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from minicl.experiments.config import Config, differing
from minicl.experiments.paper import METRICS, paper_row
from minicl.experiments.record import Run


def pool_seeds(runs: Sequence[Run]) -> dict[Config, list[Run]]:
    """Runs that differ only in their seed, under their configuration with seed 0."""
    groups: dict[Config, list[Run]] = {}
    for run in runs:
        groups.setdefault(replace(run.config, seed=0), []).append(run)
    return groups


def percents(runs: Sequence[Run], metric: str) -> list[float]:
    return [100 * run.result.metrics[metric] for run in runs if metric in run.result.metrics]


def mean_and_sd(values: Sequence[float]) -> str:
    if len(values) < 2:
        return "".join(f"{value:.1f}" for value in values)
    return f"{np.mean(values):.1f} ± {np.std(values, ddof=1):.1f}"


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Padded, so that it reads as well in a terminal as it renders in a page."""
    cells = [[str(cell).replace("|", "\\|") for cell in row] for row in [header, *rows]]
    sizes = [max(2, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * (size - 1) + ":" for size in sizes])
    return "\n".join(f"| {' | '.join(map(str.rjust, row, sizes))} |" for row in cells)


def summary_table(runs: Sequence[Run]) -> str:
    groups = pool_seeds(runs)
    labels = list(dict.fromkeys([*differing(list(groups)), "width"]))
    metrics = [metric for metric in METRICS if percents(runs, metric)]
    papers = {config: paper for config in groups if (paper := paper_row(config))}

    rows = []
    for config, group in groups.items():
        row: dict[str, object] = {name: getattr(config, name) for name in labels}
        row["seeds"] = len(group)
        for metric in metrics:
            row[metric] = mean_and_sd(percents(group, metric))
            if papers:
                theirs = papers[config].metrics.get(metric) if config in papers else None
                row[f"paper's {metric}"] = "" if theirs is None else f"{100 * theirs:.1f}"
        row["seconds"] = f"{np.mean([run.result.train_seconds for run in group]):.1f}"
        rows.append(row)

    notes = "Percent" + (", mean ± SD over seeds" if len(groups) < len(runs) else "")
    notes += ". AA average accuracy, AF average forgetting, LA learning accuracy"
    notes += ", JA joint accuracy." if "JA" in metrics else "."
    if papers:
        sources = ", ".join(dict.fromkeys(paper.source for paper in papers.values()))
        notes += f"\nThe paper's figures are from {sources} of Guha and Lakshman (2024)."
    table = markdown_table(list(rows[0]), [list(row.values()) for row in rows])
    return f"{_heading(runs, labels)}\n\n{table}\n\n{notes}"


def _heading(runs: Sequence[Run], varying: Sequence[str]) -> str:
    """What the rows have in common: the scenario, and any departure from the paper's protocol."""
    config, usual = runs[0].config, Config(optimizer=runs[0].config.optimizer)
    always = ("dataset", "scenario", "setting", "tasks", "depth", "optimizer")
    names = [*always, *(name for name in differing([config, usual]) if name not in always)]
    settings = ", ".join(f"{name} {getattr(config, name)}" for name in names if name not in varying)
    places = sorted({f"{run.result.backend} on {run.environment['device']}" for run in runs})
    return f"{settings}; {' and '.join(places)}"
