"""Facts about this computer: what results record, and what decides whether a run fits."""

import platform
from pathlib import Path
from types import ModuleType

import numpy as np
import psutil
from threadpoolctl import threadpool_info

CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def device_name(xp: ModuleType) -> str:
    if xp is np:
        return f"CPU ({platform.machine()}, {psutil.cpu_count()} cores)"
    return str(xp.cuda.runtime.getDeviceProperties(xp.cuda.Device().id)["name"].decode())


def blas_name() -> str:
    """The library behind NumPy's matrix products."""
    blas = np.show_config(mode="dicts")["Build Dependencies"]["blas"]
    return f"{blas['name']} {blas.get('version', '')}".strip()


def blas_threads() -> int | None:
    """The thread count decides the order of sums, and so the last bits. None if BLAS won't say."""
    counts = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
    return max(counts, default=None)


def available_memory(xp: ModuleType) -> int:
    """Bytes that a new run could use on the back end `xp`."""
    if xp is not np:
        return int(xp.cuda.runtime.memGetInfo()[0] + xp.get_default_memory_pool().free_bytes())
    available = int(psutil.virtual_memory().available)
    limit = CONTAINER_LIMIT.read_text().strip() if CONTAINER_LIMIT.exists() else "max"
    return available if limit == "max" else min(available, int(limit))
