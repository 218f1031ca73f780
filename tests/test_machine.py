import os
import platform
import re
import sys
import threading
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from minicl import InputError, machine
from minicl.fast.threads import among_threads
from minicl.machine import available_memory, blas_threads, usable_threads
from tests.helpers import ROOT, python

GB = 10**9
V1_NO_LIMIT = 9223372036854771712


def pretend(monkeypatch, system, **gigabytes):
    memory = SimpleNamespace(**{name: size * GB for name, size in gigabytes.items()})
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)


@pytest.fixture
def node(tmp_path, monkeypatch):
    """Makes a Linux machine with 500 GB free, from /proc/self/cgroup and each cgroup's files."""
    pretend(monkeypatch, "Linux", total=512, available=500)
    monkeypatch.setattr(machine, "CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "_left_under_ulimit", list)

    def make(own, groups):
        (tmp_path / "own").write_text(f"{own}\n")
        for group, files in groups.items():
            (tmp_path / "cgroup" / group).mkdir(parents=True, exist_ok=True)
            for name, text in files.items():
                (tmp_path / "cgroup" / group / f"memory.{name}").write_text(f"{text}\n")

    return make


def stat(**gigabytes):
    return "\n".join(f"{name} {size * GB}" for name, size in gigabytes.items())


def test_a_slurm_job_under_cgroup_v2(node):
    use = stat(anon=2, shmem=1, file=6, active_file=2, inactive_file=3, slab_reclaimable=1)
    groups = {
        "slurm": {"max": 400 * GB, "current": 100 * GB},
        "slurm/job_1": {"max": 16 * GB, "current": 9 * GB, "stat": use},
        "slurm/job_1/step_0/task_0": {"max": "max", "current": 9 * GB},
        "slurm/job_2": {"max": GB, "current": 0},
    }
    node("0::/slurm/job_1/step_0/task_0", groups)
    assert available_memory(np) == 13 * GB  # the anonymous and the shared memory cannot be dropped


def test_a_slurm_job_under_cgroup_v1(node):
    use = stat(inactive_file=1, total_cache=6, total_active_file=2, total_inactive_file=3)
    groups = {
        "memory": {"limit_in_bytes": V1_NO_LIMIT},
        "memory/slurm/job_1": {"limit_in_bytes": 16 * GB, "usage_in_bytes": 9 * GB, "stat": use},
        "memory/slurm/job_1/step_0": {"limit_in_bytes": V1_NO_LIMIT},
        "memory/other": {"limit_in_bytes": GB},
    }
    node("5:cpu,cpuacct:/other\n4:memory:/slurm/job_1/step_0\n1:name=systemd:/other\n0::/", groups)
    assert available_memory(np) == 12 * GB


@pytest.mark.parametrize(
    ("own", "groups", "gigabytes"),
    [
        pytest.param("0::/", {"": {"max": 4 * GB, "current": GB}}, 3, id="container, v2"),
        pytest.param(
            "4:memory:/docker/abc",
            {"memory": {"limit_in_bytes": 4 * GB, "usage_in_bytes": GB}},
            3,
            id="container, v1, which sees its own cgroup as the root",
        ),
        pytest.param(
            "0::/a/b",
            {"a": {"max": 10 * GB, "current": 8 * GB}, "a/b": {"max": 4 * GB, "current": GB}},
            2,
            id="neighbours fill the parent",
        ),
        pytest.param("0::/a", {"a": {"max": 4 * GB}}, 4, id="only the limit can be read"),
        pytest.param("0::/a", {"a": {"max": GB, "current": 2 * GB}}, 0, id="over the limit"),
        pytest.param("0::/a", {"a": {"max": 600 * GB}}, 500, id="the machine has less"),
        pytest.param("0::/a:b", {}, 500, id="no cgroup files"),
    ],
)
def test_the_tightest_limit_counts(node, own, groups, gigabytes):
    node(own, groups)
    assert available_memory(np) == gigabytes * GB


def test_a_system_without_proc(node):
    assert available_memory(np) == 500 * GB


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
def test_under_ulimit_v_the_figure_is_what_can_really_be_allocated():
    code = """
import resource, numpy as np, psutil
from minicl.machine import available_memory

limit = psutil.Process().memory_info().vms + 200_000_000
resource.setrlimit(resource.RLIMIT_AS, (limit, resource.getrlimit(resource.RLIMIT_AS)[1]))
left = available_memory(np)
np.empty(left - 10_000_000, np.uint8)
try:
    np.empty(left + 10_000_000, np.uint8)
except MemoryError:
    print(round(left / 1e8))
"""
    done = python("-c", code, cwd=ROOT)
    assert done.stdout.strip() == "2", done.stderr


def test_a_mac_can_use_all_but_its_wired_memory(monkeypatch):
    pretend(monkeypatch, "Darwin", total=8, available=2, wired=1)
    assert available_memory(np) == 7 * GB


@pytest.mark.parametrize("system", ["Linux", "Darwin", "Windows"])
@pytest.mark.parametrize(("text", "size"), [("0.5", GB // 2), ("64", 64 * GB)])
def test_the_user_can_state_the_memory(node, monkeypatch, system, text, size):
    node("0::/", {"": {"max": 4 * GB}})
    pretend(monkeypatch, system, total=8, available=2, wired=1)
    monkeypatch.setenv("MINICL_MEMORY_GB", text)
    assert available_memory(np) == size


def test_an_empty_variable_states_nothing(node, monkeypatch):
    monkeypatch.setenv("MINICL_MEMORY_GB", "")
    assert available_memory(np) == 500 * GB


def test_the_stated_memory_is_not_the_gpus(cupy, monkeypatch):
    monkeypatch.setenv("MINICL_MEMORY_GB", "0.001")
    assert available_memory(cupy) > available_memory(np)


@pytest.mark.parametrize("text", ["8GB", "1,5", "0", "-1", "nan", "inf", "1e308"])
def test_a_bad_figure_is_refused(monkeypatch, text):
    monkeypatch.setenv("MINICL_MEMORY_GB", text)
    with pytest.raises(InputError, match=f"MINICL_MEMORY_GB must be a number .* not '{text}'"):
        available_memory(np)


@pytest.fixture
def accelerate(monkeypatch):
    """Makes a Mac with six cores, whose BLAS threadpoolctl cannot see."""
    monkeypatch.setattr(machine, "threadpool_info", list)
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 6)
    for name in machine.THREAD_VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("variables", "threads"),
    [
        ({}, 6),
        ({"VECLIB_MAXIMUM_THREADS": "2", "OMP_NUM_THREADS": "3"}, 2),
        ({"OPENBLAS_NUM_THREADS": "1"}, 1),
        ({"OMP_NUM_THREADS": "4,2"}, 4),
        ({"VECLIB_MAXIMUM_THREADS": "0", "MKL_NUM_THREADS": "all", "OMP_NUM_THREADS": "3"}, 3),
    ],
)
def test_threads_when_blas_does_not_say(accelerate, monkeypatch, variables, threads):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert (usable_threads(), blas_threads()) == (threads, None)


def test_only_the_cores_of_this_process_count(accelerate, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {4, 5}, raising=False)
    assert usable_threads() == 2


def test_blas_has_the_last_word_on_threads(accelerate, monkeypatch):
    pools = [{"user_api": "blas", "num_threads": 3}, {"user_api": "openmp", "num_threads": 9}]
    monkeypatch.setattr(machine, "threadpool_info", lambda: pools)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert usable_threads() == 3


def test_work_is_shared_among_threads_under_accelerate(accelerate):
    with among_threads(4) as share:
        assert len({*share(lambda _: threading.current_thread(), [slice(1), slice(1, 2)])}) == 2


@pytest.mark.parametrize(
    ("system", "version", "shown"),
    [
        ("Darwin", "2.2.6", ["multiply"]),
        ("Darwin", "2.3.5", ["multiply"]),
        ("Darwin", "2.4.0", ["matmul", "multiply"]),
        ("Linux", "2.2.6", ["matmul", "multiply"]),
    ],
)
def test_importing_minicl_hides_only_matmul_warnings_and_only_where_they_are_false(
    system, version, shown
):
    code = f"""
import platform, numpy as np
platform.system, np.__version__ = lambda: {system!r}, {version!r}
import minicl

large = np.full((2, 2), 1000, np.float16)  # BLAS has no float16, so NumPy itself sees the overflow
large @ large
large * large
"""
    done = python("-c", code, cwd=ROOT)
    assert re.findall(r"overflow encountered in (\w+)", done.stderr) == shown
