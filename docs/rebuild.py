"""Rebuild the manual's result tables and plots from the runs in docs/records. Nothing is trained.

    python docs/rebuild.py

A page marks a place with <!-- table NAME -->, and the table or list follows after an empty line.
"""

import csv
import math
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from minicl.experiments import Config, ResultFolder
from minicl.experiments.depth import GrowthFolder
from minicl.experiments.engine import Record, Report
from minicl.experiments.engine.plots import finish
from minicl.experiments.engine.presets import PRESETS
from minicl.experiments.engine.record import percents, pool_seeds
from minicl.experiments.papers import width_claims as claims
from minicl.experiments.papers.bounds import COLUMNS, BoundsFolder
from minicl.experiments.papers.width import published
from minicl.experiments.runs.record import METRICS, Run
from minicl.plotting import new_figure, width_axis
from minicl.tables import markdown_table, mean_and_sd

DOCS = Path(__file__).parent
RECORDS = DOCS / "records"
PLACE = re.compile(r"(<!-- table ([\w-]+) -->\n)(?:\n(?:[|-].*\n)+)?")

MNIST, FASHION, SIGNS = (Config(dataset=name) for name in ("mnist", "fashion-mnist", "gtsrb-5034"))
SPARSE = {"alpha": 0.1, "heads": "per-task"}
WIDTH_TABLES = {  # each has one curve over the widths, or one for each depth
    "1a": [MNIST],
    "1b": [FASHION],
    "3a": [MNIST.replace(optimizer="adam")],
    "3b": [FASHION.replace(optimizer="adam")],
    "4a": [MNIST.replace(**SPARSE)],
    "4b": [FASHION.replace(**SPARSE)],
    "9-mnist": [MNIST.replace(depth=depth) for depth in (2, 3)],
    "9-fashion": [FASHION.replace(depth=depth) for depth in (2, 3)],
    "10": [SIGNS.replace(depth=depth) for depth in (1, 2, 3)],
}
CONTROL = {
    "neither": MNIST,
    "per-task heads alone": MNIST.replace(heads="per-task"),
    "masks alone": MNIST.replace(alpha=0.1),
    "both": MNIST.replace(**SPARSE),
}
# The presets whose own tables and plots the manual shows, each with its folder of records.
SHOWN = {
    "figure5": "gtsrb-sample",
    "why-width": "why-width",
    **{f"lipgrow-{name}": "conv" for name in ("conv", "scaling", "risk")},
    "lipgrow-reserve": "conv-more-seeds",
    **{f"lipgrow-{letter}": "appendix" for letter in "abefg"},
    **{name: name for name in ("split-mnist", "split-families", "permuted-families")},
    **{name: name for name in ("generative-replay", "equal-memory")},
    **{name: name for name in ("stream", "stability-gap", "plasticity")},
    "bounds": "bounds",
}


@dataclass
class Row(Record):
    """One configuration of the width paper, with its seeds pooled."""

    config: Config
    means: dict[str, float] = field(default_factory=dict)  # fractions
    cells: dict[str, str] = field(default_factory=dict)
    seeds: dict[str, int] = field(default_factory=dict)

    @property
    def metrics(self) -> dict[str, float]:
        return self.means

    def offer(self, metric: str, percent: float, cell: str, seeds: int) -> None:
        """Take a figure, unless the one so far is from more seeds."""
        if seeds >= self.seeds.get(metric, 0):
            self.means[metric], self.cells[metric], self.seeds[metric] = percent / 100, cell, seeds


def width_runs() -> list[Run]:
    folders = [ResultFolder(RECORDS / name) for name in ("mnist", "fashion-mnist", "gtsrb-sample")]
    return [run for folder in folders for run in folder.runs() if not run.config.movement]


def summaries() -> Iterator[tuple[Config, dict[str, str]]]:
    with open(RECORDS / "summaries.csv", newline="", encoding="utf-8") as file:
        for line in csv.DictReader(file):
            words = {name: line[name] for name in ("dataset", "optimizer", "heads")}
            sizes = {name: int(line[name]) for name in ("width", "depth")}
            yield Config(**words, **sizes, alpha=float(line["alpha"])), line


