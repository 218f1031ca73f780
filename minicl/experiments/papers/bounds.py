"""The width paper's bounds on forgetting, beside the forgetting that really happens.

A network learns upright digits, and then digits turned by 22.5 degrees. Its logits on the upright
test images drift. The paper bounds that drift by norms of the weights. The certificate (C) also
looks at the old activations, and comes far closer.

This file is a whole kind of experiment: its settings, its record, its job and its analysis.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from minicl import theory
from minicl.continual import Result, Task, Trainer, accuracy, placement, reference_epoch
from minicl.continual.measurements import Measurements
from minicl.continual.setup import new_run
from minicl.data import Dataset
from minicl.experiments.engine import Checkpoint, Folder, Job, Preset, Record, Report, Scale
from minicl.experiments.engine.declaring import MOST, NETWORK, OUTPUT, TRAINING, declare
from minicl.experiments.engine.plots import finish, with_band, with_error_bars
from minicl.experiments.engine.record import percents, pool_seeds
from minicl.experiments.engine.settings import Settings, differing
from minicl.experiments.runs.config import Config
from minicl.experiments.runs.estimate import estimate_seconds
from minicl.fast import fastest_epoch
from minicl.nn import Model
from minicl.plotting import new_figure, width_axis
from minicl.tables import mean_and_sd

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = {"certificate": "(C)", "tight_certificate": "(C), tight", "perturbation_bound": "(P)"}
COLUMNS |= {"lemma_c3": "C.3", "paper_bound": "4.1", "theorem_4_8": "4.8"}
CURVES = {"paper_bound": "Theorem 4.1, as printed", "certificate": "certificate (C)"}
CURVES |= {"tight_certificate": "(C), tight", "drift": "measured drift"}
NOTES = (
    "Bounds are multiples of the drift; accuracies are on the old task, in percent.\n"
    "Only (C) is guaranteed here: the others do not cover biases."
)


@dataclass(frozen=True, kw_only=True)
class BoundsConfig(Settings):
    """The settings of one run on two tasks. All else is the width paper's protocol."""

    FREE = ("depth", "width")
    STEM = "bounds{width}"

    width: int = declare(32, NETWORK, "hidden units", most=MOST["units"])
    depth: int = declare(1, NETWORK, "hidden layers", most=1000)
    epochs: int = declare(5, TRAINING, "per task", most=MOST["epochs"])
    trace: bool = declare(False, OUTPUT, "also certify during the second task", compare=False)

    @property
    def training(self) -> Config:
        """The same training, as `minicl run` would do it."""
        return Config(tasks=2, **{k: v for k, v in self.as_dict().items() if k != "trace"})

    def parameter_count(self, dataset: Dataset) -> int:
        return self.training.parameter_count(dataset)

    def peak_bytes(self, dataset: Dataset) -> int:
        # The old network is kept too, and the bounds work on float64 copies of both.
        return self.training.peak_bytes(dataset) + (4 + 2 * 8) * self.parameter_count(dataset)


@dataclass
class BoundsRun(Record):
    """A finished run, with its `bounds` and, if they were wanted, the points of its `trace`."""

    config: BoundsConfig
    bounds: dict[str, Any]
    trace: list[dict[str, float]]
    logged: Measurements
    data_digest: str
    environment: dict[str, Any]

    @property
    def metrics(self) -> dict[str, float]:
        return {"accuracy": self.bounds["accuracy"], "certified": self.bounds["certified_accuracy"]}

    @property
    def measurements(self) -> Measurements:
        return self.logged

    def csv_row(self) -> dict[str, Any]:
        return self.config.as_dict() | self.bounds

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"config": self.config.as_dict()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> BoundsRun:
        # JSON has no infinity, so a bound that has overflowed is stored as null.
        bounds = {k: math.inf if v is None else v for k, v in stored["bounds"].items()}
        rest = {k: v for k, v in stored.items() if k not in ("config", "bounds")}
        return cls(BoundsConfig(**stored["config"]), bounds, **rest)


