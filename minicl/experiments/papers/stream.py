"""Our own study: the strategies that need no task boundaries, on a stream of Split MNIST."""

from collections.abc import Sequence

from minicl.experiments.engine import Report
from minicl.experiments.runs import plots
from minicl.experiments.runs.config import Config
from minicl.experiments.runs.record import Run
from minicl.experiments.runs.studies import add_study
from minicl.experiments.runs.tables import add_summary

BASE = Config(scenario="stream", setting="class", width=100, depth=2)
RATES = (0.01, 0.03, 0.1, 0.3)


def on_a_stream() -> list[Config]:
    """Return each strategy at each rate. Streaming LDA has no rate."""
    names = ("naive", "agem", "replay", "der++", "er-ace")
    configs = [BASE.replace(strategy=name, lr=lr) for name in names for lr in RATES]
    return [*configs, BASE.replace(strategy="slda")]


def analyse(report: Report, runs: Sequence[Run]) -> None:
    """Add a table, and a plot of the final accuracies."""
    add_summary(report, runs)
    report.figure(plots.strategies(runs), runs)


add_study(
    "stream",
    "Split MNIST as a stream: one pass, blurred boundaries",
    on_a_stream,
    analyse,
    seeds=3,
    tuned=("lr",),
)
