"""LipGrow's headline, with a convolutional network that is small enough for a laptop.

The paper finds that a grown ResNet is as accurate as one that is deep from the start, in about half
the time. Two controls say whether growing is the reason: the shallow network, and the deep one
when it gets only as much time as the grown one took.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean

import numpy as np

from minicl.errors import require
from minicl.experiments.depth import GrowthConfig, GrowthFolder, GrowthRun
from minicl.experiments.depth.plots import plot_training
from minicl.experiments.engine import Preset, Report, Scale
from minicl.experiments.engine.intervals import mean_of
from minicl.experiments.engine.plots import finish
from minicl.experiments.engine.record import pair_seeds, pool_seeds
from minicl.experiments.papers.lipgrow import CIFAR, SCALES, VARYING, add_fit
from minicl.experiments.papers.width_claims import NOT_SUPPORTED, SUPPORTED, Verdict
from minicl.growth.grower import in_words
from minicl.growth.scaling import SCALINGS
from minicl.plotting import new_figure

LAPTOP = GrowthConfig(
    network="conv",
    widths=(8, 16, 32),
    crop=2,
    flip=True,
    epoch_size=16_000,
    epochs=40,
    lr=0.2,
    window=2,
    reserve=7,
    curve_size=1000,
)
QUICK = LAPTOP.replace(epoch_size=256, epochs=6, window=1, reserve=2, test_size=256, curve_size=128)
NEAR, CHEAP = 1.0, 0.75  # points of accuracy, and a share of the deep network's time
NOTES = "Accuracy is in percent. PPE is the mean parameter count in millions."


def base(scale: Scale) -> GrowthConfig:
    """Return LipGrow's run at the size that `scale` asks for."""
    require(not (scale.quick and scale.paper_size), "give --quick or --paper-size, not both")
    return QUICK if scale.quick else CIFAR.base if scale.paper_size else LAPTOP


# Does growing work?


def comparison(scale: Scale) -> list[GrowthConfig]:
    """Return the shallow, the deep and the grown network."""
    return [base(scale).replace(schedule=name) for name in ("shallow", "deep", "adaptive")]


def same_time(runs: Sequence[GrowthRun]) -> list[GrowthConfig]:
    """For each seed, return the deep network with as many epochs as fit in the grown one's time."""
    configs = []
    for seed in _by_seed(runs).values():
        if {"deep", "adaptive"} <= seed.keys():
            deep, share = (
                seed["deep"].config,
                seed["adaptive"].train_seconds / seed["deep"].train_seconds,
            )
            configs.append(deep.replace(epochs=max(1, round(share * deep.epochs))))
    return configs


def _by_seed(runs: Sequence[GrowthRun]) -> dict[int, dict[str, GrowthRun]]:
    """Each seed's runs, by their schedule. A deep one with other epochs is "same time"."""
    epochs = {run.config.epochs for run in runs if run.config.schedule != "deep"}
    seeds: dict[int, dict[str, GrowthRun]] = {}
    for run in runs:
        name = run.config.schedule if run.config.epochs in epochs else "same time"
        seeds.setdefault(run.config.seed, {})[name] = run
    return dict(sorted(seeds.items()))


def headline(report: Report, runs: Sequence[GrowthRun]) -> None:
    """Add a row for each run, the plots, and the verdicts on the seeds that have all four runs."""
    names = {
        "shallow": "shallow",
        "deep": "deep",
        "adaptive": "grown",
        "same time": "deep, same time",
    }
    seeds, rows = _by_seed(runs), list[dict[str, object]]()
    for name, words in names.items():
        for seed, own in seeds.items():
            if run := own.get(name):
                row = {"network": words, "seed": seed, "epochs": run.config.epochs}
                row |= {"accuracy": f"{100 * run.accuracy:.1f}", "PPE": f"{run.ppe:.3f}"}
                row["seconds"] = f"{run.train_seconds:,.0f}"
                if "deep" in own:
                    row["of deep's time"] = f"{run.train_seconds / own['deep'].train_seconds:.0%}"
                rows.append(row | {"grew after epoch": in_words(run.growths)})
    report.table(rows, notes=NOTES)
    report.figure(plot_training(runs), runs, spread="Bands")
    if whole := [own for own in seeds.values() if names.keys() <= own.keys()]:
        report.table([v._asdict() for v in verdicts(whole)], "lipgrow-conv-verdicts", left=True)


def verdicts(seeds: Sequence[dict[str, GrowthRun]]) -> list[Verdict]:
    """Compare means over the `seeds`. They are too few for an interval."""
    score = {name: 100 * fmean(own[name].accuracy for own in seeds) for name in seeds[0]}
    behind, gap = score["deep"] - score["adaptive"], score["deep"] - score["shallow"]
    gain, lead = gap - behind, score["adaptive"] - score["same time"]
    time = fmean(own["adaptive"].train_seconds / own["deep"].train_seconds for own in seeds)
    fired = sum(any(g["cause"] == "triggered" for g in own["adaptive"].growths) for own in seeds)
    tests = {
        "The trigger fires": (fired == len(seeds), f"in {fired} of {len(seeds)} seeds"),
        f"Growing takes at most {CHEAP:.0%} of the time": (time <= CHEAP, f"it takes {time:.0%}"),
        f"It ends within {NEAR:g} point of deep": (behind <= NEAR, f"it is {behind:.1f} behind"),
        "It gains half of what depth gains": (
            0 < gap <= 2 * gain,
            f"{gain:.2f} of {gap:.2f} points",
        ),
        "It beats deep in the same time": (lead > 0, f"it leads by {lead:.1f}"),
    }
    which = f"{len(seeds)} seed{'s' * (len(seeds) > 1)}"
    return [
        Verdict(claim, which, SUPPORTED if holds else NOT_SUPPORTED, evidence)
        for claim, (holds, evidence) in tests.items()
    ]


