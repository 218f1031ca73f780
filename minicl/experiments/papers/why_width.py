"""Why does a wider network forget less? Two answers, tested on Rotated MNIST.

Mirzadeh et al. (2022) point to gradients that are sparser and more nearly orthogonal, and to
weights that move less. Graldi et al. (2025) say that width helps only because the features change
less. μP keeps that change the same at every width, so under μP width should not help.
"""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from minicl.errors import require
from minicl.experiments.engine import Preset, Report, Scale
from minicl.experiments.engine.intervals import Estimate, slope_of
from minicl.experiments.engine.plots import finish, with_error_bars
from minicl.experiments.engine.record import pool_seeds
from minicl.experiments.papers.width_claims import NOT_SUPPORTED, SUPPORTED, TOO_LITTLE, Verdict
from minicl.experiments.runs.config import Config
from minicl.experiments.runs.folder import ResultFolder
from minicl.experiments.runs.record import Run
from minicl.nn.parameterisation import POWERS
from minicl.plotting import new_figure, width_axis
from minicl.tables import escape, mean_and_sd

BASE = Config(lr=0.02, epochs=3, probes=("cosine", "sparsity", "distance", "dead", "rank", "drift"))
WIDTHS = (64, 256, 1024, 4096, 16384)
USUAL_WIDTH, USUAL_SIZE, QUICK_WIDTH, QUICK_SIZE = 4096, 30_000, 1024, 3000
FLAT = 0.5  # points for each doubling of the width. The width paper's Table 1a falls by about 1.
LABELS = {
    "AF": "Average forgetting (%)",
    "LA": "Learning accuracy (%)",
    "drift": "Drift of the features, 1 - CKA (%)",
    "distance": "Distance from the start (% of its norm)",
    "cosine": "Cosine between tasks' gradients (%)",
    "by chance": "That cosine by chance (%)",
    "density": "Density of the gradient (%)",
    "dead": "Dead units (%)",
    "rank": "Effective rank",
}
NOTES = (
    "All but the rank are in percent. Drift, distance, dead units and rank are measured after the\n"
    "last task. The cosine and the density are means over the tasks after the first."
)


def plan(scale: Scale) -> list[Config]:
    """Return a run for each parameterisation and width, narrowest first."""
    most = scale.max_width or (QUICK_WIDTH if scale.quick else USUAL_WIDTH)
    widths = [width for width in WIDTHS if scale.min_width <= width <= most]
    require(widths, f"this preset has no width in that range: it has {WIDTHS}")
    size = QUICK_SIZE if scale.quick else USUAL_SIZE
    size = min(size, len(scale.dataset.x_train)) if scale.dataset else size
    base = BASE.replace(train_size=size)
    return [base.replace(width=w, parameterisation=name) for w in widths for name in POWERS]


def figures(run: Run) -> dict[str, float]:
    """Return one number for each of the `LABELS`."""
    logged = {name: [each["value"] for each in series] for name, series in run.measurements.items()}
    fractions = {
        "AF": run.metrics["AF"],
        "LA": run.metrics["LA"],
        "drift": logged["feature_drift"][-1],
        "distance": logged["relative_distance"][-1],
        "cosine": fmean(logged["gradient_cosine"]),
        "by chance": fmean(logged["gradient_cosine_by_chance"]),
        "density": fmean(logged["gradient_density"][1:]),
        "dead": logged["dead_units"][-1],
    }
    return {k: 100 * v for k, v in fractions.items()} | {"rank": logged["effective_rank"][-1]}


def fall(runs: Sequence[Run], name: str, what: str) -> Estimate | None:
    """Estimate how far `what` falls with each doubling of the width, under one parameterisation."""
    own = [run for run in runs if run.config.parameterisation == name]
    if len({run.config.width for run in own}) < 3:
        return None
    values = [figures(run)[what] for run in own]
    values = np.abs(values).tolist() if what == "cosine" else values  # 0 means orthogonal
    return slope_of([-np.log2(run.config.width) for run in own], values)


