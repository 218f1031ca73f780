"""Spectral norms that stay practical for very wide layers, on either back end."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from minicl.backend import Array, array_module, to_host
from minicl.errors import require
from minicl.seeding import random_stream

BLOCK = 2048  # the longest short side for which the norm is computed exactly
ROWS = 4096


class Norm(NamedTuple):
    """The true norm lies between these two, which are equal when it is known exactly.

    A bound must multiply by `upper` and divide by `lower`.
    """

    lower: float
    upper: float


def spectral_norm(A: Array) -> Norm:
    """|A|, the most that A can stretch a vector: the root of AᵀA's largest eigenvalue.

    AᵀA is only as large as A's short side, so a 65,536 by 784 layer is easy. If both sides are
    long, A is cut into blocks of columns. A Aᵀ = Σ Aⱼ Aⱼᵀ then gives |A|² ≤ Σ |Aⱼ|².
    """
    require(A.ndim == 2, f"a spectral norm needs a matrix, not shape {A.shape}")
    if A.shape[0] < A.shape[1]:
        A = A.T
    squares = [_top_eigenvalue(A[:, j : j + BLOCK]) for j in range(0, A.shape[1], BLOCK)]
    upper = math.sqrt(sum(squares))
    if len(squares) < 2:
        return Norm(upper, upper)
    return Norm(min(max(math.sqrt(max(squares)), power_iteration(A)), upper), upper)


def _top_eigenvalue(A: Array) -> float:
    """Of AᵀA, in float64."""
    gram = array_module(A).zeros((A.shape[1], A.shape[1]))
    for piece in _pieces(A):
        gram += piece.T @ piece
    gram = to_host(gram)
    require(np.isfinite(gram).all(), "the weights contain NaN or infinity")
    return max(float(np.linalg.eigvalsh(gram)[-1]), 0.0)


def power_iteration(A: Array, steps: int = 50) -> float:
    """An estimate of |A| from below, and so never an upper bound: |A v| for one good unit v."""
    start: Array = random_stream(0, "power iteration").standard_normal(A.shape[1:])
    v = array_module(A).asarray(start, dtype=A.dtype)
    for _ in range(steps):
        v = A.T @ (A @ v)
        v /= frobenius_norm(v) or 1.0
    return frobenius_norm(A @ v)


def frobenius_norm(A: Array) -> float:
    """The root of the sum of all squares; for a vector, its length."""
    return math.sqrt(sum(float((piece * piece).sum()) for piece in _pieces(A)))


def _pieces(A: Array) -> Iterator[Array]:
    """A's rows in float64, a few at a time, since there may be no room for them all."""
    return (A[i : i + ROWS].astype(np.float64) for i in range(0, len(A), ROWS))


def ratio(top: float, bottom: float) -> float:
    """top / bottom, where no change of nothing is 0, and any other change of nothing is ∞."""
    return top / bottom if bottom else math.inf if top else 0.0
