"""Running a sweep's jobs on a Dask cluster, whose workers share no files with this machine.

A Dask task is one stage of a run. Data and checkpoints travel with it, so a worker that dies
loses a single stage, which Dask gives to another.
"""

import sys
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from minicl.data import Dataset
from minicl.errors import InputError
from minicl.experiments.engine.workers import Checkpoints, Outcomes, Work, attempt
from minicl.files import replacing

CONNECT_SECONDS = 10


def on_dask(
    jobs: Sequence[Work], datasets: Mapping[str, Dataset], checkpoints: Checkpoints, address: str
) -> Outcomes:
    with _connect(address) as client:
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
            future = _submit(client, _one_stage, job, data, saved, priority=begun)
            running[future] = job
            finished.add(future)

        for job in jobs:
            submit_next_stage(job)
        for future in finished:
            job = running.pop(future)
            try:
                outcome = future.result()
            except Exception as error:  # such as a stage that killed every worker it was given to
                outcome = InputError(f"Dask could not run it: {error!r}")
            if isinstance(outcome, bytes):
                path = checkpoints(job.config)
                path.parent.mkdir(exist_ok=True)  # another sweep may have tidied it away
                with replacing(path) as file:
                    file.write(outcome)
                submit_next_stage(job)
            else:
                yield job.config, outcome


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


def _one_stage(job: Work, dataset: Dataset, saved: bytes | None) -> Any:
    """On a worker: from one checkpoint's contents to the next one's, or to the outcome."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "checkpoint.npz"
        if saved is not None:
            path.write_bytes(saved)
        outcome = attempt(job, dataset, path, one_stage=True)
        return path.read_bytes() if outcome is None else outcome