def width_rows() -> list[Row]:
    rows: dict[Config, Row] = {}
    for config, line in summaries():
        cell = " ± ".join(filter(None, [line["mean"], line["sd"]]))
        row = rows.setdefault(config, Row(config))
        row.offer(line["metric"], float(line["mean"]), cell, int(line["seeds"]))
    for config, seeds in pool_seeds(width_runs()).items():
        for metric in METRICS:
            if values := percents(seeds, metric):
                row = rows.setdefault(config, Row(config))
                row.offer(metric, fmean(values), mean_and_sd(values), len(values))
    return sorted(rows.values(), key=lambda row: (row.config.depth, row.config.width))


def along(rows: Sequence[Any], *curves: Config) -> list[Any]:
    """The rows or runs that differ from one of the `curves` only in width and seed."""
    return [row for row in rows if row.config.replace(width=MNIST.width, seed=0) in curves]


def papers(config: Config) -> dict[str, float]:
    """The paper's figures in percent. For our sample of GTSRB, they are those of the whole set."""
    found = published().get(config.replace(dataset=config.dataset.removesuffix("-5034")))
    return {metric: 100 * value for metric, value in found.metrics.items()} if found else {}


def width_tables(rows: Sequence[Row]) -> Iterator[tuple[str, str]]:
    for name, curves in WIDTH_TABLES.items():
        header = ["depth", "width", *(each for m in METRICS for each in (m, "paper's"))]
        lines = []
        for row in along(rows, *curves):
            theirs = {metric: f"{value:.1f}" for metric, value in papers(row.config).items()}
            cells = [source.get(m, "") for m in METRICS for source in (row.cells, theirs)]
            lines.append([row.config.depth, f"{row.config.width:,}", *cells])
        first = 0 if len(curves) > 1 else 1
        yield name, markdown_table(header[first:], [line[first:] for line in lines])

    longer = ResultFolder(RECORDS / "gtsrb-steps").runs()
    lines = [
        [run.config.width, *(f"{100 * v:.1f}" for v in run.metrics.values())] for run in longer
    ]
    yield "gtsrb-steps", markdown_table(["width", *longer[0].metrics], lines)

    names = list(CONTROL)[1:]
    columns = zip(*(along(rows, CONTROL[name]) for name in names), strict=False)
    lines = [[f"{own[0].config.width:,}", *(row.cells["AF"] for row in own)] for own in columns]
    yield "control", markdown_table(["width", *names], lines)


def width_verdicts(rows: Sequence[Row]) -> str:
    curves = WIDTH_TABLES
    dense = [*curves["1a"], *curves["1b"]]
    verdicts = [
        *claims.diminishing_returns(along(rows, *dense)),
        *claims.adam_too(along(rows, *curves["3a"], *curves["3b"])),
        *claims.depth_hurts(along(rows, *dense, *curves["9-mnist"], *curves["9-fashion"])),
        *claims.depth_hurts(along(rows, *curves["10"])),
        *claims.linear_in_tasks(along(width_runs(), *dense, SIGNS)),
        *claims.sparsity_helps(along(rows, *dense, *curves["4a"], *curves["4b"])),
        *claims.each_alone(along(rows, *CONTROL.values())),
    ]
    return markdown_table(claims.Verdict._fields, verdicts, left=True)