def verdicts(runs: Sequence[Run]) -> Iterator[Verdict]:
    """Test each claim on the 95% interval of a straight line's slope, against log₂ width."""
    claims = [
        ("Wider networks forget less", "standard", "AF", "falls"),
        ("Their features drift less", "standard", "drift", "falls"),
        ("Their weights move less", "standard", "distance", "falls"),
        ("Their gradients are nearer to orthogonal", "standard", "cosine", "falls"),
        ("Their gradients are sparser", "standard", "density", "falls"),
        ("Under NTK, wider networks forget less", "ntk", "AF", "falls"),
        ("Under NTK, they also learn less", "ntk", "LA", "falls"),
        ("Under muP, forgetting stays flat", "mup", "AF", "flat"),
        ("Under muP, learning accuracy stays flat", "mup", "LA", "flat"),
    ]
    for claim, name, what, test in claims:
        if (slope := fall(runs, name, what)) is None:
            yield Verdict(claim, name, TOO_LITTLE, "needs three widths")
            continue
        holds = slope.positive if test == "falls" else abs(slope.value) + slope.margin < FLAT
        evidence = f"{what} falls {slope} a doubling" + f"; flat is within {FLAT}" * (
            test == "flat"
        )
        yield Verdict(claim, name, SUPPORTED if holds else NOT_SUPPORTED, evidence)

    for what, words in {"AF": "forgetting", "drift": "drift"}.items():
        claim = f"Width lowers {words} less under muP"
        usual, mup = fall(runs, "standard", what), fall(runs, "mup", what)
        if usual is None or mup is None:
            yield Verdict(claim, "standard, mup", TOO_LITTLE, "needs three widths")
            continue
        gap = Estimate(usual.value - mup.value, float(np.hypot(usual.margin, mup.margin)))
        evidence = f"{what} falls {gap} less a doubling under muP"
        yield Verdict(
            claim, "standard, mup", SUPPORTED if gap.positive else NOT_SUPPORTED, evidence
        )


def analyse(report: Report, runs: Sequence[Run]) -> None:
    """Add a table, a plot of each measure against the width, and the verdicts."""
    for (dataset, size), own in _by_data(runs).items():
        groups = {c: [figures(run) for run in seeds] for c, seeds in pool_seeds(own).items()}
        rows: list[dict[str, object]] = []
        for config in sorted(
            groups, key=lambda c: (list(POWERS).index(c.parameterisation), c.width)
        ):
            seeds = groups[config]
            row = {"parameterisation": config.parameterisation, "width": f"{config.width:,}"}
            row |= {name: mean_and_sd([each[name] for each in seeds]) for name in ("AF", "LA")}
            means = {name: f"{fmean(each[name] for each in seeds):.1f}" for name in LABELS}
            rows.append({**row, **{name: cell for name, cell in means.items() if name not in row}})
        report.text(escape(f"{dataset}, {size:,} examples a task"))
        report.table(rows, notes=NOTES)

        figure, panels = new_figure(6, size=(4.2, 3.4))
        shown = ("AF", "LA", "drift", "distance", "cosine", "density")
        for axes, what in zip(panels, shown, strict=True):
            for i, name in enumerate(POWERS):
                line = {c.width: g for c, g in groups.items() if c.parameterisation == name}
                samples = [[each[what] for each in seeds] for seeds in line.values()]
                with_error_bars(axes, list(line), samples, i, name if what == "AF" else "_")
            finish(axes, "", LABELS[what])
            width_axis(axes, sorted({config.width for config in groups}))
        report.figure(figure, own)
        report.table([each._asdict() for each in verdicts(own)], "why-width-verdicts", left=True)


def _by_data(runs: Sequence[Run]) -> dict[tuple[str, int | None], list[Run]]:
    groups: dict[tuple[str, int | None], list[Run]] = {}
    for run in runs:
        groups.setdefault((run.config.dataset, run.config.train_size), []).append(run)
    return groups


Preset(
    "why-width",
    "Why width helps: the standard, NTK and muP parameterisations, with probes",
    ResultFolder,
    plan,
    analyse,
    seeds=(0, 1, 2),
    varying=("parameterisation",),
    scales=("quick", "min_width", "max_width"),
).register()
