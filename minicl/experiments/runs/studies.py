"""What the presets that compare strategies share."""

from collections.abc import Callable, Sequence
from typing import Any

from minicl.experiments.engine import Preset, Report, Scale
from minicl.experiments.runs.config import STRATEGY_SETTINGS, Config
from minicl.experiments.runs.folder import ResultFolder
from minicl.experiments.runs.record import Run
from minicl.tables import escape

VARYING = ("setting", "heads", "validation", "network", "blocks", *STRATEGY_SETTINGS)
QUICK_SIZE = 1000
Candidates = dict[str, tuple[str, Sequence[float]]]  # by strategy: an option, and values to try


def candidates(config: Config, table: Candidates) -> list[Config]:
    """Return `config` with each of the values that `table` has for its strategy, if any."""
    if config.strategy not in table:
        return [config]
    option, values = table[config.strategy]
    if option in Config.OPTIONS:
        return [config.replace(**{option: float(value)}) for value in values]
    return [config.replace(options=[*config.options, f"{option}={value}"]) for value in values]


def add_study(
    name: str,
    title: str,
    rows: Callable[[], list[Config]],
    analyse: Callable[[Report, Sequence[Run]], None],
    seeds: int,
    quick: Callable[[], list[Config]] | None = None,
    quick_size: int = QUICK_SIZE,
    **more: Any,
) -> None:
    """Add a preset whose full-size runs are `rows()`, for the first so many `seeds`.

    Its quick form has `quick_size` examples a task, and the runs `quick()` if that is given.
    `more` are further fields of `Preset`.
    """

    def plan(scale: Scale) -> list[Config]:
        configs = quick() if quick and scale.quick else rows()
        size = quick_size if scale.quick else configs[0].train_size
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
        name,
        title,
        ResultFolder,
        plan,
        with_heading,
        seeds=(*range(seeds),),
        varying=VARYING,
        **more,
    ).register()
