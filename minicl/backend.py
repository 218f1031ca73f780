"""NumPy or CuPy. A back end is just the array module, by convention called `xp`.

There is no global device: code asks an array which module it belongs to, and carries on with that.
"""

import importlib
import platform
import re
import sys
import warnings
from collections.abc import Callable
from importlib import metadata
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from minicl.errors import require, require_choice

Array: TypeAlias = NDArray[Any]  # or a cupy.ndarray, which has the same interface

CHUNK = 512  # examples at a time: at width 65,536 a whole test set's activations are 2.6 GB
BACKENDS = ("auto", "numpy", "cupy")
OLDEST_CUPY = 14
GET_A_GPU = "On Colab, choose Runtime > Change runtime type > GPU. On a cluster, ask for a GPU."


class OldCupyError(RuntimeError):
    """The GPU works, but this version of CuPy is too old for minicl."""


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
    "auto" warns only if a GPU works but CuPy is too old.
    """
    require_choice("backend", name, BACKENDS)
    if name == "numpy":
        return np
    error = _try_gpu()
    if error is None:
        return sys.modules["cupy"]
    if name == "cupy" or isinstance(error, OldCupyError):  # even "auto" tells of an unused GPU
        problem = _explain(error)
        require(fallback or name == "auto", problem)
        warnings.warn(f"running on NumPy instead. {problem}", stacklevel=2)
    return np


def gpu_problem() -> str | None:
    """Why CuPy cannot be used here and what to do about it, or None if it works."""
    error = _try_gpu()
    return None if error is None else _explain(error)


def _try_gpu() -> Exception | None:
    """Do a small computation with CuPy. Return what went wrong, or None."""
    try:
        cupy = importlib.import_module("cupy")
        # CuPy loads its compiler and cuBLAS on first use, so the probe has to use both.
        ones = cupy.ones((2, 2), dtype=np.float32)
        float(((ones + ones) @ ones).sum())
    except Exception as error:  # a broken CUDA installation can raise nearly anything
        return error
    major = cupy.__version__.partition(".")[0]
    if major.isdecimal() and int(major) < OLDEST_CUPY:
        return OldCupyError(f"CuPy {cupy.__version__} is too old: minicl needs {OLDEST_CUPY}.")
    return None


def _explain(error: Exception) -> str:
    """Say why there is no GPU, and give the remedy that fits this computer."""
    if platform.system() == "Darwin":
        return "macOS has no CUDA, so minicl uses the CPU. For a GPU, use Colab or a cluster."
    packages = _cupy_packages()
    if isinstance(error, OldCupyError):
        return f"{error} To upgrade, {_how_to_install(packages)}"
    if isinstance(error, ModuleNotFoundError) and error.name == "cupy" and not packages:
        return f"CuPy is not installed. If you have an NVIDIA GPU, {_how_to_install(packages)}"
    cause = " ".join(f"{type(error).__name__}: {error}".split())
    return f"CuPy cannot use a GPU ({cause}). {_remedy(cause, packages)}"


def _remedy(cause: str, packages: list[str]) -> str:
    """Choose the advice for a CuPy that is installed, by a phrase of its error message."""
    if len(packages) > 1:  # they overwrite each other's files, which can cause any error below
        return f"Several CuPy packages are installed. To keep one, {_how_to_install(packages)}"
    if "InsufficientDriver" in cause and _driver_cuda() == 12:
        instead = _how_to_install(packages, "cupy-cuda12x")
        return f"The NVIDIA driver is too old for CUDA 13. Update it, or {instead}"
    if "InsufficientDriver" in cause or "libcuda.so" in cause:
        return (
            f"The NVIDIA driver is missing or too old. {GET_A_GPU} "
            "If your own computer has an NVIDIA GPU, install or update the NVIDIA driver."
        )
    if "NoDevice" in cause:
        return f"No GPU is visible. Check nvidia-smi and CUDA_VISIBLE_DEVICES. {GET_A_GPU}"
    if re.search("DevicesUnavailable|MemoryAllocation|OutOfMemory", cause):
        return "The GPU is busy or full. nvidia-smi shows which programs use it."
    if "gpu-architecture" in cause:
        instead = _how_to_install(packages, "cupy-cuda12x")
        return f"This GPU is too old for CUDA 13. To use CUDA 12, {instead}"
    if "NO_BINARY_FOR_GPU" in cause:
        instead = _how_to_install(packages, "cupy-cuda13x")
        return f"This GPU needs a newer CUDA. To use CUDA 13, {instead}"
    return f"CuPy or a CUDA library may be incomplete. To mend that, {_how_to_install(packages)}"


def _how_to_install(old: list[str], new: str | None = None) -> str:
    """Give the commands that remove the `old` packages and install the `new` one.

    By default that is the one which suits the driver.
    """
    cuda = _driver_cuda()
    package = new or ("cupy-cuda12x" if cuda == 12 else "cupy-cuda13x")
    remove = f"pip uninstall -y {' '.join(old)}, and then " if old else ""
    install = f'pip install "{package}[ctk]>={OLDEST_CUPY},<{OLDEST_CUPY + 1}"'
    other = "" if new or cuda else " (or cupy-cuda12x, for NVIDIA drivers before 580)"
    return f"run {remove}{install}{other}"


def _driver_cuda() -> int:
    """Return the newest CUDA that the NVIDIA driver supports, such as 12, or 0 if unknown."""
    try:
        return int(sys.modules["cupy"].cuda.runtime.driverGetVersion()) // 1000
    except Exception:  # CuPy is absent or broken
        return 0


def _cupy_packages() -> list[str]:
    """Return the names of the installed packages that provide `import cupy`."""
    names = {str(package.name).replace("_", "-") for package in metadata.distributions()}
    return sorted(name for name in names if re.fullmatch("(amd-)?cupy(-cuda.*|-rocm.*)?", name))