def plot_forgetting(rows: Sequence[Row], curves: dict[str, Config], most: int, path: Path) -> None:
    """AF against the width, up to the width `most`."""
    figure, (axes,) = new_figure(size=(7.6, 4.2))
    for i, (name, curve) in enumerate(curves.items()):
        own = [row for row in along(rows, curve) if row.config.width <= most]
        ours = {row.config.width: 100 * row.means["AF"] for row in own}
        sds = [float(row.cells["AF"].partition("±")[2] or "nan") for row in own]
        axes.errorbar(list(ours), list(ours.values()), sds, fmt=f"o-C{i}", capsize=3, label=name)
        widths = [2**power for power in range(5, most.bit_length())]
        if theirs := {w: p["AF"] for w in widths if (p := papers(curve.replace(width=w)))}:
            axes.plot(list(theirs), list(theirs.values()), f"x--C{i}", label=f"{name}, the paper's")
    finish(axes, "", "Average forgetting (%)", beside=True)
    width_axis(axes, widths)
    figure.supxlabel("Bars: ± 1 SD over three seeds. Other points are one seed.", size="small")
    figure.savefig(path, dpi=120)


def span(values: Sequence[float], digits: int = 1) -> str:
    """The least and the greatest value, or a power of ten below them if they are huge."""
    if min(values) > 1e4:
        return f"over 1e{math.floor(math.log10(min(values)))}"
    digits = digits if max(values) < 40 else 0
    return "–".join(dict.fromkeys(f"{end:,.{digits}f}" for end in (min(values), max(values))))


def looseness() -> str:
    """Each bound as a multiple of the drift, with a range over the widths."""
    groups: dict[tuple[int, int], list[dict[str, float]]] = {}
    for name in ("bounds", "bounds-60000"):
        for run in BoundsFolder(RECORDS / name).runs():
            groups.setdefault((run.config.train_size or 60_000, run.config.depth), []).append(
                run.bounds
            )
    lines = []
    for (images, depth), found in sorted(groups.items()):
        ratios = [span([each[key] / each["drift"] for each in found]) for key in COLUMNS]
        shares = [[100 * each[key] for each in found] for key in ("accuracy", "certified_accuracy")]
        lines.append([f"{images:,}", depth, *ratios, *(span(share, 0) for share in shares)])
    header = ["images", "hidden layers", *COLUMNS.values(), "accuracy, %", "certified, %"]
    return markdown_table(header, lines)


def sections(images: Path) -> Iterator[tuple[str, str]]:
    """Have the presets analyse their records. Each one's tables and lists are numbered from 1."""
    reports = {}
    for name, where in SHOWN.items():
        runs, members = PRESETS[name].folder(RECORDS / where).read()
        reports[name] = Report(images)
        PRESETS[name].add_to(reports[name], runs, members.get(name, []))
    dense = GrowthFolder(RECORDS / "dense")
    for name, runs in {
        "dense-scaling": [run for run in dense.runs() if run.config.schedule == "adaptive"],
        "dense": [run for run in dense.runs() if run.config.scaling == "h"],  # its plot is kept
    }.items():
        dense.analyse(reports.setdefault(name, Report(images)), runs)
    for name, report in reports.items():
        blocks = [block for block in report.plain().split("\n\n") if block.startswith(("|", "- "))]
        yield from ((f"{name}-{number}", block) for number, block in enumerate(blocks, 1))


def rebuilt(images: Path) -> dict[Path, str]:
    """Return each page as it should be, and draw the plots into the folder `images`."""
    rows = width_rows()
    tables = dict([*width_tables(rows), *sections(images)])
    tables |= {"verdicts": width_verdicts(rows), "looseness": looseness()}
    plot_forgetting(rows, {"MNIST": MNIST, "Fashion-MNIST": FASHION}, 65536, images / "table1.png")
    plot_forgetting(rows, CONTROL, 1024, images / "control.png")
    return {
        page: PLACE.sub(lambda m: f"{m[1]}\n{tables[m[2]]}\n", page.read_text(encoding="utf-8"))
        for page in DOCS.glob("*.md")
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        pages = rebuilt(Path(scratch))
        for page, text in pages.items():
            page.write_text(text, encoding="utf-8", newline="\n")
        for image in Path(scratch).iterdir():
            if any(f"(img/{image.name})" in text for text in pages.values()):
                shutil.copyfile(image, DOCS / "img" / image.name)
