"""The fast step's operations on a CPU. `step.Ops` says what each computes.

Products go through SciPy's BLAS, because NumPy's `@` cannot add into an existing array. No `@` may
appear here: NumPy has a BLAS of its own, and two pools of spinning threads starve each other.
"""

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg.blas import get_blas_funcs

from minicl.backend import Array
from minicl.fast.step import Weights

LARGE = 2**16  # elements, from which a weight matrix no longer sits in a core's own cache


class CpuOps:
    def __init__(self, dtype: DTypeLike) -> None:
        self.xp = np
        self._gemm, self._gemv = get_blas_funcs(("gemm", "gemv"), dtype=dtype)
        self._constants: dict[tuple[float, tuple[int, ...]], Array] = {}
        self._dtype = dtype

    def _constant(self, value: float, shape: tuple[int, ...]) -> Array:
        if (value, shape) not in self._constants:
            self._constants[value, shape] = np.full(shape, value, self._dtype)
        return self._constants[value, shape]

    def block_size(self, width: int) -> int:
        """Larger blocks make the two large products more efficient, but cost more corrections."""
        return 1 if width < 128 else 64 if width < 256 else 128 if width < 2048 else 256

    def gemm(self, a: Array, b: Array, out: Array, scale: float = 1, keep: float = 0) -> None:
        # BLAS is column-major, and a row-major matrix read that way is its transpose. An operand
        # that is a transposed view therefore goes as it lies, and a flag says which is which.
        flip_a, flip_b = a.flags.f_contiguous, b.flags.f_contiguous
        a, b = a if flip_a else a.T, b if flip_b else b.T
        if len(out) <= 64 and keep == 0 and b.size >= LARGE and min(b.shape) > 64:
            # A batch times a large matrix is a quarter faster with the result column-major.
            out[...] = self._gemm(scale, a, b, trans_a=not flip_a, trans_b=not flip_b)
        else:
            self._gemm(scale, b, a, keep, out.T, flip_b, flip_a, True)  # outᵀ = bᵀ aᵀ, in place

    def bias_relu(self, z: Array, b: Array | None, h: Array) -> None:
        if b is not None:
            z += b
        np.maximum(z, self._constant(0, z.shape), out=h)  # three times as fast as with a scalar 0

    def loss_gradient(self, z: Array, b: Array | None, onehot: Array, dz: Array) -> None:
        if b is not None:
            z += b
        z -= np.maximum.reduce(z, axis=1, keepdims=True)
        np.exp(z, out=dz)
        dz /= np.add.reduce(dz, axis=1, keepdims=True)
        dz -= onehot
        dz /= len(dz)

    def backward(self, dy: Array, h: Array, layer: Weights, dz: Array, lr: float) -> None:
        self.gemm(dy, layer.W, dz)
        dz *= h > 0
        if lr:
            self.sgd(dy, h, layer, lr)

    def sgd(self, dy: Array, x: Array, layer: Weights, lr: float) -> None:
        self.gemm(dy.T, x, layer.W, -lr, 1)
        if layer.b is not None:  # a sum over examples is a product with ones
            self._gemv(-lr, dy.T, self._constant(1, dy.shape[:1]), 1, layer.b, overwrite_y=True)
