"""report.md and its plots: a section for each preset that was reproduced, or one for a sweep."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from minicl.errors import require
from minicl.experiments.claims import Verdict
from minicl.experiments.config import Config, differing
from minicl.experiments.output import without_plots, write_markdown
from minicl.experiments.overview import (
    plot_accuracy_matrices,
    plot_learning_curves,
    plot_strategies,
)
from minicl.experiments.paper import METRICS
from minicl.experiments.plots import plot_forgetting
from minicl.experiments.presets import PRESETS, Plot, row_of
from minicl.experiments.record import Run
from minicl.experiments.studies import STUDIES
from minicl.experiments.tables import escape, markdown_table, summary_table

REPORT_FILES = (
    "report.md",
    "forgetting.png",
    "accuracy_matrix.png",
    "strategies.png",
    "learning_curves.png",
)
FEWER_EXAMPLES = "These runs use fewer examples than the paper's, so its figures are only a guide."
READING_VERDICTS = (
    "In the evidence, AF and LA are in points and ± is a 95% confidence interval.\n"
    '"Not supported" means that these runs do not show the claim, not that it is false.'
)


def write_report(
    folder: Path,
    runs: Sequence[Run],
    reproductions: Mapping[str, Sequence[str]],
    only: str | None = None,
) -> str:
    """Returns the text without its plots: all of it, or `only` one preset's section."""
    sections, shown = {}, set()
    for name, datasets in reproductions.items():
        if name in STUDIES:
            own = STUDIES[name].select(runs)
            sections[name] = _study_section(folder, name, own)
        else:
            require(name in PRESETS, f"the preset {name} in {folder} needs a newer minicl")
            datasets = PRESETS[name].in_order(datasets)
            own = PRESETS[name].select(runs, datasets)
            sections[name] = _preset_section(folder, name, datasets, own)
        shown |= {run.config for run in own}
    blocks = [block for section in sections.values() for block in section]
    if others := [run for run in runs if run.config not in shown]:
        if reproductions:
            blocks.append("## Other runs")
        blocks += _sweep_section(folder, others)
    write_markdown(folder / "report.md", "Results", blocks)
    return without_plots(sections[only] if only else blocks)


def _sweep_section(folder: Path, runs: Sequence[Run]) -> list[str]:
    plots: dict[str, Plot] = {}
    strategies = any(run.config.strategy != "naive" for run in runs)
    if strategies:
        plots["strategies.png"] = plot_strategies
    if not strategies or len({run.config.width for run in runs}) > 1:
        plots["forgetting.png"] = plot_forgetting
    plots["accuracy_matrix.png"] = plot_accuracy_matrices
    if all(run.curves for run in runs):
        plots["learning_curves.png"] = plot_learning_curves
    for file, plot in plots.items():
        plot(runs, folder / file)
    return [summary_table(runs), *(f"![]({file})" for file in plots)]


def _study_section(folder: Path, name: str, runs: Sequence[Run]) -> list[str]:
    study, blocks = STUDIES[name], [f"## {STUDIES[name].title}"]
    if runs:
        size = runs[0].config.train_size
        data = escape(runs[0].config.dataset) + (f", {size:,} examples a task" if size else "")
        blocks += [data, *study.analyse(runs, folder / f"{name}.png"), f"![]({name}.png)"]
    return blocks


def _preset_section(
    folder: Path, name: str, datasets: Sequence[str], runs: Sequence[Run]
) -> list[str]:
    preset = PRESETS[name]
    blocks = [f"## {preset.title}"]
    if any(run.config.train_size for run in runs):
        blocks.append(FEWER_EXAMPLES)
    joint = any(config.joint for config, _ in preset.curves)  # another preset may have added JA
    metrics = [metric for metric in METRICS if joint or metric != "JA"]
    for dataset in datasets:
        if own := [run for run in runs if run.config.dataset == dataset]:
            blocks += [f"### {escape(dataset)}", summary_table(own, scaled=True, metrics=metrics)]
    if runs:
        blocks.append("### Plots and verdicts")
        for number, plot in enumerate(preset.plots, 1):
            file = f"{name}-{number}.png"
            plot(runs, folder / file)
            blocks.append(f"![]({file})")
        verdicts = [verdict for claim in preset.claims for verdict in claim(runs)]
        blocks += [markdown_table(Verdict._fields, verdicts, left=True), READING_VERDICTS]
    return blocks + _not_run(preset.configs(datasets), runs)


def _not_run(planned: Sequence[Config], runs: Sequence[Run]) -> list[str]:
    done = {row_of(run.config) for run in runs}
    with_joint = {row_of(run.config) for run in runs if run.config.joint}
    names = dict.fromkeys(["dataset", *(name for name in differing(planned) if name != "width")])
    missing: dict[str, list[int]] = {}
    for config in planned:
        curve = escape(config.describe(names))
        if config not in done:
            missing.setdefault(f"Not run: {curve}", []).append(config.width)
        elif config.joint and config not in with_joint:
            missing.setdefault(f"No JA: {curve}", []).append(config.width)
    lines = [
        f"- {what}, at width {', '.join(map(str, widths))}" for what, widths in missing.items()
    ]
    return ["\n".join(lines)] if lines else []
