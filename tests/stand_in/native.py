"""The stand-in's RawKernel and cuBLAS. Like the real ones, they see only addresses and C types.

A kernel's own CUDA source is compiled with g++ and run as a loop over its threads. That checks its
arithmetic, indexing and arguments. It cannot show races or speed.
"""

import ctypes
import re
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from tests.stand_in.array import COUNTS, ndarray

PRELUDE = """
#include <cmath>
using std::exp; using std::sqrt;
#define __global__
#define __device__
static struct { unsigned x; } blockIdx, blockDim, threadIdx;
"""
SCRATCH = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)


@cache
def build(source):
    """A library with `launch_NAME(blocks, threads, arguments)` for each kernel, and their types."""
    if not shutil.which("g++"):
        pytest.skip("running CUDA source on the CPU needs g++")
    text, types = PRELUDE + source, {}
    for name, parameters in re.findall(r"__global__ void (\w+)\((.*?)\)", source, re.DOTALL):
        types[name] = [
            p.replace("__restrict__", "").rsplit(None, 1)[0].strip() for p in parameters.split(",")
        ]
        arguments = ", ".join(f"*({kind}*)args[{i}]" for i, kind in enumerate(types[name]))
        text += f"""
        extern "C" void launch_{name}(unsigned blocks, unsigned threads, void** args) {{
            blockDim.x = threads;
            for (blockIdx.x = blocks; blockIdx.x--;)  // backwards, as no order may be relied on
                for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++) {name}({arguments});
        }}"""
    library = Path(tempfile.mkdtemp(dir=SCRATCH.name)) / "kernels.so"
    command = ["g++", "-x", "c++", "-shared", "-fPIC", "-o", library, "-"]
    subprocess.run(command, input=text.encode(), check=True)
    return ctypes.CDLL(str(library)), types


class RawKernel:
    def __init__(self, source, name):
        library, types = build(source)
        self.launch, self.types = getattr(library, f"launch_{name}"), types[name]
        real = np.float32 if "typedef float real" in source else np.float64
        self.dtypes = {"real": real, "int": np.int32, "index_t": np.int64}

    def __call__(self, grid, block, args):
        COUNTS["launches"] += 1
        assert grid[0] > 0 and 0 < block[0] <= 1024
        values = [np.array(self._checked(*pair)) for pair in zip(args, self.types, strict=True)]
        self.launch(*grid, *block, (ctypes.c_void_p * len(args))(*(v.ctypes.data for v in values)))

    def _checked(self, arg, kind):
        """CuPy checks none of this, and a mistake would silently read garbage."""
        dtype = self.dtypes[kind.removeprefix("const ").rstrip("*")]
        if not kind.endswith("*"):
            assert type(arg) is dtype, f"{arg!r} passed as {kind}"
        elif isinstance(arg, ndarray):
            assert arg.dtype == dtype and arg.flags.c_contiguous
            return np.uintp(arg.data.ptr)
        else:
            assert type(arg) is np.uintp and arg == 0, f"{arg!r} passed as {kind}"
        return arg


def _gemm(ctype):
    def matrix(address, rows, columns, step):
        assert step >= rows, "cuBLAS refuses a leading dimension below the number of rows"
        memory = (ctype * (step * (columns - 1) + rows)).from_address(address)
        size = ctypes.sizeof(ctype)
        return np.ndarray((rows, columns), ctype, memory, strides=(size, size * step))

    def gemm(handle, flip_a, flip_b, m, n, k, alpha, a, step_a, b, step_b, beta, c, step_c):
        COUNTS["launches"] += 1
        A = matrix(a, k, m, step_a).T if flip_a else matrix(a, m, k, step_a)
        B = matrix(b, n, k, step_b).T if flip_b else matrix(b, k, n, step_b)
        C = matrix(c, m, n, step_c)
        assert not np.shares_memory(C, A) and not np.shares_memory(C, B)
        alpha, beta = (ctype.from_address(address).value for address in (alpha, beta))
        C[...] = alpha * (A @ B) + (beta * C if beta else 0)

    return gemm


cublas = SimpleNamespace(sgemm=_gemm(ctypes.c_float), dgemm=_gemm(ctypes.c_double))
