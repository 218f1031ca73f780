"""Running many configurations into one folder, and picking up where an earlier attempt stopped."""

import sys
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from minicl.backend import select_backend
from minicl.data import Dataset
from minicl.errors import DivergenceError, InputError, require, require_choice, require_count
from minicl.experiments import cluster, workers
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
        for name, config in {config.dataset: config for config in configs}.items():
            require_choice("a configuration's dataset", name, self.datasets)
            config.make_tasks(self.datasets[name])  # refuses data that the scenario cannot use

        self.pending = folder.unfinished(configs, datasets, varying)
        if not self.resources.scheduler:  # there, each worker looks for a GPU of its own
            xp = select_backend(self.backend, self.resources.fallback)
            self.backend = xp.__name__
            for name, dataset in self.datasets.items():
                if group := [config for config in self.pending if config.dataset == name]:
                    check_memory(group, dataset, xp, self.resources.jobs)
        self._reused = len(configs) - len(self.pending)
        self._names = list(dict.fromkeys([*differing(configs), "width", "seed"]))

    def run(self) -> dict[Config, Exception]:
        """Save each run as it finishes. Returns the runs that failed, with their errors."""
        self.folder.prepare(self._reused)
        failures = {}
        for count, (config, outcome) in enumerate(self._outcomes(), 1):
            if isinstance(outcome, Exception):
                failures[config] = outcome
                self._say(count, config, f"failed: {outcome}")
                if isinstance(outcome, DivergenceError):  # it would only diverge again
                    self.folder.checkpoint(config).unlink(missing_ok=True)
                elif not isinstance(outcome, InputError | OSError | MemoryError):
                    traceback.print_exception(outcome)  # a fault in the code, not in the input
            else:
                self.folder.save(outcome)
                self._say(count, config, f"AF {100 * outcome.result.metrics['AF']:.1f}%")
        self.folder.tidy()
        return failures

    def _outcomes(self) -> workers.Outcomes:
        resources, datasets, checkpoints = self.resources, self.datasets, self.folder.checkpoint
        processes = min(resources.jobs, len(self.pending))
        alone = processes == 0 or (processes == 1 and not resources.scheduler)
        earlier = {run.config: run for run in self.folder.runs()}
        jobs = [
            Job(c, self.backend, resources.fallback, resources.reference, alone, earlier.get(c))
            for c in self.pending
        ]
        if alone:
            return workers.in_this_process(self._announced(jobs), datasets, checkpoints)
        jobs.sort(key=self._size, reverse=True)  # so that no worker ends on a long one
        if resources.scheduler:
            return cluster.on_dask(jobs, datasets, checkpoints, resources.scheduler)
        return workers.in_processes(jobs, datasets, checkpoints, processes)

    def _size(self, job: Job) -> float:
        return job.config.alpha * parameter_count(job.config, self.datasets[job.config.dataset])

    def _announced(self, jobs: Sequence[Job]) -> Iterator[Job]:
        for count, job in enumerate(jobs, 1):
            self._say(count, job.config, "adding JA" if job.earlier else "training")
            yield job

    def _say(self, count: int, config: Config, news: str) -> None:
        label = config.describe(self._names)
        print(f"[{count}/{len(self.pending)}] {label}: {news}", file=sys.stderr)


def raise_failures(failures: dict[Config, Exception]) -> None:
    if failures:
        config, error = next(iter(failures.items()))
        others = f" ({len(failures) - 1} more failed too)" if len(failures) > 1 else ""
        raise InputError(f"the run with {config} failed{others}: {error}")
