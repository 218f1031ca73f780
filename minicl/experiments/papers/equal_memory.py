"""Our own study: given the same memory, which way of spending it keeps the most?"""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from minicl.experiments.engine import Report
from minicl.experiments.engine.plots import with_error_bars
from minicl.experiments.engine.record import percents, pool_seeds
from minicl.experiments.runs.config import Config
from minicl.experiments.runs.record import Run
from minicl.experiments.runs.studies import Candidates, add_study, candidates
from minicl.plotting import new_figure
from minicl.tables import mean_and_sd

BASE = Config(train_size=3000, test_size=2000, test_on="needed")
WIDTHS = (64, 256, 1024)  # each budget is what a plain network of this width takes on MNIST
UNIT = 795  # numbers: a hidden unit has 784 weights, a bias, and 10 weights in the head
RATES = (0.01, 0.05, 0.25)
# All approaches try those rates. A strategy also tries three values of its main option.
CANDIDATES: Candidates = {
    "ewc": ("strength", (1, 10, 100)),
    "replay": ("ratio", (0.25, 1, 4)),
    "der++": ("strength", (0.03, 0.3, 3)),
    "er-ace": ("ratio", (0.25, 1, 4)),
    "dgr": ("temperature", (1, 2, 4)),
    "gpm": ("threshold", (0.8, 0.9, 0.97)),
    "packnet": ("retraining", (0.2, 0.5, 1)),
    "icarl": ("temperature", (0.5, 1, 2)),
    "slda": ("shrinkage", (1e-4, 1e-2, 1e-1)),
    "cbp": ("rate", (1e-5, 1e-4, 1e-3)),
    "l2-init": ("strength", (1e-4, 1e-3, 1e-2)),
    "shrink-perturb": ("shrink", (1e-5, 1e-4, 1e-3)),
}
TUNED = ("lr", *dict.fromkeys(option for option, _ in CANDIDATES.values()))


def approaches(width: int) -> Iterator[Config]:
    """Yield each way to spend the memory of a plain network of that `width`."""
    numbers, half = UNIT * width, width // 2
    spare = numbers // 2  # what a network of half the width leaves

    def spend(strategy: str, width: int, **options: Any) -> Config:
        texts = [f"{name}={value}" for name, value in options.items()]
        return BASE.replace(strategy=strategy, width=width, options=texts)

    yield BASE.replace(width=width)
    yield BASE.replace(width=width, alpha=0.25)
    # Five residual blocks of two square layers each, at the end:
    narrow = max(w for w in range(1, width) if UNIT * w + 10 * (w * w + w) <= numbers)
    yield BASE.replace(width=narrow, network="dense", blocks=(1, 2, 3, 4, 5))
    yield spend("ewc", width // 3)  # Ω and θ* take the rest
    yield spend("replay", half).replace(buffer_size=spare // 786)
    yield spend("der++", half, fill="step").replace(buffer_size=spare // 796)
    yield spend("er-ace", half).replace(buffer_size=spare // 786)
    # The VAE, Adam's two means for it, and the old decoder are 3.5 VAEs. The teacher is a copy too.
    units = max(h for h in range(1, width) if 3.5 * (h * (2 * 784 + 2 * h + 34) + 900) <= spare)
    yield spend("dgr", half // 2, units=units, code=10)
    yield spend("gpm", half, directions=spare // (785 + half + 1) // BASE.tasks)
    yield spend("packnet", int(numbers / (1.25 * 785 + 51)))  # a byte for each owner; five heads
    exemplars = max(spare // 784, 50)  # at least one for each class of each task
    yield spend("icarl", (numbers - 784 * exemplars) // (2 * UNIT)).replace(buffer_size=exemplars)
    yield spend("cbp", numbers // (UNIT + 3))  # with each unit's utility and age
    yield spend("l2-init", half)  # with θ₀
    yield spend("shrink-perturb", width)


def equal_memory(widths: Sequence[int] = WIDTHS, rates: Sequence[float] = RATES) -> list[Config]:
    """Return every candidate of every approach. Streaming LDA has only one size, and no rate."""
    configs = [c.replace(lr=lr) for width in widths for c in approaches(width) for lr in rates]
    configs += [BASE.replace(strategy="slda", width=1)]
    return [candidate for config in configs for candidate in candidates(config, CANDIDATES)]


def approach(config: Config) -> str:
    """Name the way in which `config` spends its memory."""
    if config.alpha < 1:
        return "row masks"
    if len(config.blocks) > 1:
        return "growing depth"
    return "more width" if config.strategy == "naive" else config.strategy


def against_memory(report: Report, runs: Sequence[Run]) -> None:
    """Add a table of AA by budget, one with the details, and plots against memory and time."""
    budgets = {(approach(c), c.width): width for width in WIDTHS for c in approaches(width)}
    curves: dict[str, list[list[Run]]] = {}
    brief: dict[str, dict[str, object]] = {}
    rows: list[dict[str, object]] = []
    for config, group in pool_seeds(runs).items():
        name, setting = approach(config), group[0].result.setting
        curves.setdefault(f"{name} ({setting})", []).append(group)
        names: dict[str, object] = {"approach": name, "setting": setting}
        found = {metric: mean_and_sd(percents(group, metric)) for metric in ("AA", "AF", "LA")}
        budget = budgets.get((name, config.width))
        column = f"{4 * UNIT * budget / 1000:,.0f} kB" if budget else "more"
        brief.setdefault(name, dict(names))[column] = found["AA"]
        chosen = config.describe(TUNED[name == "slda" :])
        sizes = {"width": config.width, "kB": f"{group[0].memory_bytes / 1000:,.0f}"}
        rows.append(
            {**names, **sizes, "chosen": chosen, **found, "seconds": f"{_seconds(group):.1f}"}
        )

    figure, (memory, time) = new_figure(2, size=(6, 5))
    for i, (name, groups) in enumerate(curves.items()):
        samples, style = [percents(group, "AA") for group in groups], "o-" if i < 10 else "s--"
        sizes_in_mb = [group[0].memory_bytes / 1e6 for group in groups]
        with_error_bars(memory, sizes_in_mb, samples, i, name, style)
        with_error_bars(time, [_seconds(group) for group in groups], samples, i, name, style)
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
        "In the task setting the network is told each example's task, which is an easier problem."
    )
    report.table(
        list(brief.values()), "equal-memory-brief", "Average accuracy, by the memory given."
    )
    report.table(rows, notes=notes)
    report.figure(figure, runs)


def _seconds(group: Sequence[Run]) -> float:
    return fmean(run.result.train_seconds for run in group)


add_study(
    "equal-memory",
    "Rotated MNIST at equal memory: width, masks, depth or a strategy?",
    equal_memory,
    against_memory,
    seeds=3,
    quick=lambda: [
        c.replace(epochs=2, test_size=500) for c in equal_memory(WIDTHS[:1], RATES[1:2])
    ],
    tuned=TUNED,
)
