import json
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.experiments.tiny import numbers, wait_until
from tests.helpers import stored_runs

distributed = pytest.importorskip("distributed")

# Loaded by the first worker, which finishes one stage and is killed in its second.
FATAL = """
import psutil
from pathlib import Path
from minicl.continual import Trainer

def fit(self, lesson, rng, label, real=Trainer.fit):
    if Path("trained").exists():
        psutil.Process().kill()
    Path("trained").touch()
    return real(self, lesson, rng, label)

Trainer.fit = fit
"""
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def dask(one_blas_thread, tmp_path, monkeypatch):
    """Start `dask ...` in a working directory of its own."""
    monkeypatch.setenv("DASK_TEMPORARY_DIRECTORY", str(tmp_path))
    with ExitStack() as stack:

        def start(name, *args):
            (tmp_path / name).mkdir()
            command = [sys.executable, "-m", "dask", *map(str, args), *LOOPBACK]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path / name))
            stack.callback(process.kill)
            return process

        yield start


def test_a_cluster_that_loses_a_worker_gives_the_serial_results(dask, sweep, intricate, tmp_path):
    file, fatal = tmp_path / "scheduler.json", tmp_path / "fatal.py"
    fatal.write_text(FATAL)
    dask("scheduler", "scheduler", "--port", 0, "--scheduler-file", file)
    options = ["worker", "--scheduler-file", file, "--nthreads", 1, "--no-nanny"]
    doomed, survivor = dask("a", *options, "--preload", fatal), dask("b", *options)
    configs = intricate.grid(widths=[8, 16], seeds=[0, 1, 2])
    sweep(configs, "serial")
    (tmp_path / "tiny.npz").unlink()  # so the workers can only have the data from the client

    wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
    address = json.loads(file.read_text())["address"]
    assert address.startswith("tcp://127.0.0.1:")
    with distributed.Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
    assert sweep(configs, scheduler=address) == {}

    assert (tmp_path / "a/trained").exists() and doomed.wait(60) != 0
    assert survivor.poll() is None and not list((tmp_path / "b").iterdir())
    assert numbers(tmp_path / "out") == numbers(tmp_path / "serial")
    assert len(stored_runs(tmp_path / "out")) == 6 and not (tmp_path / "out/checkpoints").exists()
