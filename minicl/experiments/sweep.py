"""Running many configurations into one folder, and picking up where an earlier attempt stopped."""

from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType

from minicl.backend import select_backend
from minicl.data import Dataset
from minicl.errors import require, require_choice
from minicl.experiments.config import Config, differing
from minicl.experiments.estimate import estimate_seconds
from minicl.experiments.folder import ResultFolder
from minicl.experiments.job import Job
from minicl.experiments.memory import check_memory, parameter_count
from minicl.experiments.running import Resources, run_jobs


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
        # A sweep may have thousands of runs, so each check sees only one of those that are alike.
        for config in dict.fromkeys(replace(c, width=1, alpha=1.0, seed=0) for c in configs):
            require_choice("a configuration's dataset", config.dataset, self.datasets)
            config.make_hooks([])  # which refuses options that its strategies do not have
        for config in {(c.dataset, c.setting): c for c in configs}.values():
            tasks = config.make_tasks(self.datasets[config.dataset])  # these refuse unfit data
            replace(config, width=1, alpha=1.0).make_model(tasks[:1])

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
        given, earlier = self.resources, {run.config: run for run in self.folder.runs()}
        alone = given.alone(len(self.pending))
        jobs = [
            Job(config, self.backend, given.fallback, given.reference, alone, earlier.get(config))
            for config in self.pending
        ]
        if not alone:
            jobs.sort(key=self._size, reverse=True)  # so that no worker ends on a long one
        return run_jobs(
            jobs,
            self.datasets,
            self.folder,
            given,
            label=lambda config: config.describe(self._names),
            news=lambda run: run.result.summary,
        )

    def estimate_seconds(self, xp: ModuleType) -> float:
        """Roughly, for one job at a time."""
        return estimate_seconds(self.pending, self.datasets, xp, self.resources.reference)

    def _size(self, job: Job) -> float:
        return job.config.alpha * parameter_count(job.config, self.datasets[job.config.dataset])
