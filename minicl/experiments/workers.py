"""Where a sweep's jobs are run: in this process, in several (joblib), or on a Dask cluster.

Each way yields every job with its outcome, a run or an error, as soon as it has one.
"""

import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from minicl.data import Dataset
from minicl.errors import InputError
from minicl.experiments.config import Config
from minicl.experiments.job import Job, attempt
from minicl.experiments.record import Run
from minicl.files import replacing
from minicl.machine import blas_threads

Outcomes = Iterator[tuple[Config, Run | Exception]]
Checkpoints = Callable[[Config], Path]
CONNECT_SECONDS = 10


def _whole_run(job: Job, dataset: Dataset, checkpoint: Path) -> tuple[Config, Run | Exception]:
    outcome = attempt(job, dataset, checkpoint)
    assert outcome is not None
    return job.config, outcome


def in_this_process(
    jobs: Sequence[Job], datasets: Mapping[str, Dataset], checkpoints: Checkpoints
) -> Outcomes:
    for job in jobs:
        yield _whole_run(job, datasets[job.config.dataset], checkpoints(job.config))


def in_processes(
    jobs: Sequence[Job], datasets: Mapping[str, Dataset], checkpoints: Checkpoints, count: int
) -> Outcomes:
    """The processes divide BLAS's threads among them, and share one copy of each dataset."""
    from concurrent.futures import BrokenExecutor

    from joblib import Parallel, delayed, parallel_config

    threads = max(1, (blas_threads() or 1) // count)
    try:
        with parallel_config("loky", inner_max_num_threads=threads):
            yield from Parallel(count, return_as="generator_unordered", batch_size=1)(
                delayed(_whole_run)(job, datasets[job.config.dataset], checkpoints(job.config))
                for job in jobs
            )
    except BrokenExecutor as error:
        raise InputError(
            "a worker process was killed, perhaps for lack of memory. What finished is saved; "
            "repeat the command, with fewer --jobs"
        ) from error


def on_dask(
    jobs: Sequence[Job], datasets: Mapping[str, Dataset], checkpoints: Checkpoints, address: str
) -> Outcomes:
    """A Dask task is one stage of a run. Data and checkpoints travel with it, so the workers need
    no files, and one that dies loses a single stage, which Dask gives to another."""
    try:
        from distributed import Client, as_completed

        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ImportError as error:
        raise InputError('--scheduler needs Dask: pip install "dask[distributed]"') from error
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler at {address} ({error}); start one with `dask scheduler`"
        ) from error

    with client:
        if not client.nthreads():
            print(f"Waiting for a worker: start one with `dask worker {address}`", file=sys.stderr)
        with warnings.catch_warnings():
            # Dask suggests `scatter`, but scattered data is lost with the workers that hold it.
            warnings.filterwarnings("ignore", "Sending large graph")
            remote = {
                name: client.submit(_same, data, pure=False) for name, data in datasets.items()
            }
        running, finished = {}, as_completed(loop=client.loop)

        def submit(job: Job) -> None:
            path = checkpoints(job.config)
            saved = path.read_bytes() if path.exists() else None
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                # Runs that have begun go first, so that few checkpoints exist at a time.
                future = client.submit(
                    _one_stage,
                    job,
                    remote[job.config.dataset],
                    saved,
                    pure=False,
                    priority=saved is not None,
                )
            running[future] = job
            finished.add(future)

        for job in jobs:
            submit(job)
        for future in finished:
            job = running.pop(future)
            try:
                outcome = future.result()
            except Exception as error:  # such as a stage that killed every worker it was given to
                outcome = InputError(f"Dask could not run it: {error!r}")
            if isinstance(outcome, bytes):
                with replacing(checkpoints(job.config)) as file:
                    file.write(outcome)
                submit(job)
            else:
                yield job.config, outcome


def _same(dataset: Dataset) -> Dataset:
    return dataset


def _one_stage(job: Job, dataset: Dataset, saved: bytes | None) -> Run | Exception | bytes:
    """On a worker: from one checkpoint's contents to the next one's, or to the outcome."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "checkpoint.npz"
        if saved is not None:
            path.write_bytes(saved)
        return attempt(job, dataset, path, one_stage=True) or path.read_bytes()
