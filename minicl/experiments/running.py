"""Carrying out a list of jobs, wherever they are to run, and saving each as it finishes."""

import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from minicl.data import Dataset
from minicl.edits import is_foreign
from minicl.errors import DivergenceError, InputError, require, require_count
from minicl.experiments import cluster, workers
from minicl.experiments.storage import Folder
from minicl.experiments.workers import Work
from minicl.fast.guard import all_edits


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


def run_jobs(
    jobs: Sequence[Work],
    datasets: Mapping[str, Dataset],
    folder: Folder[Any],
    resources: Resources,
    label: Callable[[Any], str],
    news: Callable[[Any], str],
) -> dict[Any, Exception]:
    """Says each configuration's `label`, and each run's `news`. Returns those that failed."""

    def say(count: int, config: Any, text: str) -> None:
        print(f"[{count}/{len(jobs)}] {label(config)}: {text}", file=sys.stderr)

    def announced() -> Iterator[Work]:
        for count, job in enumerate(jobs, 1):
            say(count, job.config, "adding JA" if getattr(job, "earlier", None) else "training")
            yield job

    if not resources.alone(len(jobs)):
        patches = [name for name, code in all_edits().items() if is_foreign(code)]
        require(
            not patches,
            f"{' and '.join(patches)} has been patched in this program, and other processes would "
            "not get the patch; use one job, or put the change in the source or in a plug-in",
        )
    if resources.alone(len(jobs)):
        outcomes = workers.in_this_process(announced(), datasets, folder.checkpoint)
    elif resources.scheduler:
        outcomes = cluster.on_dask(jobs, datasets, folder.checkpoint, resources.scheduler)
    else:
        processes = min(resources.jobs, len(jobs))
        outcomes = workers.in_processes(jobs, datasets, folder.checkpoint, processes)

    failures = {}
    for count, (config, outcome) in enumerate(outcomes, 1):
        if isinstance(outcome, Exception):
            failures[config] = outcome
            say(count, config, f"failed: {outcome}")
            if isinstance(outcome, DivergenceError):  # it would only diverge again
                folder.discard_checkpoint(config)
            elif not isinstance(outcome, InputError | OSError | MemoryError):
                traceback.print_exception(outcome)  # a fault in the code, not in the input
        else:
            folder.save(outcome)
            say(count, config, news(outcome))
    folder.tidy()
    return failures


def raise_failures(failures: Mapping[Any, Exception]) -> None:
    if failures:
        config, error = next(iter(failures.items()))
        others = f" ({len(failures) - 1} more failed too)" if len(failures) > 1 else ""
        raise InputError(f"the run with {config} failed{others}: {error}")
