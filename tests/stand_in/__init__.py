"""A strict imitation of CuPy, backed by NumPy, for testing the CuPy code path without a GPU.

It is not a back end, and a test that passes on it is not a GPU test. It shows only that the code
never mixes host and device arrays, uses nothing that CuPy lacks, and synchronises where intended.
Only what is listed here exists: add a name once it is known to exist in CuPy.
"""

from types import SimpleNamespace

import numpy as np

from tests.stand_in.array import COUNTS, call, ndarray, no_synchronisation, synchronise, ufunc
from tests.stand_in.native import RawKernel, cublas

__all__ = ["COUNTS", "RawKernel", "ndarray", "no_synchronisation"]
__version__ = "stand-in"


def _function(function, syncs=False):
    def wrapped(*args, **kwargs):
        if syncs:
            synchronise(function.__name__)
        return call(function, *args, **kwargs)

    return wrapped


def _creator(function):
    def wrapped(*args, **kwargs):
        COUNTS["launches"] += 1
        return ndarray(function(*args, **kwargs))

    return wrapped


for _name in [
    "exp",
    "log",
    "cos",
    "sqrt",
    "tanh",
    "abs",
    "maximum",
    "minimum",
    "add",
    "square",
    "subtract",
    "multiply",
    "isfinite",
]:
    globals()[_name] = ufunc(getattr(np, _name))
for _name in [
    "sum",
    "zeros_like",
    "ones_like",
    "concatenate",
    "stack",
    "matmul",
    "take",
    "argsort",
    "copyto",
    "ascontiguousarray",
]:
    globals()[_name] = _function(getattr(np, _name))
for _name in ["nonzero", "unique", "bincount"]:
    globals()[_name] = _function(getattr(np, _name), syncs=True)
for _name in ["zeros", "ones", "full", "arange", "eye"]:
    globals()[_name] = _creator(getattr(np, _name))


def empty(shape, dtype=float):
    """Poisoned, so that reading what was never written shows."""
    return ndarray(np.full(shape, np.nan if np.dtype(dtype).kind == "f" else -(2**30), dtype))


def where(condition, *choices):
    if not choices:
        synchronise("where")
    return call(np.where, condition, *choices)


def asarray(array, dtype=None):
    if isinstance(array, ndarray):
        return array if dtype is None else array.astype(dtype, copy=False)
    synchronise("upload")
    return ndarray(np.array(array, dtype=dtype))


def may_share_memory(a, b):
    return np.may_share_memory(a.host, b.host)


def asnumpy(array):
    return array.get() if isinstance(array, ndarray) else np.asarray(array)


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


lib = SimpleNamespace(  # without sliding_window_view, which synchronises in CuPy
    stride_tricks=SimpleNamespace(
        as_strided=lambda x, shape, strides: ndarray(
            np.lib.stride_tricks.as_strided(x.host, shape, strides)
        )
    )
)
cuda = SimpleNamespace(
    cublas=cublas,
    device=SimpleNamespace(get_cublas_handle=lambda: 1),
    Device=lambda: SimpleNamespace(id=0),
    runtime=SimpleNamespace(
        getDeviceProperties=lambda _: {"name": b"stand-in, not a GPU"},
        memGetInfo=lambda: (4 * 10**9, 4 * 10**9),
    ),
)
