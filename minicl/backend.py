"""NumPy or CuPy. A back end is just the array module, by convention called `xp`.

There is no global device: code asks an array which module it belongs to, and carries on with that.
"""

import importlib
import sys
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from minicl.errors import require, require_choice

Array: TypeAlias = NDArray[Any]  # or a cupy.ndarray, which has the same interface

CHUNK = 512  # examples at a time: at width 65,536 a whole test set's activations are 2.6 GB
BACKENDS = ("auto", "numpy", "cupy")
INSTALL_CUPY = (
    'pip install "cupy-cuda13x[ctk]>=14,<15" (or cupy-cuda12x, for NVIDIA drivers before 580)'
)
REMEDIES = {  # keyed by a phrase of CuPy's error message
    "InsufficientDriver": "Install or update the NVIDIA driver.",
    "NoDevice": "No GPU is visible; check nvidia-smi and CUDA_VISIBLE_DEVICES.",
    "gpu-architecture": "This GPU is too old for CUDA 13; use cupy-cuda12x.",
    "NO_BINARY_FOR_GPU": "This GPU needs a newer CUDA; use cupy-cuda13x.",
}


def array_module(array: Array) -> ModuleType:
    """`numpy` or `cupy`, whichever `array` belongs to."""
    cupy = sys.modules.get("cupy")
    return cupy if cupy is not None and isinstance(array, cupy.ndarray) else np


def to_host(array: Array) -> Array:
    """`array` as a NumPy array. From a GPU this waits for all queued work, so do it rarely."""
    xp = array_module(array)
    return np.asarray(array if xp is np else xp.asnumpy(array))


def to_backend(array: Array, xp: ModuleType) -> Array:
    """`array` on the back end `xp`; not a copy, if it is there already."""
    return to_host(array) if xp is np else xp.asarray(array)


def in_chunks(function: Callable[[Array], Array], x: Array) -> Array:
    """`function(x)`, computed for a few examples at a time, which needs much less memory."""
    first = function(x[:CHUNK])
    y = array_module(x).empty((len(x), *first.shape[1:]), dtype=first.dtype)
    y[:CHUNK] = first
    for i in range(CHUNK, len(x), CHUNK):
        y[i : i + CHUNK] = function(x[i : i + CHUNK])
    return y


def select_backend(name: str = "auto", fallback: bool = True) -> ModuleType:
    """The array module for "numpy", "cupy" or "auto" (CuPy if a GPU works, otherwise NumPy).

    "cupy" without a working GPU warns and returns NumPy, or raises if `fallback` is false.
    """
    require_choice("backend", name, BACKENDS)
    if name == "numpy":
        return np
    problem = gpu_problem()
    if problem is None:
        return sys.modules["cupy"]
    if name == "cupy":
        require(fallback, problem)
        warnings.warn(f"running on NumPy instead. {problem}", stacklevel=2)
    return np


def gpu_problem() -> str | None:
    """Why CuPy cannot be used here and what to do about it, or None if it works."""
    try:
        cupy = importlib.import_module("cupy")
        # CuPy loads its compiler and cuBLAS on first use, so the probe has to use both.
        ones = cupy.ones((2, 2), dtype=np.float32)
        float(((ones + ones) @ ones).sum())
    except Exception as error:  # a broken CUDA installation can raise nearly anything
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        remedy = "".join(f"{text} " for phrase, text in REMEDIES.items() if phrase in cause)
        return f"CuPy cannot use a GPU ({cause}). {remedy}To install CuPy: {INSTALL_CUPY}"
    return None
