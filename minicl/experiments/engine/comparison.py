"""Comparing configurations: each against a baseline, and the score against a listed setting."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minicl.experiments.engine.intervals import mean_of
from minicl.experiments.engine.plots import finish, label, some_lines, with_error_bars
from minicl.experiments.engine.record import Record, pair_seeds, percents, pool_seeds
from minicl.experiments.engine.report import Report
from minicl.experiments.engine.selection import matches, matching
from minicl.experiments.engine.settings import Settings, differing, without_files
from minicl.plotting import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_TIES = 3
NOTES = (
    "Each row is a configuration minus its baseline, in points: the mean over the seeds that both\n"
    "have, ± its 95% interval (paired, Student's t). A * marks an interval that does not contain 0."
)


def add_comparison(report: Report, runs: Sequence[Record], baseline: Sequence[str] = ()) -> None:
    """Add a table of each configuration's difference from the nearest that matches `baseline`.

    Without a `baseline` it is the kind's usual one, or else the first row. Then the table is left
    out if there is only one seed.
    """
    groups = pool_seeds(runs)
    configs, names = list(groups), differing(groups)
    if baseline:
        bases = matching(configs, baseline)
    else:
        bases = [config for config in configs if matches(config, config.BASELINE)]
        bases = bases if 0 < len(bases) < len(configs) else configs[:1]

    rows, among = [], [name for name in differing(bases) if bases[0].is_tunable(name)]
    for config, base in _nearest(configs, bases, names):
        pairs = [(a.metrics, b.metrics) for a, b in pair_seeds(groups[config], groups[base])]
        if len(pairs) >= (1 if baseline else 2):
            apart = [n for n in names if n in among or getattr(config, n) != getattr(base, n)]
            row: dict[str, object] = {"configuration": _named(config, names)}
            row |= {"baseline": _named(base, apart), "seeds": len(pairs)}
            for metric in [m for m in pairs[0][0] if all(m in a and m in b for a, b in pairs)]:
                row[metric] = _difference([100 * (a[metric] - b[metric]) for a, b in pairs])
            rows.append(row)
    if rows:
        data = "\nThese are on validation data." * any(run.config.validation for run in runs)
        report.table(rows, f"{report.section}-paired".lstrip("-"), NOTES + data)
    elif baseline:
        report.text("No other run has a seed in common with the baseline, so none is compared.")


def _named(config: Settings, names: Sequence[str]) -> str:
    return without_files(config.describe(names)) or f"no {' or '.join(names)}"


def _nearest(configs: Sequence[Any], bases: Sequence[Any], names: Sequence[str]) -> list[Any]:
    """Pair each other configuration with those of `bases` that differ from it least."""
    numbers: dict[Any, int] = {}  # a number for each value, so that NumPy can compare them

    def coded(config: Any) -> list[int]:
        return [numbers.setdefault(getattr(config, name), len(numbers)) for name in names]

    # The problem and the network's size count for more than a rate or a strength, which is tuned.
    weights = np.array([1 if configs[0].is_tunable(name) else 100 for name in names])
    table, pairs, own = np.array([coded(base) for base in bases]), [], set(bases)
    for config in [config for config in configs if config not in own]:
        distances = (table != coded(config)) @ weights
        pairs += [
            (config, bases[i]) for i in np.flatnonzero(distances == distances.min())[:MOST_TIES]
        ]
    return pairs


def _difference(gaps: Sequence[float]) -> str:
    if len(gaps) == 1:
        return f"{gaps[0]:+.1f}"
    gap = mean_of(gaps)
    clear = gap.positive or gap._replace(value=-gap.value).positive
    return f"{gap.value:+.1f} ± {gap.margin:.1f}{' *' * clear}"


def add_trends(report: Report, runs: Sequence[Record]) -> None:
    """Add a plot of the score against each number that was given several values to choose from."""
    groups = pool_seeds(runs)
    values = {config: config.with_options() for config in groups}
    names = list(dict.fromkeys(name for each in values.values() for name in each))
    for name in filter(runs[0].config.is_tunable, names):
        alike: dict[str, list[Settings]] = {}  # a line joins those that differ only in `name`
        for config in [c for c in groups if isinstance(values[c].get(name), int | float)]:
            alike.setdefault(config.without([name]), []).append(config)
        if lines := [line for line in alike.values() if len(line) > 1]:
            firsts = [values[line[0]] for line in lines]
            apart = [k for k in names if k != name and len({repr(v.get(k)) for v in firsts}) > 1]
            points = {line[0]: {values[c][name]: groups[c] for c in line} for line in lines}
            shown = [run for line in lines for config in line for run in groups[config]]
            report.figure(_trend(points, name, apart), shown, f"{report.prefix}against-{name}")


def _trend(lines: dict[Any, dict[float, list[Record]]], name: str, labels: Sequence[str]) -> Figure:
    """Plot `lines`. Each holds the seeds' runs for each value of the setting `name`."""
    figure, (axes,) = new_figure(size=(7.6, 4.2))
    for i, (config, line) in enumerate(some_lines(axes, list(lines.items()))):
        x = sorted(line)
        metric = next(iter(line[x[0]][0].metrics))
        samples = [percents(line[value], metric) for value in x]
        with_error_bars(axes, x, samples, i, label(config, labels) or "_")
    ticks = sorted({value for line in lines.values() for value in line})
    axes.set_xscale("log" if 0 < 10 * ticks[0] <= ticks[-1] else "linear")
    if len(ticks) <= 10:
        axes.set_xticks(ticks, [f"{value:g}" for value in ticks])
        axes.minorticks_off()
    finish(axes, name.replace("$", r"\$"), f"{metric} (%)", beside=True)
    return figure
