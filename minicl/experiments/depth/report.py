"""growth.md and its plots: a section for each appendix that was reproduced, or one for a sweep."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

from minicl.errors import require
from minicl.experiments.depth.appendix import APPENDIX
from minicl.experiments.depth.config import GrowthConfig, differing
from minicl.experiments.depth.plots import plot_training
from minicl.experiments.depth.record import GrowthRun, pool_seeds
from minicl.experiments.output import without_plots, write_markdown
from minicl.experiments.tables import escape, markdown_table, mean_and_sd
from minicl.growth.grower import in_words

REPORT_FILES = ("growth.md", "growth.png")
NOTES = (
    "Accuracy is in percent after the last epoch, as mean ± SD if there are several seeds. PPE is\n"
    "the parameter count in millions, averaged over the epochs. Seeds may grow at different epochs."
)


def write_report(
    folder: Path,
    runs: Sequence[GrowthRun],
    presets: Mapping[str, Sequence[GrowthRun]],
    only: str | None = None,
) -> str:
    """Returns the text without its plots: all of it, or `only` one preset's section."""
    sections: dict[str | None, list[str]] = {}
    for name, own in presets.items():
        require(name in APPENDIX, f"the preset {name} in {folder} needs a newer minicl")
        sections[name] = [f"## {APPENDIX[name].title}"]
        if own:
            findings = APPENDIX[name].analyse(own, folder / f"{name}.png")
            sections[name] += [summary_table(own), findings, f"![]({name}.png)"]
    shown = {run.config for own in presets.values() for run in own}
    if others := [run for run in runs if run.config not in shown]:
        plot_training(others, folder / "growth.png")
        sections[None] = [summary_table(others), "![](growth.png)"]
    blocks = [block for section in sections.values() for block in section]
    write_markdown(folder / "growth.md", "Growth", blocks)
    return without_plots(sections[only] if only else blocks)


def summary_table(runs: Sequence[GrowthRun]) -> str:
    groups = pool_seeds(runs)
    names = differing(list(groups))
    deep = [run.train_seconds for run in runs if run.config.schedule == "deep"]
    rows = []
    for config, group in groups.items():
        seconds = fmean(run.train_seconds for run in group)
        row: dict[str, object] = {name: config.shown()[name] for name in names}
        row["accuracy"] = mean_and_sd([100 * run.accuracy for run in group])
        row["PPE"] = f"{fmean(run.ppe for run in group):.4f}"
        row["seconds"] = f"{seconds:.1f}"
        if deep and len(deep) < len(runs) and "epochs" not in names:
            row["of deep's time"] = f"{seconds / fmean(deep):.0%}"
        if any(run.growths for run in runs):
            row["grew after epoch"] = "; ".join(dict.fromkeys(in_words(r.growths) for r in group))
        rows.append(row)
    table = markdown_table(list(rows[0]), [list(row.values()) for row in rows])
    return f"{_heading(runs, names)}\n\n{table}\n\n{NOTES}"


def _heading(runs: Sequence[GrowthRun], varying: Sequence[str]) -> str:
    """What the rows have in common: the network, and any departure from the defaults."""
    config = runs[0].config
    usual = GrowthConfig(network=config.network)
    names = dict.fromkeys(["dataset", "network", "widths", "blocks", *differing([config, usual])])
    seeds = " ".join(map(str, sorted({run.config.seed for run in runs})))
    places = sorted({f"{run.backend} on {run.environment['device']}" for run in runs})
    settings = config.describe(name for name in names if name not in varying)
    return escape(f"{settings}; seeds {seeds}; {' and '.join(places)}")
