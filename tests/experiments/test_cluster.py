import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

import pytest

from minicl.cli import main
from tests.experiments.tiny import numbers, save_tiny, wait_until
from tests.experiments.watching import HOOK, PLUGINS, outcome, write_plugins
from tests.helpers import ROOT, stored_runs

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
# The `minicl` command, which is slow to send a run's second stage.
LATE = """
import time
from pathlib import Path
from distributed import Client
from minicl.cli import main
from minicl.experiments.engine import cluster

def submit(self, *call, priority, real=Client.submit, **options):
    if priority:
        Path("late").touch()
        while self.status != "closed":
            time.sleep(0.01)
    return real(self, *call, priority=priority, **options)

Client.submit, cluster.CONNECT_SECONDS = submit, 4
main()
"""
# The `dask` command, as it sees a laptop with 8 cores and 8 GB.
LAPTOP = """
import os
if hasattr(os, "sched_setaffinity"):  # 8 threads that spin on fewer cores would be very slow
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
import dask.system
dask.system.CPU_COUNT = 8
import distributed.system
distributed.system.MEMORY_LIMIT = 8 * 10**9
if __name__ == "__main__":
    from dask.__main__ import main
    main()
"""
# The `minicl` command, which then notes how many threads each worker allows BLAS.
ASKING = """
import os, sys
from pathlib import Path
from distributed import Client
from minicl.cli import main

main()
with Client(sys.argv[sys.argv.index("--scheduler") + 1]) as client:
    Path("threads").write_text(" ".join(client.run(os.getenv, "OPENBLAS_NUM_THREADS").values()))
"""
TINY = "--dataset tiny.npz --backend numpy --widths 8"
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


def start_scheduler(dask, file):
    """Start a scheduler on a port of its own choice. Return its process and its address."""
    process = dask("scheduler", "scheduler", "--port", 0, "--scheduler-file", file)
    wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
    address = json.loads(file.read_text())["address"]
    assert address.startswith("tcp://127.0.0.1:")
    return process, address


def test_a_cluster_that_loses_a_worker_gives_the_serial_results(dask, sweep, intricate, tmp_path):
    fatal = tmp_path / "fatal.py"
    fatal.write_text(FATAL)
    _, address = start_scheduler(dask, tmp_path / "scheduler.json")
    options = ["worker", address, "--nthreads", 1, "--no-nanny"]
    doomed, survivor = dask("a", *options, "--preload", fatal), dask("b", *options)
    configs = intricate.grid(widths=[8, 16], seeds=[0, 1, 2])
    sweep(configs, "serial")
    (tmp_path / "tiny.npz").unlink()  # so the workers can only have the data from the client

    with distributed.Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
    assert sweep(configs, scheduler=address) == {}

    assert (tmp_path / "a/trained").exists() and doomed.wait(60) != 0
    assert survivor.poll() is None and not list((tmp_path / "b").iterdir())
    assert numbers(tmp_path / "out") == numbers(tmp_path / "serial")
    assert len(stored_runs(tmp_path / "out")) == 6 and not (tmp_path / "out/checkpoints").exists()


@pytest.fixture
def cluster(dask, tmp_path, monkeypatch):
    """A scheduler, and a worker that has neither the data nor the plug-ins in its folder."""
    monkeypatch.chdir(tmp_path)
    save_tiny(tmp_path / "tiny.npz")
    write_plugins(tmp_path)
    scheduler, address = start_scheduler(dask, tmp_path / "scheduler.json")
    dask("worker", "worker", address, "--nthreads", 1, "--no-nanny")
    with distributed.Client(address, timeout=120, set_as_default=False) as client:
        client.wait_for_workers(1, timeout=120)
    return scheduler, address


@pytest.mark.processes
def test_plugins_go_to_the_workers_and_models_come_back(cluster, tmp_path):
    for kind, own in [("run", "--tasks 3 --epochs 1 --dropout 0.2"), ("grow", "--epochs 6")]:
        arguments = f"{kind} {TINY} {own} --hook {HOOK} --save-model each-task".split()
        main([*arguments, "--out", f"{kind}-serial"])
        main([*arguments, "--out", kind, "--scheduler", cluster[1]])
        assert outcome(tmp_path / kind) == outcome(tmp_path / f"{kind}-serial")
    assert not list((tmp_path / "worker").iterdir())


@pytest.mark.processes
@pytest.mark.parametrize("moment", ["while it waits", "before it sends the next stage"])
def test_a_killed_scheduler_is_one_line(cluster, tmp_path, moment):
    scheduler, address = cluster
    arguments = f"run {TINY} --tasks 2 --epochs 1 --scheduler {address} --out out".split()
    if moment == "while it waits":
        command = ["-m", "minicl", *arguments, "--hook", f"{PLUGINS}:Endless", "--seeds", "2"]
        ready = tmp_path / "worker/endless-2"
    else:
        command, ready = ["-c", LATE, *arguments], tmp_path / "late"
    with subprocess.Popen([sys.executable, *command], stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: ready.exists() or process.poll() is not None)
            scheduler.kill()
            said = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    data, error = said.splitlines()
    assert data.startswith("[data]") and error.startswith("error: the Dask scheduler at"), said
    assert process.returncode == 2


def free_port():
    """Return a free port that stays free, for commands that must name one in advance.

    The system gives ports from 32768 up to whoever asks for port 0, as Dask's workers do. One of
    them could take such a port before the scheduler does, so this looks below that range.
    """
    for port in range(20_000 + os.getpid() % 10_000, 32_768):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    pytest.fail("no port is free")


def test_a_free_port_is_neither_in_use_nor_one_that_the_system_gives_out():
    with ExitStack() as stack:
        given = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(50)]
        used = stack.enter_context(socket.create_server(("127.0.0.1", free_port())))
        assert used.getsockname()[1] != free_port() < min(each.getsockname()[1] for each in given)


@pytest.mark.docs
@pytest.mark.skipif(os.name != "posix", reason="the commands are for a Unix shell")
def test_the_commands_on_the_page_work_on_a_laptop(tmp_path):
    page = (ROOT / "docs/clusters.md").read_text(encoding="utf-8")
    script = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)[0].replace("8786", str(free_port()))
    for name, source in [("dask", LAPTOP), ("minicl", ASKING)]:
        (tmp_path / name).write_text(f"#!{sys.executable}\n{source}")
        (tmp_path / name).chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    env |= {"DASK_TEMPORARY_DIRECTORY": str(tmp_path), "MINICL_MEMORY_GB": "4"}
    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen(
            ["bash", "-ec", f"{script}wait"],
            cwd=tmp_path,
            env=env,
            stderr=log,
            start_new_session=True,
        ) as shell,
    ):
        try:
            assert shell.wait(300) == 0, (tmp_path / "log").read_text()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    runs = stored_runs(tmp_path / "paper")
    assert len(runs) == 2 and "Pausing worker" not in (tmp_path / "log").read_text()
    assert (tmp_path / "threads").read_text() == "4 4"
