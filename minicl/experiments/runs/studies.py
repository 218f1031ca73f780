"""What the presets that compare strategies share."""

from collections.abc import Callable, Sequence

from minicl.experiments.engine import Preset, Report, Scale
from minicl.experiments.runs.config import STRATEGY_SETTINGS, Config
from minicl.experiments.runs.folder import ResultFolder
from minicl.experiments.runs.record import Run
from minicl.tables import escape

VARYING = ("setting", "heads", "validation", "network", "blocks", *STRATEGY_SETTINGS)
QUICK_SIZE = 1000


def add_study(
    name: str,
    title: str,
    rows: Callable[[], list[Config]],
    analyse: Callable[[Report, Sequence[Run]], None],
    seeds: int,
) -> None:
    """Add a preset whose full-size runs are `rows()`, for the first so many `seeds`."""

    def plan(scale: Scale) -> list[Config]:
        configs = rows()
        size = QUICK_SIZE if scale.quick else configs[0].train_size
        if size and scale.dataset:
            tasks = configs[0].replace(train_size=None).make_tasks(scale.dataset)
            if size >= min(len(task.dataset.x_train) for task in tasks):
                size = None  # a small dataset is used whole
        return [config.replace(train_size=size) for config in configs]

    def with_heading(report: Report, runs: Sequence[Run]) -> None:
        size = runs[0].config.train_size
        report.text(
            escape(runs[0].config.dataset) + (f", {size:,} examples a task" if size else "")
        )
        analyse(report, runs)

    Preset(
        name, title, ResultFolder, plan, with_heading, seeds=(*range(seeds),), varying=VARYING
    ).register()
