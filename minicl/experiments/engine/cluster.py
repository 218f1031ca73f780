"""Running a sweep's jobs on a Dask cluster, whose workers share no files with this machine.

A Dask task is one stage of a run. Data and checkpoints travel with it, so a worker that dies
loses a single stage, which Dask gives to another.
"""

import logging
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from minicl.data import Dataset
from minicl.errors import InputError, require
from minicl.experiments.engine.workers import Checkpoints, Outcomes, Work, attempt
from minicl.files import replacing

CONNECT_SECONDS = 10


def on_dask(
    jobs: Sequence[Work], datasets: Mapping[str, Dataset], checkpoints: Checkpoints, address: str
) -> Outcomes:
    with _connect(address) as client, _quiet(), closing(client), _watching(client, address):
        from distributed import as_completed

        if not client.nthreads():
            print(f"Waiting for a worker: start one with `dask worker {address}`", file=sys.stderr)
        needed = {job.config.dataset for job in jobs}
        remote = {name: _submit(client, _same, datasets[name]) for name in needed}
        running, finished = {}, as_completed(loop=client.loop)

        def submit_next_stage(job: Work) -> None:
            path = checkpoints(job.config)
            saved = path.read_bytes() if path.exists() else None
            begun = saved is not None  # these go first, so that few checkpoints exist at a time
            data = remote[job.config.dataset]
            future = _submit(client, _one_stage, job, data, path.name, saved, priority=begun)
            running[future] = job
            finished.add(future)

        for job in jobs:
            submit_next_stage(job)
        for future in finished:
            job = running.pop(future)
            try:
                outcome, files = future.result()
            except Exception as error:  # such as a stage that killed every worker it was given to
                if client.status != "running" or future.status == "cancelled":
                    raise CancelledError from error
                outcome, files = InputError(f"Dask could not run it: {error!r}{_advice(error)}"), {}
            path = checkpoints(job.config)
            for name, contents in files.items():
                target = path.parent.parent / name
                target.parent.mkdir(parents=True, exist_ok=True)
                with replacing(target) as file:
                    file.write(contents)
            if outcome is None:
                submit_next_stage(job)
            else:
                yield job.config, outcome


def _advice(error: Exception) -> str:
    from distributed import KilledWorker

    memory = ". Its workers died, perhaps for lack of memory; start them with --memory-limit 0"
    return memory if isinstance(error, KilledWorker) else ""


@contextmanager
def _watching(client: Any, address: str) -> Iterator[None]:
    """Say in one line that the scheduler has gone, whichever call to Dask finds it out."""
    from distributed.comm import CommClosedError

    try:
        yield
    except Exception as error:
        require(
            client.status == "running" and not isinstance(error, CancelledError | CommClosedError),
            f"the Dask scheduler at {address} has gone. What finished is saved; start it again, "
            "and repeat the command",
        )
        raise


@contextmanager
def _quiet() -> Iterator[None]:
    """Keep Dask from logging tracebacks when it loses its scheduler. We say so in one line."""
    loggers = [logging.getLogger(name) for name in ("distributed", "distributed.client", "tornado")]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.CRITICAL)
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def _connect(address: str) -> Any:
    try:
        from distributed import Client

        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ImportError as error:
        raise InputError('--scheduler needs Dask: pip install "dask[distributed]"') from error
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler at {address} ({error}); start one with `dask scheduler`"
        ) from error


def _submit(client: Any, *call: Any, priority: int = 0) -> Any:
    with warnings.catch_warnings():
        # Dask suggests `scatter`, but scattered data is lost with the workers that hold it.
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(*call, pure=False, priority=priority)


def _same(dataset: Dataset) -> Dataset:
    """As a task, this has the scheduler keep the data and send it to each worker once."""
    return dataset


def _one_stage(job: Work, dataset: Dataset, name: str, saved: bytes | None) -> Any:
    """On a worker: go on from the checkpoint `saved`. Returns the outcome, and the files to keep.

    The outcome is None if the run has only reached its next checkpoint.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "checkpoints", name)
        path.parent.mkdir()
        if saved is not None:
            path.write_bytes(saved)
        outcome = attempt(job, dataset, path, one_stage=True)
        kept = [*Path(folder).glob("models/*/*.npz"), *[path] * (outcome is None)]
        return outcome, {file.relative_to(folder).as_posix(): file.read_bytes() for file in kept}