class BoundsJob(Job[BoundsConfig, BoundsRun]):
    """Learns two tasks, with a checkpoint between them, and compares the two networks."""

    @staticmethod
    def check(configs: Sequence[BoundsConfig], dataset: Dataset) -> None:
        configs[0].make_own_hooks(configs[0].training.make_tasks(dataset))

    @staticmethod
    def estimate_seconds(
        configs: Sequence[BoundsConfig], datasets: Mapping[str, Dataset], xp: ModuleType, slow: bool
    ) -> float:
        return estimate_seconds([config.training for config in configs], datasets, xp, slow)

    def train(self, dataset: Dataset, xp: ModuleType, checkpoint: Checkpoint) -> BoundsRun:
        config, run_epoch = (
            self.config.training,
            reference_epoch if self.reference else fastest_epoch,
        )
        tasks, optimizer = config.make_tasks(dataset), config.make_optimizer()
        model, hooks = config.make_model(tasks).to(xp), config.make_own_hooks(tasks)
        settings = config.epochs, config.batch_size, config.seed, run_epoch, self.progress
        trainer, saver = Trainer(optimizer, *settings), self.model_saver(tasks, checkpoint)
        with new_run(trainer, model, tasks, hooks) as result:
            if notes := checkpoint.load(model, optimizer, hooks):
                result = Result(**notes["result"])
            else:
                trainer.learn_next(model, tasks, result, hooks)
                saver.after_task(model, hooks, 1)
                checkpoint.save(model, optimizer, hooks, {"result": asdict(result)})
            old = model.copy()
            trainer.learn_next(model, tasks, result, hooks)
            saver.after_task(model, hooks, 2)
        found = self.environment(xp, checkpoint) | saver.at_end(model, hooks)
        trace = while_learning(old, tasks, config) if self.config.trace else []
        measured = bounds(old, model, tasks[0]), trace, result.measurements
        return BoundsRun(self.config, *measured, dataset.digest, found)


def bounds(old: Model, new: Model, task: Task) -> dict[str, Any]:
    """Return each bound on the largest drift of the logits over the old `task`'s test set."""
    x, y = task.test_data(*placement(old))
    change = theory.compare(old, new, x)
    # As printed. These networks have biases, like the paper's own, which it does not cover.
    paper = theory.theorem_4_1([old, new], x, t=0, later=1)
    return {
        "drift": paper.measured,
        "certificate": theory.certificate(change).value,
        "tight_certificate": theory.certificate(change, tight=True).value,
        "paper_bound": paper.value,
        "lemma_c3": theory.lemma_c3(change).value,
        "perturbation_bound": theory.perturbation_bound(change).value,
        "theorem_4_8": theory.theorem_4_8([old, new], x, t=0, later=1).value,
        "weights_only_certificate": theory.weights_only_certificate(change).value,
        "compounded_bound": theory.compounded_bound([old, new], x, t=0, later=1).value,
        "stability_bound": theory.stability_bound(change).value,
        "lemma_4_4_looseness": theory.lemma_4_4([old, new], 0, "hidden1").looseness,
        "hypotheses_hold": paper.hypotheses_hold,
        "failed_hypotheses": "; ".join(paper.failed),
        "accuracy": accuracy(new, x, y),
        "certified_accuracy": theory.certified_accuracy(change, y),
    }


def while_learning(old: Model, tasks: Sequence[Task], config: Config) -> list[dict[str, float]]:
    """Return the true and the certified accuracy after 1, 2, 4, ... steps on the second task."""
    xp, dtype = placement(old)
    (x_old, y_old), (x, y) = tasks[0].test_data(xp, dtype), tasks[1].train_data(xp, dtype)
    rng, size = np.random.default_rng(config.seed), config.batch_size
    order = xp.asarray(np.concatenate([rng.permutation(len(x)) for _ in range(config.epochs)]))
    model, rows, done, last = old.copy(), [], 0, math.ceil(len(order) / size)
    while done < last:
        steps = min(max(1, 2 * done), last)
        fastest_epoch(model, config.make_optimizer(), x, y, order[size * done : size * steps], size)
        certified = theory.certified_accuracy(theory.compare(old, model, x_old), y_old)
        rows.append({"steps": steps, "true": accuracy(model, x_old, y_old), "certified": certified})
        done = steps
    return rows


