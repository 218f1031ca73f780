"""The fast step's operations on a GPU. `step.Ops` says what each computes.

At batch 32 a GPU finishes most work faster than Python can ask for it. So each operation is one
launch where it can be, and cuBLAS is called directly, which is quicker to ask than `@`.
"""

from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from minicl.backend import Array
from minicl.fast.step import AdamStep, Weights

THREADS = 128  # per block
FEW_ROWS = 48  # a column of W and of dW this long fits in a thread's registers
NULL = np.uintp(0)
int32 = cache(np.int32)  # kernels take typed numbers, and making them anew each step shows


def kernel_source(dtype: DTypeLike, rows: int) -> str:
    real = "float" if np.dtype(dtype) == np.float32 else "double"
    text = Path(__file__).with_name("kernels.cu").read_text(encoding="utf-8")
    return f"typedef {real} real;\n#define ROWS {rows}\n#define FEW_ROWS {FEW_ROWS}\n{text}"


class GpuOps:
    def __init__(self, cupy: ModuleType, dtype: DTypeLike) -> None:
        self.xp = cupy
        self._real: Any = np.dtype(dtype).type  # a kernel takes a Python float for a double
        self._gemm = cupy.cuda.cublas.sgemm if self._real is np.float32 else cupy.cuda.cublas.dgemm
        self._handle = cupy.cuda.device.get_cublas_handle()
        self._factors = np.zeros(2, dtype)  # cuBLAS reads scale and keep through pointers
        self._factors_at = (self._factors.ctypes.data, self._factors[1:].ctypes.data)
        self._kernels: dict[tuple[str, int], Any] = {}
        self._ones = cupy.ones((1, 0), dtype)

    def _launch(self, name: str, threads: int, *args: Any, rows: int = 1) -> None:
        if (name, rows) not in self._kernels:  # CuPy keeps compiled code in memory and on disk
            self._kernels[name, rows] = self.xp.RawKernel(kernel_source(self._real, rows), name)
        self._kernels[name, rows](((threads + THREADS - 1) // THREADS,), (THREADS,), args)

    def block_size(self, width: int) -> int:
        """While launches are what costs, take long blocks; later the corrections' work shows."""
        return 512 if width <= 16384 else 256

    def gemm(self, a: Any, b: Any, out: Any, scale: float = 1, keep: float = 0) -> None:
        # cuBLAS is column-major, and a row-major matrix read that way is its transpose. So ask
        # for outᵀ = bᵀ aᵀ.
        (m, k), n = a.shape, b.shape[1]
        (flip_a, step_a), (flip_b, step_b) = _layout(a), _layout(b)
        self._factors[0], self._factors[1] = scale, keep
        scale_at, keep_at = self._factors_at
        self._gemm(
            self._handle, flip_b, flip_a, n, m, k,
            scale_at, b.data.ptr, step_b, a.data.ptr, step_a, keep_at, out.data.ptr, n,
        )  # fmt: skip

    def column_sums(self, x: Array, out: Array, scale: float = 1, keep: float = 0) -> None:
        if self._ones.size < len(x):  # a sum over examples is a product with ones
            self._ones = self.xp.ones((1, len(x)), x.dtype)
        self.gemm(self._ones[:, : len(x)], x, out, scale, keep)

    def bias_relu(self, z: Array, b: Array | None, h: Array) -> None:
        n, width = z.shape
        self._launch("bias_relu", z.size, z, _or_null(b), h, int32(n), int32(width))

    def loss_gradient(self, z: Array, b: Array | None, onehot: Array, dz: Array) -> None:
        n, classes = z.shape
        self._launch("loss_gradient", n, z, _or_null(b), onehot, dz, int32(n), rows=classes)

    def backward(self, dy: Array, h: Array, layer: Weights, dz: Array, lr: float) -> None:
        rows, width = layer.W.shape
        if rows <= FEW_ROWS:
            arrays = (dy, h, layer.W, _or_null(layer.b), dz)
            numbers = (int32(len(h)), int32(width), self._real(lr))
            self._launch("short_backward", max(rows, width), *arrays, *numbers, rows=rows)
            return
        self.gemm(dy, layer.W, dz)
        self._launch("relu_backward", dz.size, dz, h, np.int64(dz.size))
        if lr:
            self.sgd(dy, h, layer, lr)

    def sgd(self, dy: Array, x: Array, layer: Weights, lr: float) -> None:
        self.gemm(dy.T, x, layer.W, -lr, 1)
        if layer.b is not None:
            self.column_sums(dy, layer.b, -lr, 1)

    def adam(
        self, dy: Array, x: Array, layer: Weights, m: Weights, v: Weights, step: AdamStep
    ) -> None:
        dW = self.xp.empty(layer.W.shape, dy.dtype)  # from CuPy's pool, so it costs no launch
        self.gemm(dy.T, x, dW)
        arrays = (*map(_or_null, (*layer, *m, *v)), dW, dy)
        sizes = (int32(len(dy)), int32(len(dW)), np.int64(dW.size))
        self._launch("adam", dW.size, *arrays, *sizes, *map(self._real, step))


def _layout(matrix: Array) -> tuple[int, int]:
    """1 if `matrix` is a transposed view, else 0; and how far apart its rows lie in memory."""
    (rows, columns), (row_step, column_step), size = matrix.shape, matrix.strides, matrix.itemsize
    if column_step == size or columns == 1:
        return 0, max(row_step // size, columns)
    return 1, max(column_step // size, rows)


def _or_null(array: Array | None) -> Any:
    return NULL if array is None else array
