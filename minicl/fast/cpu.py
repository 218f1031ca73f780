"""The fast step's operations on a CPU. `step.Ops` says what each computes."""

import numpy as np
from numpy.typing import DTypeLike

from minicl.backend import Array
from minicl.fast.step import AdamStep, Weights
from minicl.fast.threads import PIECE, Share, alone, each_piece, row_pieces

LARGE = 2**16  # elements, from which a weight matrix no longer sits in a core's own cache


class CpuOps:
    """The operations in NumPy. On small arrays, it is the number of calls that takes the time."""

    def __init__(self, dtype: DTypeLike, share: Share = alone) -> None:
        self.xp, self._share = np, share
        self._constants: dict[tuple[float, tuple[int, ...]], Array] = {}
        self._dtype = dtype

    def _constant(self, value: float, shape: tuple[int, ...]) -> Array:
        if (value, shape) not in self._constants:
            self._constants[value, shape] = np.full(shape, value, self._dtype)
        return self._constants[value, shape]

    def block_size(self, width: int) -> int:
        """Larger blocks make the two large products more efficient, but cost more corrections."""
        return 1 if width < 64 else 64 if width < 192 else 128 if width < 1024 else 256

    def gemm(self, a: Array, b: Array, out: Array, scale: float = 1, keep: float = 0) -> None:
        if scale != 1:
            a, b = (scale * a, b) if a.size < b.size else (a, scale * b)
        if keep:
            out += np.dot(a, b)
        elif self._share is not alone and b.size >= 2 * PIECE:
            columns = row_pieces(b.T, PIECE)
            each_piece(self._share, lambda i: np.copyto(out[:, i], (b.T[i] @ a.T).T), columns)
        elif len(out) <= 64 and b.size >= LARGE and b.flags.f_contiguous and min(b.shape) > 64:
            out[...] = np.dot(b.T, a.T).T  # a batch times a large Wᵀ is a third faster this way
        else:
            np.dot(a, b, out)

    def column_sums(self, x: Array, out: Array, scale: float = 1, keep: float = 0) -> None:
        # A sum over examples is a product with ones, which BLAS does faster than `sum`.
        self.gemm(self._constant(scale, (1, len(x))), x, out[None], 1, keep)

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
        if layer.b is not None:
            self.column_sums(dy, layer.b, -lr, 1)

    def adam(
        self, dy: Array, x: Array, layer: Weights, m: Weights, v: Weights, step: AdamStep
    ) -> None:
        def update(rows: slice) -> None:
            _update(layer.W[rows], dy.T[rows] @ x, m.W[rows], v.W[rows], step)

        each_piece(self._share, update, row_pieces(layer.W, PIECE))
        if layer.b is not None and m.b is not None and v.b is not None:
            _update(layer.b, dy.sum(axis=0), m.b, v.b, step)


def _update(p: Array, g: Array, m: Array, v: Array, step: AdamStep) -> None:
    """`AdamStep`'s formula, with g's memory as the only scratch space."""
    m *= step.beta1
    m += g
    v *= step.beta2
    v += np.square(g, out=g)
    np.sqrt(v, out=g)
    g += step.eps
    np.divide(m, g, out=g)
    g *= step.rate
    p -= g


class InPlaceOps(CpuOps):
    """The same with SciPy's BLAS, which can add a product into an array. NumPy's needs a copy.

    This is for long epochs only. SciPy takes time to import, and its BLAS has threads of its own.
    Each library's threads keep the cores busy for about 0.1 s after their last product, and slow
    the other's down. For that reason, no `@` may come between these operations.
    """

    def __init__(self, dtype: DTypeLike) -> None:
        from scipy.linalg.blas import get_blas_funcs

        super().__init__(dtype)
        self._gemm = get_blas_funcs("gemm", dtype=dtype)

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
