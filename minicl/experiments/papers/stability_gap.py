"""The stability gap (De Lange et al., 2023): an old task dips when a new one begins, and recovers.

It happens even if all the old data is replayed. A test at the end of each task never sees it.
"""

from collections.abc import Sequence

import numpy as np

from minicl.experiments.engine import Report
from minicl.experiments.engine.plots import finish, with_band
from minicl.experiments.engine.record import percents, pool_seeds
from minicl.experiments.runs.config import Config
from minicl.experiments.runs.record import Run
from minicl.experiments.runs.studies import add_study
from minicl.plotting import new_figure
from minicl.tables import mean_and_sd

SIZE = 16_000  # four epochs of these, in batches of 128, are the 500 steps of van de Ven's example
FULL_REPLAY = Config(
    angles=(0, 80, 160),
    train_size=SIZE,
    test_size=1000,
    width=400,
    depth=2,
    lr=0.1,
    epochs=4,
    batch_size=128,
    strategy="replay",
    buffer_size=3 * SIZE,
    eval_every=1,
)
# A noisy curve always has a lowest point. The control shows how low, when the task never changes.
CONTROL = FULL_REPLAY.replace(angles=(0, 0, 0))
SETTLED = 10  # tests, over which the accuracy at a task's end is averaged


def first_task(run: Run) -> dict[str, float]:
    """Follow task 1's accuracy while task 2 is learned: before, at its lowest, and afterwards."""
    assert run.curves is not None
    first, second = (run.curves["steps"].index(end) + 1 for end in run.curves["ends"][:2])
    accuracy = 100 * np.array(run.curves["accuracy"])[:, 0]
    before, during = accuracy[:first], accuracy[first:second]
    found = {"before": before[-SETTLED:].mean(), "lowest": during.min()}
    return found | {"after steps": during.argmin() + 1.0, "afterwards": during[-SETTLED:].mean()}


def analyse(report: Report, runs: Sequence[Run]) -> None:
    """Add a table of the dip, and a plot of task 1's accuracy after every step."""
    figure, (axes,) = new_figure(size=(7.6, 4.2))
    rows: list[dict[str, object]] = []
    for i, (config, seeds) in enumerate(pool_seeds(runs).items()):
        name = ", ".join(seeds[0].result.tasks) + " (control)" * (config.angles == CONTROL.angles)
        dips = [first_task(run) for run in seeds]
        cells = {key: mean_and_sd([dip[key] for dip in dips]) for key in dips[0]}
        cells |= {key: mean_and_sd(percents(seeds, key)) for key in ("AA", "min-ACC", "WC-ACC")}
        rows.append({"tasks": name, **cells})
        curves = [run.curves for run in seeds if run.curves]
        lines = [zip(each["steps"], each["accuracy"], strict=True) for each in curves]
        with_band(axes, [{step: 100 * row[0] for step, row in line} for line in lines], i, name)
    for end in curves[0]["ends"][:-1]:
        axes.axvline(end, color="grey", linestyle=":")
    axes.set_ylim(bottom=max(0, min(first_task(run)["lowest"] for run in runs) - 10))
    finish(axes, "Steps", "Accuracy on task 1 (%)")
    notes = (
        "Percent, mean ± SD over seeds. The first four columns follow task 1 while task 2 is "
        "learned.\nIn van de Ven's example on MNIST, it falls from 92 to about 86.5 within 80 "
        "steps (read from a plot by eye)."
    )
    report.table(rows, notes=notes)
    report.figure(figure, runs, spread="Bands")


add_study(
    "stability-gap",
    "Rotated MNIST: the stability gap under full replay",
    lambda: [FULL_REPLAY, CONTROL],
    analyse,
    seeds=3,
    quick=lambda: [config.replace(test_size=500) for config in (FULL_REPLAY, CONTROL)],
    quick_size=4000,
)
