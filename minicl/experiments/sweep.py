"""Running many configurations into one folder, and picking up where an earlier attempt stopped."""

import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass

from minicl.backend import select_backend
from minicl.data import Dataset
from minicl.errors import DivergenceError, InputError, require, require_choice, require_count
from minicl.experiments import workers
from minicl.experiments.config import Config, differing
from minicl.experiments.folder import ResultFolder
from minicl.experiments.job import Job
from minicl.experiments.memory import check_memory, parameter_count


@dataclass(frozen=True, kw_only=True)
class Resources:
    """What a sweep runs on. None of it changes a result by more than rounding."""

    backend: str = "auto"
    fallback: bool = True
    reference: bool = False
    jobs: int = 1  # processes on this machine
    scheduler: str | None = None  # or the address of a Dask scheduler

    def __post_init__(self) -> None:
        require_count("jobs", self.jobs, most=1024)
        require(self.jobs == 1 or not self.scheduler, "give --jobs or --scheduler, not both")


class Sweep:
    """Making a sweep checks everything that can be checked; `run` then does the work.

    A configuration names its dataset, which must be among `datasets`. The folder may hold runs
    that differ from `configs` in width, depth, alpha, seed and the settings named in `varying`.
    """

    def __init__(
        self,
        configs: Sequence[Config],
        datasets: Sequence[Dataset],
        folder: ResultFolder,
        resources: Resources | None = None,
        varying: Sequence[str] = (),
    ) -> None:
        self.datasets = {dataset.name: dataset for dataset in datasets}
        self.folder, self.resources = folder, resources or Resources()
        self.backend = self.resources.backend
        require(configs, "a sweep needs at least one configuration")
        by_dataset: dict[str, list[Config]] = {}
        for config in configs:
            require_choice("a configuration's dataset", config.dataset, self.datasets)
            by_dataset.setdefault(config.dataset, []).append(config)
        for name, group in by_dataset.items():
            group[0].make_tasks(self.datasets[name])  # refuses data that the scenario cannot use

        self.pending = folder.unfinished(configs, datasets, varying)
        if not self.resources.scheduler:  # there, each worker looks for a GPU of its own
            xp = select_backend(self.backend, self.resources.fallback)
            self.backend = xp.__name__
            for name, dataset in self.datasets.items():
                if group := [config for config in self.pending if config.dataset == name]:
                    check_memory(group, dataset, xp, self.resources.jobs)
        self._reused = len(configs) - len(self.pending)

    def run(self) -> dict[Config, Exception]:
        """Save each run as it finishes. Returns the runs that failed, with their errors."""
        folder, resources = self.folder, self.resources
        folder.prepare(self._reused)
        if not self.pending:
            return {}
        alone = not resources.scheduler and min(resources.jobs, len(self.pending)) == 1
        earlier = {run.config: run for run in folder.runs()}
        jobs = [
            Job(
                config,
                self.backend,
                resources.fallback,
                resources.reference,
                progress=alone,
                earlier=earlier.get(config),
            )
            for config in self.pending
        ]
        if alone:
            outcomes = workers.in_this_process(jobs, self.datasets, folder.checkpoint)
        else:  # longest first, so that no worker is left with a long one at the end
            jobs.sort(
                key=lambda job: (
                    -job.config.alpha
                    * parameter_count(job.config, self.datasets[job.config.dataset])
                )
            )
            if resources.scheduler:
                outcomes = workers.on_dask(
                    jobs, self.datasets, folder.checkpoint, resources.scheduler
                )
            else:
                outcomes = workers.in_processes(
                    jobs, self.datasets, folder.checkpoint, min(resources.jobs, len(jobs))
                )

        failures, names = {}, dict.fromkeys([*differing(self.pending), "width", "seed"])
        for count, (config, outcome) in enumerate(outcomes, 1):
            if isinstance(outcome, Exception):
                failures[config], news = outcome, "failed"
                if isinstance(outcome, DivergenceError):  # it would only diverge again
                    folder.checkpoint(config).unlink(missing_ok=True)
                elif not isinstance(outcome, InputError | OSError | MemoryError):
                    traceback.print_exception(outcome)  # a fault in the code, not in the input
            else:
                folder.save(outcome)
                news = f"AF {100 * outcome.result.metrics['AF']:.1f}%"
            label = ", ".join(f"{name} {getattr(config, name)}" for name in names)
            print(f"[{count}/{len(jobs)}] {label}: {news}", file=sys.stderr)
        folder.tidy()
        return failures


def raise_failures(failures: dict[Config, Exception]) -> None:
    if failures:
        config, error = next(iter(failures.items()))
        others = f" ({len(failures) - 1} more failed too)" if len(failures) > 1 else ""
        raise InputError(f"the run with {config} failed{others}: {error}")
