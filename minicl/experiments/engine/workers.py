"""Running a sweep's jobs on this machine: in this process, or in several with joblib.

Each way yields every job with its outcome, a run or an error, as soon as it has one.
"""

import errno
import os
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from pickle import PicklingError
from typing import Any

import psutil
from tqdm import tqdm

from minicl.data import Dataset
from minicl.errors import InputError, require
from minicl.experiments.engine.job import Job
from minicl.machine import usable_threads

Work = Job[Any, Any]
Outcomes = Generator[tuple[Any, Any], None, None]  # a configuration, and its run or its error
Checkpoints = Callable[[Any], Path]  # by configuration


def attempt(job: Work, dataset: Dataset, checkpoint: Path, one_stage: bool = False) -> Any:
    """`job.run`, with a failure returned instead of raised, so that it stops no other run."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "taking .* images")  # the sweep has said so, once
            return job.run(dataset, checkpoint, one_stage)
    except Exception as error:
        return error


def _whole_run(job: Work, dataset: Dataset, checkpoint: Path) -> tuple[Any, Any]:
    return job.config, attempt(job, dataset, checkpoint)


def _start(command: int) -> None:
    """Prepare a worker, and have it end when the process `command` does, even by SIGKILL."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(command)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which leaks if Ctrl-C ends a worker


def in_this_process(
    jobs: Iterable[Work], datasets: Mapping[str, Dataset], checkpoints: Checkpoints
) -> Outcomes:
    for job in jobs:
        yield _whole_run(job, datasets[job.config.dataset], checkpoints(job.config))


def in_processes(
    jobs: Sequence[Work], datasets: Mapping[str, Dataset], checkpoints: Checkpoints, count: int
) -> Outcomes:
    """The processes divide BLAS's threads among them, and share one copy of each dataset."""
    from concurrent.futures import BrokenExecutor

    from joblib import Parallel, delayed, parallel_config

    threads = max(1, usable_threads() // count)
    try:  # a worker may be left from an earlier sweep, and so be in another folder than we are
        with parallel_config(
            "loky", inner_max_num_threads=threads, initializer=_start, initargs=(os.getpid(),)
        ):
            yield from Parallel(count, return_as="generator_unordered", batch_size=1)(
                delayed(_whole_run)(
                    job, datasets[job.config.dataset], checkpoints(job.config).absolute()
                )
                for job in jobs
            )
    except BrokenExecutor as error:
        raise InputError(
            "a worker process was killed, perhaps for lack of memory. What finished is saved; "
            "repeat the command, with fewer --jobs"
        ) from error
    except PicklingError as error:  # joblib gives its cause only as text
        require(
            not any(os.strerror(n) in str(error.__cause__) for n in (errno.ENOSPC, errno.EDQUOT)),
            "there is no space left for the temporary copy of the data that --jobs needs; set "
            "JOBLIB_TEMP_FOLDER to a folder on another disk",
        )
        raise
