"""A folder of growth runs: growth.json, and the files that are made from it."""

from collections.abc import Sequence
from statistics import fmean

from minicl.data import Dataset
from minicl.experiments.depth.config import GrowthConfig
from minicl.experiments.depth.job import GrowthJob
from minicl.experiments.depth.plots import plot_training
from minicl.experiments.depth.record import GrowthRun
from minicl.experiments.engine import Folder, Report, Resources, Sweep
from minicl.experiments.engine.record import pool_seeds
from minicl.experiments.engine.settings import differing
from minicl.growth.grower import in_words
from minicl.tables import escape, mean_and_sd

NOTES = (
    "Accuracy is in percent after the last epoch, as mean ± SD if there are several seeds. PPE is\n"
    "the parameter count in millions, averaged over the epochs. Seeds may grow at different epochs."
)


class GrowthFolder(Folder[GrowthConfig, GrowthRun]):
    """The folder that `minicl grow` writes. Without a `path`, it is a new one under runs/."""

    settings, record, job = GrowthConfig, GrowthRun, GrowthJob
    name, prefix, report_name, plots = "growth", "growth-", "growth.md", ("growth",)

    def analyse(self, report: Report, runs: Sequence[GrowthRun]) -> None:
        add_summary(report, runs)
        report.figure(plot_training(runs), runs, "growth", "Bands")

    def unfinished(  # type: ignore[override]  # this one also takes a single dataset
        self,
        configs: Sequence[GrowthConfig],
        dataset: Dataset | Sequence[Dataset],
        varying: Sequence[str] = (),
    ) -> list[GrowthConfig]:
        datasets = [dataset] if isinstance(dataset, Dataset) else dataset
        return super().unfinished(configs, datasets, varying)


class GrowthSweep(Sweep):
    """A `Sweep` of growth runs, all on one `dataset`."""

    def __init__(
        self,
        configs: Sequence[GrowthConfig],
        dataset: Dataset,
        folder: GrowthFolder,
        resources: Resources | None = None,
        varying: Sequence[str] = (),
    ) -> None:
        self.dataset, named = dataset, [config.replace(dataset=dataset.name) for config in configs]
        super().__init__(named, [dataset], folder, resources, varying)


def add_summary(report: Report, runs: Sequence[GrowthRun]) -> None:
    """Add a table with a row for each configuration."""
    groups = pool_seeds(runs)
    names = differing(list(groups))
    deep = [run.train_seconds for run in runs if run.config.schedule == "deep"]
    rows = []
    for config, group in groups.items():
        seconds = fmean(run.train_seconds for run in group)
        row: dict[str, object] = {name: config.shown()[name] for name in names}
        row["accuracy"] = mean_and_sd([100 * run.accuracy for run in group])
        row["PPE"] = f"{fmean(run.ppe for run in group):.4f}"
        row["seconds"] = f"{seconds:.1f}"
        if deep and len(deep) < len(runs) and "epochs" not in names:
            row["of deep's time"] = f"{seconds / fmean(deep):.0%}"
        if any(run.growths for run in runs):
            row["grew after epoch"] = "; ".join(dict.fromkeys(in_words(r.growths) for r in group))
        rows.append(row)
    report.text(_heading(runs, names))
    report.table(
        rows, notes=NOTES + "\nAccuracy is on validation data." * any(c.validation for c in groups)
    )


def _heading(runs: Sequence[GrowthRun], varying: Sequence[str]) -> str:
    """What the rows have in common: the network, and any departure from the defaults."""
    config = runs[0].config
    usual = GrowthConfig(network=config.network)
    names = dict.fromkeys(["dataset", "network", "widths", "blocks", *differing([config, usual])])
    seeds = " ".join(map(str, sorted({run.config.seed for run in runs})))
    places = sorted({f"{run.backend} on {run.environment['device']}" for run in runs})
    settings = config.describe(name for name in names if name not in varying)
    return escape(f"{settings}; seeds {seeds}; {' and '.join(places)}")
