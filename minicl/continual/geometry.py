"""The formulas behind the probes: angles between vectors, and the shape of a cloud of features.

All take NumPy arrays. A ratio of 0 to 0, as when every unit is dead, is taken to be 0.
"""

from typing import Any

import numpy as np
from numpy.linalg import norm

from minicl.backend import Array


def cosine(a: Array, b: Array) -> float:
    """Return the cosine of the angle between the vectors `a` and `b`: a · b / (‖a‖ ‖b‖)."""
    return _ratio(a @ b, norm(a) * norm(b))


def random_cosine(a: Array, b: Array) -> float:
    """Return the typical size of `cosine(a, b)` if each entry of `b` got a random sign.

    a · b is then a sum of independent terms ±aᵢbᵢ, so its standard deviation is √(Σ aᵢ² bᵢ²). For
    P entries of equal size, the result is 1/√P.
    """
    return _ratio(norm(a * b), norm(a) * norm(b))


def density(g: Array) -> float:
    """Return ‖g‖₁ / (√P ‖g‖₂) for a vector `g` of P entries. The smaller it is, the sparser g is.

    It is 1 if all entries have the same size, 0.8 for normal ones, and 1/√P if only one is not 0.
    """
    return _ratio(norm(g, 1), np.sqrt(len(g)) * norm(g))


def gram(features: Array) -> Array:
    """Return how similar each two examples are: F Fᵀ, for centred features F. (N, H) -> (N, N)"""
    F = features.reshape(len(features), -1).astype(np.float64)
    F -= F.mean(axis=0)
    return F @ F.T


def cka(K: Array, L: Array) -> float:
    """Return the centred kernel alignment of two `gram` matrices (Kornblith et al., 2019).

    It is their cosine, so it is 1 if both sets of features place the examples in the same way.
    """
    return cosine(K.ravel(), L.ravel())


def effective_rank(K: Array) -> float:
    """Count the directions in which the features vary, from their `gram` matrix `K`.

    It is exp(-Σ pᵢ log pᵢ), where pᵢ is singular value i's share of their sum (Roy and Vetterli,
    2007). So r equal singular values give r, and a small one counts only a little.
    """
    squares = np.linalg.eigvalsh(K)  # of the features' singular values
    sigma = np.sqrt(squares[squares > 1e-12 * squares.max()])  # the rest are rounding errors
    p = sigma / sigma.sum()
    return float(np.exp(-(p * np.log(p)).sum())) if len(p) else 0.0


def _ratio(above: Any, below: Any) -> float:
    return float(above / below) if below else 0.0