def analyse(report: Report, runs: Sequence[BoundsRun]) -> None:
    """Add the table of bounds, and the plots."""
    groups, rows = pool_seeds(runs), []
    for config, seeds in groups.items():
        row = {name: config.as_dict()[name] for name in [*differing(groups), "depth", "width"]}
        row["drift"] = mean_and_sd([run.bounds["drift"] for run in seeds])
        for key, name in COLUMNS.items():
            row[name] = f"{fmean(run.bounds[key] / run.bounds['drift'] for run in seeds):.3g}x"
        rows.append(row | {name: mean_and_sd(percents(seeds, name)) for name in seeds[0].metrics})
    report.table(rows, notes=NOTES)
    report.figure(plot_bounds(runs), runs, "bounds")
    if traced := [run for run in runs if run.trace]:
        report.figure(plot_certified(traced), traced, "certified_accuracy", "Bands")


def plot_bounds(runs: Sequence[BoundsRun]) -> Figure:
    """Plot the bounds and the drift against width, with a panel for each depth."""
    depths = sorted({run.config.depth for run in runs})
    y = [run.bounds[key] for run in runs for key in CURVES if 0 < run.bounds[key] < math.inf]
    limits = (min(y) / 2, max(y) * 2) if y else None  # the same for every panel
    figure, panels = new_figure(len(depths), size=(4.4, 4.4))
    for axes, depth in zip(panels, depths, strict=True):
        groups = pool_seeds(run for run in runs if run.config.depth == depth)
        widths = [config.width for config in groups]
        for i, (key, name) in enumerate(CURVES.items()):
            samples = [[run.bounds[key] for run in seeds] for seeds in groups.values()]
            style = "x:" if key == "tight_certificate" else "o-"  # it lies almost on (C)
            with_error_bars(axes, widths, samples, i, name, style)
        width_axis(axes, widths)
        axes.set(title=f"Hidden layers: {depth}", yscale="log", ylim=limits)
    panels[0].set_ylabel("Largest change in the old task's logits")
    handles = panels[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper center", ncols=2 * min(2, len(depths)))
    return figure


def plot_certified(runs: Sequence[BoundsRun]) -> Figure:
    """Plot the true and the certified accuracy against the steps on the second task."""
    figure, (axes,) = new_figure(size=(7.6, 4.4))
    for i, (config, seeds) in enumerate(pool_seeds(runs).items()):
        for key, style in [("true", "-"), ("certified", "--")]:
            curves = [{p["steps"]: 100 * p[key] for p in run.trace} for run in seeds]
            with_band(axes, curves, i, f"{config.describe(['depth', 'width'])}: {key}", style)
    axes.set(title="What can be proved to remain", xscale="log", ylim=(-2, 100))
    finish(axes, "Steps on the second task", "Accuracy on the first task (%)", beside=True)
    return figure


class BoundsFolder(Folder[BoundsConfig, BoundsRun]):
    """Keeps bounds.json and bounds.csv. Without a `path`, it is a new folder under runs/."""

    settings, record, job = BoundsConfig, BoundsRun, BoundsJob
    name, prefix, report_name = "bounds", "bounds-", "bounds.md"
    plots = ("bounds", "certified_accuracy")
    analyse = staticmethod(analyse)


def plan(scale: Scale) -> list[BoundsConfig]:
    """Return the preset's runs: three depths at several widths."""
    size = min(6000, len(scale.dataset.x_train)) if scale.dataset else 6000
    widths = (32, 128) if scale.quick else (32, 128, 512, 1024)
    return [
        BoundsConfig(width=width, depth=depth, train_size=size, trace=width == 128)
        for depth in (1, 2, 3)
        for width in widths
    ]


Preset("bounds", "Bounds on forgetting, beside the truth", BoundsFolder, plan, analyse).register()
