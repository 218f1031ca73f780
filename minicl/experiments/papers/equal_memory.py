"""Our own study: given the same memory, do width, masks, depth, a penalty or replay keep most?"""

from collections.abc import Sequence
from statistics import fmean

from minicl.experiments.engine import Report
from minicl.experiments.engine.plots import with_error_bars
from minicl.experiments.engine.record import percents, pool_seeds
from minicl.experiments.runs.config import Config
from minicl.experiments.runs.record import Run
from minicl.experiments.runs.studies import add_study
from minicl.plotting import new_figure
from minicl.tables import mean_and_sd


def equal_memory() -> list[Config]:
    """Five ways to spend what a dense network of width 64, 256 or 1,024 takes on MNIST."""
    base, configs = Config(train_size=20_000), []
    for width, strength in [(64, 10.0), (256, 40.0), (1024, 200.0)]:  # EWC's, by validation
        numbers = 795 * width  # a hidden unit has 784 weights, a bias, and 10 in the head
        # Five residual blocks of two square layers each, at the end:
        narrow = max(w for w in range(1, width) if 795 * w + 10 * (w * w + w) <= numbers)
        configs += [
            base.replace(width=width),
            base.replace(width=width, alpha=0.25),
            base.replace(width=narrow, network="dense", blocks=(1, 2, 3, 4, 5)),
            base.replace(width=width // 3, strategy="ewc", strength=strength),  # with Ω and θ*
            base.replace(width=width // 2, strategy="replay", buffer_size=numbers // 2 // 786),
        ]
    return configs


def approach(config: Config) -> str:
    """Name the way in which `config` spends its memory."""
    if config.alpha < 1:
        return "row masks"
    if len(config.blocks) > 1:
        return "growing depth"
    return "more width" if config.strategy == "naive" else config.strategy


def against_memory(report: Report, runs: Sequence[Run]) -> None:
    """Add a table, and plots of AA against memory and against time."""
    curves: dict[str, list[list[Run]]] = {}
    rows = []
    for config, group in pool_seeds(runs).items():
        first, name = group[0], approach(config)
        curves.setdefault(f"{name} ({first.result.setting})", []).append(group)
        row = {"approach": name, "setting": first.result.setting, "width": config.width}
        row["kB"] = f"{first.memory_bytes / 1000:,.0f}"
        row |= {metric: mean_and_sd(percents(group, metric)) for metric in ("AA", "AF", "LA")}
        rows.append(row | {"seconds": f"{_seconds(group):.1f}"})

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
    notes = (
        "Percent, mean ± SD over seeds. Memory is the parameters and all that a strategy stores.\n"
        "Row masks must be told each example's task, which makes their problem an easier one."
    )
    report.table(rows, notes=notes)
    report.figure(figure, runs)


def _seconds(group: Sequence[Run]) -> float:
    return fmean(run.result.train_seconds for run in group)


add_study(
    "equal-memory",
    "Rotated MNIST at equal memory: width, masks, depth, a penalty or replay?",
    equal_memory,
    against_memory,
    seeds=3,
)
