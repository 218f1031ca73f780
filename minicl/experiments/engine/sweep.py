"""Running many configurations into one folder, and going on where an earlier attempt stopped."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Any

from minicl.backend import select_backend
from minicl.data import Dataset
from minicl.data.showing import summary
from minicl.edits import is_foreign
from minicl.errors import DivergenceError, InputError, require, require_choice, require_count
from minicl.experiments.engine import cluster, workers
from minicl.experiments.engine.job import Job, check_memory
from minicl.experiments.engine.settings import Settings, differing, without_files
from minicl.fast.guard import all_edits
from minicl.files import disk_is_full
from minicl.plugins import snapshot, using

if TYPE_CHECKING:
    from minicl.experiments.engine.folder import Folder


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

    def alone(self, runs: int) -> bool:
        """Whether that many runs take place in this process."""
        return runs == 0 or (min(self.jobs, runs) == 1 and not self.scheduler)


class Sweep:
    """A list of runs. Making a sweep checks all that can be checked, and `run` does the work.

    Each of the `configs` names its dataset, which must be among `datasets`. The `folder` may hold
    runs that differ from them in the settings named in `varying`.
    """

    def __init__(
        self,
        configs: Sequence[Settings],
        datasets: Sequence[Dataset],
        folder: Folder[Any, Any],
        resources: Resources | None = None,
        varying: Sequence[str] = (),
    ) -> None:
        require(configs, "a sweep needs at least one configuration")
        require(hasattr(folder, "job"), f"a sweep needs a folder such as ResultFolder({folder!r})")
        configs = folder.as_begun(configs)
        self.configs, self.folder, self.varying = list(dict.fromkeys(configs)), folder, varying
        self.datasets = {dataset.name: dataset for dataset in datasets}
        self.resources = resources or Resources()
        self.backend = self.resources.backend
        self.reproduction: tuple[str, list[str]] | None = None  # a preset's name and members
        self.plugins = snapshot(name for config in configs for name in config.plugins)
        with using(self.plugins):
            for name in dict.fromkeys(config.dataset for config in configs):
                require_choice("a configuration's dataset", name, self.datasets)
                folder.job.check([c for c in configs if c.dataset == name], self.datasets[name])
            self.pending = folder.unfinished(self.configs, datasets, varying)
        if not self.resources.scheduler:  # there, each worker looks for a GPU of its own
            xp = select_backend(self.backend, self.resources.fallback)
            self.backend = xp.__name__
            for name, dataset in self.datasets.items():
                group = [config for config in self.pending if config.dataset == name]
                check_memory(group, dataset, xp, self.resources.jobs)
        self._names = list(dict.fromkeys([*differing(configs), *configs[0].FREE[-1:], "seed"]))
        self._to_describe = [each for each in self.datasets.values() if each.description]

    def another(
        self, configs: Sequence[Settings], folder: Folder[Any, Any], varying: Sequence[str]
    ) -> Sweep:
        """Make another sweep with the same data, resources and version of the plug-ins."""
        with using(self.plugins):
            sweep = Sweep(configs, list(self.datasets.values()), folder, self.resources, varying)
        sweep._to_describe = self._to_describe  # so only the first to run describes the data
        return sweep

    def run(self) -> dict[Any, Exception]:
        """Save each run as it finishes. Returns the runs that failed, with their errors."""
        datasets, failures = list(self.datasets.values()), {}
        with using(self.plugins), self.folder.claim(self.configs, datasets, self.varying) as todo:
            self.pending = todo  # another command may have done some by now
            self.folder.prepare(reused=len(self.configs) - len(todo))
            for dataset in self._to_describe:
                print(f"[data] {summary(dataset)}. `minicl data show` says more.", file=sys.stderr)
            self._to_describe.clear()
            if self.reproduction:
                self.folder.add_reproduction(*self.reproduction)
            with closing(self._outcomes()) as outcomes:
                for count, (config, outcome) in enumerate(outcomes, 1):
                    if isinstance(outcome, Exception):
                        failures[config] = outcome
                        self._failed(count, config, outcome)
                    else:
                        self.folder.keep(outcome)
                        self.folder.discard_checkpoint(config)
                        self._say(count, config, outcome.summary)
        return failures

    def estimate_seconds(self, xp: ModuleType) -> float:
        """Estimate how long the pending runs take on the back end `xp`, one after another."""
        estimate = self.folder.job.estimate_seconds
        return estimate(self.pending, self.datasets, xp, self.resources.reference)

    def _outcomes(self) -> workers.Outcomes:
        given, earlier = self.resources, {run.config: run for run in self.folder.runs()}
        alone, checkpoints = given.alone(len(self.pending)), self.folder.checkpoint
        how = self.backend, given.fallback, given.reference, alone
        jobs = [self.folder.job(c, *how, earlier.get(c), self.plugins) for c in self.pending]
        if alone:
            return workers.in_this_process(self._announced(jobs), self.datasets, checkpoints)
        patches = [name for name, code in all_edits().items() if is_foreign(code)]
        require(
            not patches,
            f"{' and '.join(patches)} has been patched in this program, and other processes would "
            "not get the patch; use one job, or put the change in the source or in a plug-in",
        )
        # The largest go first, so that no worker ends on a long one.
        jobs.sort(key=lambda job: -job.config.peak_bytes(self.datasets[job.config.dataset]))
        if given.scheduler:
            return cluster.on_dask(jobs, self.datasets, checkpoints, given.scheduler)
        return workers.in_processes(jobs, self.datasets, checkpoints, min(given.jobs, len(jobs)))

    def _failed(self, count: int, config: Settings, error: Exception) -> None:
        if disk_is_full(error):
            raise error  # every later run would fail too
        self._say(count, config, f"failed: {error}")
        if isinstance(error, DivergenceError):  # it would only diverge again
            self.folder.discard_checkpoint(config)
        elif not isinstance(error, InputError | OSError | MemoryError):
            traceback.print_exception(error)  # a fault in the code, not in the input

    def _announced(self, jobs: Sequence[Job[Any, Any]]) -> Iterator[Job[Any, Any]]:
        for count, job in enumerate(jobs, 1):
            self._say(count, job.config, "adding what it lacks" if job.earlier else "training")
            yield job

    def _say(self, count: int, config: Settings, news: str) -> None:
        who = without_files(config.describe(self._names))
        print(f"[{count}/{len(self.pending)}] {who}: {news}", file=sys.stderr)


def raise_failures(failures: Mapping[Any, Exception]) -> None:
    """Raise an `InputError` if `Sweep.run` has returned any `failures`."""
    if failures:
        config, error = next(iter(failures.items()))
        others = f" ({len(failures) - 1} more failed too)" if len(failures) > 1 else ""
        raise InputError(f"the run with {config} failed{others}: {error}")