# What should shrink, and how long does the final depth need?


def scalings(scale: Scale) -> list[GrowthConfig]:
    """Return LipGrow with each way of making a block's step smaller."""
    return [base(scale).replace(scaling=name) for name in SCALINGS]


def reserves(scale: Scale) -> list[GrowthConfig]:
    """Return LipGrow as it is, LipGrow with half of the epochs in reserve, and the deep network."""
    usual = base(scale)
    return [usual, usual.replace(reserve=usual.epochs // 2), usual.replace(schedule="deep")]


def by_setting(name: str, report: Report, runs: Sequence[GrowthRun]) -> None:
    """Add a row for each run, headed by its value of the setting `name`."""
    rows: list[dict[str, object]] = [
        {
            name: getattr(run.config, name) if run.growths else "deep throughout",
            "seed": run.config.seed,
            "accuracy": f"{100 * run.accuracy:.1f}",
            "last epoch's loss": f"{run.curves['loss'][-1]:.3f}",
            "PPE": f"{run.ppe:.3f}",
            "grew after epoch": in_words(run.growths),
        }
        for run in runs
    ]
    report.table(rows, notes=NOTES)


def against_deep(report: Report, runs: Sequence[GrowthRun]) -> None:
    """Add a row for each run. Then compare each reserve with the deep network, seed by seed."""
    by_setting("reserve", report, runs)
    deep_runs = [run for run in runs if run.config.schedule == "deep"]
    grown_runs = [run for run in runs if run.config.schedule != "deep"]
    rows: list[dict[str, object]] = []
    for config, own in pool_seeds(grown_runs).items():
        if not (pairs := pair_seeds(own, deep_runs)):
            continue
        gaps = [100 * (deep.accuracy - grown.accuracy) for grown, deep in pairs]
        time = fmean(grown.train_seconds / deep.train_seconds for grown, deep in pairs)
        row = {"reserve": config.reserve, "seeds": len(pairs)}
        row["points behind deep"] = mean_of(gaps) if len(gaps) > 1 else f"{gaps[0]:.2f}"
        rows.append(row | {"of deep's time": f"{time:.0%}"})
    if rows:
        report.table(rows, "lipgrow-reserve-gaps", "Means over the seeds. ± is a 95% interval.")


# What does growing cost on the spot?


def trials(scale: Scale) -> list[GrowthConfig]:
    """Return one shallow run at the paper's constant rate, with a trial growth after each epoch."""
    config = base(scale).replace(schedule="shallow", lr=0.1, lr_schedule="constant")
    return [config.replace(trial_growth=True, epochs=config.epochs * 3 // 5)]


def risk(report: Report, runs: Sequence[GrowthRun]) -> None:
    """Add the rise in training error on growing, with the old statistics and with new ones."""

    def errors(name: str) -> np.ndarray:
        return np.array([100 * each["value"] for run in runs for each in run.measurements[name]])

    L = np.concatenate(
        [np.divide(run.curves["lipschitz"], run.curves["lipschitz"][0]) for run in runs]
    )
    figure, panels = new_figure(2)
    rows: list[dict[str, object]] = []
    for axes, (name, ending) in zip(
        panels, {"copied": "", "renewed": "_renewed"}.items(), strict=True
    ):
        before, after = errors(f"shallow_error{ending}"), errors(f"grown_error{ending}")
        row = {"statistics": name, "error before": f"{before.mean():.1f}"}
        row |= {"error after": f"{after.mean():.1f}"}
        row |= {"rise": f"{(after - before).min():.1f} to {(after - before).max():.1f}"}
        if fit := add_fit(axes, L, abs(after - before)):
            row |= {"slope": f"{fit.slope:+.1f}", "r²": f"{fit.rvalue**2:.2f}"}
        rows.append({**row})
        axes.set_title(f"Batch-norm statistics {name}")
        finish(axes, "Lipschitz constant, over that after epoch 1", "Temporal risk (points)")
    notes = (
        f"Training error in percent, over {len(L)} trial growths. The slope and r² are those of\n"
        "the temporal risk, |after - before|, against the Lipschitz constant over its first value."
    )
    report.table(rows, notes=notes)
    report.figure(figure, runs, spread="", data="Training data; a point for each epoch")


_CONV = Preset(
    "lipgrow-conv",
    "LipGrow with convolutions: grown against shallow, deep, and deep for the same time",
    GrowthFolder,
    comparison,
    headline,
    datasets=("cifar10",),
    seeds=(0, 1),
    varying=(*VARYING, "scaling", "reserve", "trial_growth"),
    scales=SCALES,
)
replace(_CONV, follow_up=same_time).register()
replace(
    _CONV,
    name="lipgrow-scaling",
    title="LipGrow with convolutions: shrinking h, or the weights",
    plan=scalings,
    analyse=partial(by_setting, "scaling"),
    seeds=(0,),
).register()
replace(
    _CONV,
    name="lipgrow-reserve",
    title="LipGrow with convolutions: more epochs at the final depth",
    plan=reserves,
    analyse=against_deep,
).register()
replace(
    _CONV,
    name="lipgrow-risk",
    title="LipGrow with convolutions: appendix A's risk of growing, on the spot",
    plan=trials,
    analyse=risk,
    seeds=(0,),
).register()
