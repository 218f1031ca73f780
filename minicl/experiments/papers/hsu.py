"""Hsu, Liu, Ramasamy and Kira (2018): strategies on Split MNIST, in the three settings."""

from collections.abc import Sequence
from statistics import fmean

from minicl.experiments.engine import Report
from minicl.experiments.engine.plots import with_error_bars
from minicl.experiments.engine.record import percents, pool_seeds
from minicl.experiments.runs.config import Config
from minicl.experiments.runs.plots import SETTINGS
from minicl.experiments.runs.record import Run
from minicl.experiments.runs.studies import add_study
from minicl.plotting import new_figure
from minicl.tables import mean_and_sd

# Their code keeps Adam's state from task to task.
HSU = Config(
    scenario="split",
    pad=2,
    standardise=True,
    width=400,
    depth=2,
    optimizer="adam",
    keep_optimizer=True,
    epochs=4,
    batch_size=128,
)
CANDIDATES = {"ewc": (1e2, 1e3, 1e4, 1e5), "si": (1e1, 1e2, 1e3, 1e4)}
TUNED = {  # the best of those on the validation split, as `split-mnist-tuning` finds them
    "ewc": {"task": 1e4, "domain": 1e5, "class": 1e4},
    "si": {"task": 1e2, "domain": 1e4, "class": 1e2},
}
PUBLISHED = {  # Hsu et al.'s mean and SD over ten runs, in those settings, and their name for it
    "naive": ("Adam", (93.46, 2.01), (55.16, 1.38), (19.71, 0.08)),
    "ewc": ("EWC", (97.70, 0.81), (58.85, 2.59), (19.80, 0.05)),
    "si": ("SI", (98.56, 0.49), (64.76, 3.09), (19.67, 0.09)),
    "replay": ("Rehearsal", (99.40, 0.08), (95.16, 0.49), (90.78, 0.85)),
    "joint": ("Offline", (99.52, 0.16), (98.59, 0.15), (97.53, 0.30)),
}


def split_mnist() -> list[Config]:
    """Return the runs of five methods in each of the three settings."""
    configs = []
    for setting in SETTINGS:
        base = HSU.replace(setting=setting)
        configs += [base, *(base.replace(strategy=s, strength=TUNED[s][setting]) for s in TUNED)]
        configs += [base.replace(strategy="replay", buffer_size=1100)]
        configs += [base.replace(strategy="joint")]
    return configs


def split_mnist_tuning() -> list[Config]:
    """Return the runs that chose the penalties' strengths, on validation data."""
    return [
        HSU.replace(setting=setting, strategy=strategy, strength=strength, validation=0.1)
        for setting in SETTINGS
        for strategy, strengths in CANDIDATES.items()
        for strength in strengths
    ]


def agrees(ours: float, mean: float, sd: float) -> bool:
    """Within two of the published SDs or 2 points, whichever is larger."""
    return abs(ours - mean) <= max(2 * sd, 2)


def against_hsu(report: Report, runs: Sequence[Run]) -> None:
    """Add a table and a plot of our results beside theirs."""
    figure, panels = new_figure(3, size=(4.2, 3.8))
    rows = []
    for config, group in pool_seeds(runs).items():
        column, place = SETTINGS.index(config.setting), list(PUBLISHED).index(config.strategy)
        name, *cells = PUBLISHED[config.strategy]
        (mean, sd), ours = cells[column], percents(group, "AA")
        row: dict[str, object] = {"setting": config.setting, "strategy": config.strategy}
        row["strength"] = f"{config.strength:g}" if config.strength else ""
        rows.append(row | {"seeds": len(ours), "AA": mean_and_sd(ours)})
        label = place == 0
        with_error_bars(panels[column], [place - 0.1], [ours], 0, "minicl" if label else "_")
        if config.dataset == "mnist":
            verdict = "yes" if agrees(fmean(ours), mean, sd) else "NO"
            rows[-1] |= {"Hsu et al.'s": f"{mean:.2f} ± {sd:.2f} ({name})", "agrees": verdict}
            theirs = "Hsu et al." if label else "_"
            panels[column].errorbar(place + 0.1, mean, sd, fmt="sC1", capsize=3, label=theirs)
    for axes, setting in zip(panels, SETTINGS, strict=True):
        axes.set(title=f"{setting}-incremental", ylabel="Average accuracy (%)")
        axes.set_xticks(range(len(PUBLISHED)), PUBLISHED)
        axes.grid(alpha=0.3)
    panels[0].legend()
    agreeing = "To agree is to be within 2 points, or within two of their SDs."
    report.table(rows, notes=f"Percent, mean ± SD. {agreeing}")
    report.figure(figure, runs)


def tuning(report: Report, runs: Sequence[Run]) -> None:
    """Add a table and a plot of AA against each penalty's strength."""
    figure, panels = new_figure(3, size=(4.2, 3.8))
    curves: dict[tuple[str, str], dict[float, list[float]]] = {}
    for config, group in pool_seeds(runs).items():
        curve = curves.setdefault((config.setting, config.strategy), {})
        curve[config.strength or 0] = percents(group, "AA")
    rows: list[dict[str, object]] = []
    for (setting, strategy), curve in curves.items():
        axes, colour = panels[SETTINGS.index(setting)], list(PUBLISHED).index(strategy)
        with_error_bars(axes, list(curve), list(curve.values()), colour, strategy)
        axes.set(title=f"{setting}-incremental", xscale="log", xlabel="Strength")
        axes.set_ylabel("Validation accuracy (%)")
        axes.legend()
        means = {strength: fmean(values) for strength, values in curve.items()}
        tried = ", ".join(f"{strength:g}: {mean:.2f}" for strength, mean in means.items())
        found = {"strength: validation AA": tried, "best": f"{max(means, key=means.__getitem__):g}"}
        rows.append({"setting": setting, "strategy": strategy, **found})
    report.table(rows)
    report.figure(figure, runs)


add_study(
    "split-mnist",
    "Split MNIST in three settings, beside Hsu et al. (2018)",
    split_mnist,
    against_hsu,
    seeds=5,
)
add_study(
    "split-mnist-tuning",
    "Split MNIST: choosing the strengths on a validation split",
    split_mnist_tuning,
    tuning,
    seeds=1,
)
