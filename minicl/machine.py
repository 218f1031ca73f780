"""Facts about this computer: what results record, and what decides whether a run fits."""

import math
import os
import platform
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import numpy as np
import psutil
from threadpoolctl import threadpool_info

from minicl.errors import require

# A cgroup is a group of Linux processes with shared limits. Slurm and Docker make one for each job.
CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
NO_LIMIT = 2**62  # cgroup v1 writes a number above this, where v2 writes "max"

THREAD_VARIABLES = (  # the first is Accelerate's own
    "VECLIB_MAXIMUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
)


def device_name(xp: ModuleType) -> str:
    if xp is np:
        return f"CPU ({platform.machine()}, {psutil.cpu_count()} cores)"
    return str(xp.cuda.runtime.getDeviceProperties(xp.cuda.Device().id)["name"].decode())


def blas_name() -> str:
    """The library behind NumPy's matrix products."""
    blas = np.show_config(mode="dicts")["Build Dependencies"]["blas"]
    return f"{blas['name']} {blas.get('version', '')}".strip()


def blas_kernel() -> str | None:
    """The kind of processor whose code BLAS runs, such as "Haswell". None if BLAS won't say."""
    return next(filter(None, (pool.get("architecture") for pool in threadpool_info())), None)


def blas_threads() -> int | None:
    """The thread count decides the order of sums, and so the last bits. None if BLAS won't say."""
    counts = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
    return max(counts, default=None)


def usable_threads() -> int:
    """Return how many threads this process may keep busy: as many as BLAS has.

    Apple's BLAS, Accelerate, does not say. Then the environment decides, or else the core count.
    """
    if threads := blas_threads():
        return threads
    for name in THREAD_VARIABLES:
        count = os.environ.get(name, "").partition(",")[0].strip()  # OpenMP allows a list: "4,2"
        if count.isdecimal() and int(count) > 0:
            return int(count)
    if hasattr(os, "sched_getaffinity"):  # Linux can keep a process to some of the cores
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def hide_false_matmul_warnings() -> None:
    """Hide the warnings that NumPy before 2.4 gives for correct matrix products on a Mac.

    Accelerate reports "divide by zero" and "overflow" where there is none, mostly on an M4.
    NumPy 2.4 ignores its reports too. A real overflow in training still shows in the loss.
    """
    if platform.system() == "Darwin" and np.lib.NumpyVersion(np.__version__) < "2.4.0":
        warnings.filterwarnings("ignore", ".* encountered in (matmul|dot)$", RuntimeWarning)


def available_memory(xp: ModuleType) -> int:
    """Return the bytes that a new run could use on the back end `xp`.

    For NumPy, the environment variable MINICL_MEMORY_GB replaces the measured figure.
    """
    if xp is not np:
        return int(xp.cuda.runtime.memGetInfo()[0] + xp.get_default_memory_pool().free_bytes())
    if gigabytes := os.environ.get("MINICL_MEMORY_GB"):
        return _stated_memory(gigabytes)
    memory = psutil.virtual_memory()
    if platform.system() == "Darwin":
        # macOS keeps its memory full, and compresses or swaps out other programs to make room.
        # Only "wired" memory has to stay.
        return int(memory.total - memory.wired)
    return max(0, min([int(memory.available), *_left_in_cgroups(), *_left_under_ulimit()]))


def _stated_memory(gigabytes: str) -> int:
    try:
        size = float(gigabytes) * 1e9
    except ValueError:
        size = math.nan
    require(
        0 < size < math.inf,
        "MINICL_MEMORY_GB must be a number of gigabytes above 0, such as 8 or 1.5, "
        f"not {gigabytes!r}",
    )
    return round(size)


def _left_under_ulimit() -> Iterator[int]:
    """Yield the bytes that `ulimit -v` still allows this process, if that limit is set."""
    if sys.platform == "linux":
        import resource  # Windows has no such module

        limit, _ = resource.getrlimit(resource.RLIMIT_AS)
        if limit != resource.RLIM_INFINITY:
            yield limit - psutil.Process().memory_info().vms


def _left_in_cgroups() -> Iterator[int]:
    """Yield the bytes that are left under each memory limit of this process's cgroups.

    A cgroup's use includes cached files. Linux drops those when it needs room, so they are free.
    """
    for line in _read(OWN_CGROUPS).splitlines():
        _, controllers, path = line.split(":", 2)  # such as "4:memory:/slurm/uid_7/job_42"
        if not controllers:  # cgroup v2
            root, limit_file, use_file = CGROUPS, "memory.max", "memory.current"
            caches = ["active_file", "inactive_file", "slab_reclaimable"]
        elif "memory" in controllers.split(","):  # cgroup v1
            root = CGROUPS / controllers
            limit_file, use_file = "memory.limit_in_bytes", "memory.usage_in_bytes"
            caches = ["total_active_file", "total_inactive_file"]
        else:
            continue
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):  # Slurm puts the limit on the job, a few folders up
            limit = _read(root / group / limit_file)
            if limit.isdigit() and int(limit) < NO_LIMIT:
                used = int(_read(root / group / use_file) or 0)
                rows = map(str.split, _read(root / group / "memory.stat").splitlines())
                cached = sum(int(row[1]) for row in rows if row[0] in caches)
                yield int(limit) - max(0, used - cached)


def _read(path: Path) -> str:
    """Return the text of a system file, or "" if it is missing or may not be read."""
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except OSError:
        return ""


hide_false_matmul_warnings()  # on import, so that it also holds in a sweep's workers
