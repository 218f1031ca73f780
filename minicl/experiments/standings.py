"""Tables and plots of the studies that compare strategies."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from minicl.experiments.config import Config
from minicl.experiments.plots import with_error_bars
from minicl.experiments.record import Run
from minicl.experiments.tables import markdown_table, mean_and_sd, percents, pool_seeds
from minicl.plotting import new_figure, save_or_show

SETTINGS = ("task", "domain", "class")  # as they are shown, from the easiest to the hardest
PUBLISHED = {  # Hsu et al.'s mean and SD over ten runs, in those settings, and their name for it
    "naive": ("Adam", (93.46, 2.01), (55.16, 1.38), (19.71, 0.08)),
    "ewc": ("EWC", (97.70, 0.81), (58.85, 2.59), (19.80, 0.05)),
    "si": ("SI", (98.56, 0.49), (64.76, 3.09), (19.67, 0.09)),
    "replay": ("Rehearsal", (99.40, 0.08), (95.16, 0.49), (90.78, 0.85)),
    "joint": ("Offline", (99.52, 0.16), (98.59, 0.15), (97.53, 0.30)),
}


def agrees(ours: float, mean: float, sd: float) -> bool:
    """Within two of the published SDs or 2 points, whichever is larger."""
    return abs(ours - mean) <= max(2 * sd, 2)


def against_hsu(runs: Sequence[Run], path: Path) -> list[str]:
    figure, panels = new_figure(3, size=(4.2, 3.8))
    rows = []
    for config, group in pool_seeds(runs).items():
        column, place = SETTINGS.index(config.setting), list(PUBLISHED).index(config.strategy)
        name, *cells = PUBLISHED[config.strategy]
        (mean, sd), ours = cells[column], percents(group, "AA")
        row = [config.setting, config.strategy, f"{config.strength:g}" if config.strength else ""]
        rows.append([*row, len(ours), mean_and_sd(ours)])
        label = place == 0
        with_error_bars(panels[column], [place - 0.1], [ours], 0, "minicl" if label else "_")
        if config.dataset == "mnist":
            verdict = "yes" if agrees(fmean(ours), mean, sd) else "NO"
            rows[-1] += [f"{mean:.2f} ± {sd:.2f} ({name})", verdict]
            theirs = "Hsu et al." if label else "_"
            panels[column].errorbar(place + 0.1, mean, sd, fmt="sC1", capsize=3, label=theirs)
    for axes, setting in zip(panels, SETTINGS, strict=True):
        axes.set(title=f"{setting}-incremental", ylabel="Average accuracy (%)")
        axes.set_xticks(range(len(PUBLISHED)), PUBLISHED)
        axes.grid(alpha=0.3)
    panels[0].legend()
    save_or_show(figure, path)
    header = ["setting", "strategy", "strength", "seeds", "AA", "Hsu et al.'s", "agrees"]
    return [
        markdown_table(header[: len(rows[0])], rows),
        "Percent, mean ± SD. To agree is to be within 2 points, or within two of their SDs.",
    ]


def tuning(runs: Sequence[Run], path: Path) -> list[str]:
    figure, panels = new_figure(3, size=(4.2, 3.8))
    curves: dict[tuple[str, str], dict[float, list[float]]] = {}
    for config, group in pool_seeds(runs).items():
        curve = curves.setdefault((config.setting, config.strategy), {})
        curve[config.strength or 0] = percents(group, "AA")
    rows = []
    for (setting, strategy), curve in curves.items():
        axes, colour = panels[SETTINGS.index(setting)], list(PUBLISHED).index(strategy)
        with_error_bars(axes, list(curve), list(curve.values()), colour, strategy)
        axes.set(title=f"{setting}-incremental", xscale="log", xlabel="Strength")
        axes.set_ylabel("Validation accuracy (%)")
        axes.legend()
        means = {strength: fmean(values) for strength, values in curve.items()}
        tried = ", ".join(f"{strength:g}: {mean:.2f}" for strength, mean in means.items())
        rows.append([setting, strategy, tried, f"{max(means, key=means.__getitem__):g}"])
    save_or_show(figure, path)
    return [markdown_table(["setting", "strategy", "strength: validation AA", "best"], rows)]


def approach(config: Config) -> str:
    if config.alpha < 1:
        return "row masks"
    if len(config.blocks) > 1:
        return "growing depth"
    return "more width" if config.strategy == "naive" else config.strategy


def against_memory(runs: Sequence[Run], path: Path) -> list[str]:
    curves: dict[str, list[list[Run]]] = {}
    rows = []
    for config, group in pool_seeds(runs).items():
        first, name = group[0], approach(config)
        curves.setdefault(f"{name} ({first.result.setting})", []).append(group)
        row = [name, first.result.setting, config.width, f"{first.memory_bytes / 1000:,.0f}"]
        measured = [mean_and_sd(percents(group, metric)) for metric in ("AA", "AF", "LA")]
        rows.append([*row, *measured, f"{_seconds(group):.1f}"])

    figure, (memory, time) = new_figure(2)
    for i, (name, groups) in enumerate(curves.items()):
        samples = [percents(group, "AA") for group in groups]
        with_error_bars(memory, [group[0].memory_bytes / 1e6 for group in groups], samples, i, name)
        with_error_bars(time, [_seconds(group) for group in groups], samples, i, name)
    for axes, label in [
        (memory, "Parameters and all that is stored (MB)"),
        (time, "Training time (s)"),
    ]:
        axes.set(xscale="log", xlabel=label, ylabel="Average accuracy (%)")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in "25" else "")
        axes.grid(alpha=0.3, which="both")
    figure.legend(*memory.get_legend_handles_labels(), loc="outside right upper", title="(setting)")
    save_or_show(figure, path)
    return [
        markdown_table(["approach", "setting", "width", "kB", "AA", "AF", "LA", "seconds"], rows),
        "Percent, mean ± SD over seeds. Memory is the parameters and all that a strategy stores.\n"
        "Row masks must be told each example's task, which makes their problem an easier one.",
    ]


def _seconds(group: Sequence[Run]) -> float:
    return fmean(run.result.train_seconds for run in group)
