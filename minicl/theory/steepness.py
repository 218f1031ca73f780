"""Lipschitz constants from above. Growing needs only an estimate, but a theorem needs a bound."""

import math

import numpy as np

from minicl.backend import Array, to_host
from minicl.errors import require
from minicl.growth import lipschitz
from minicl.nn import Conv2d, Layer, Linear
from minicl.theory.norms import spectral_norm
from minicl.theory.trajectory import in_float64


def lipschitz_bound(f: Layer) -> float:
    """An L for which |f(a) - f(b)| ≤ L |a - b| is certain, with batch norm as in prediction."""
    return float(lipschitz(in_float64(f), _upper_norm))


def _upper_norm(layer: Linear | Conv2d) -> float:
    W = layer.params["W"]
    return convolution_norm(W) if isinstance(layer, Conv2d) else spectral_norm(W).upper


def convolution_norm(W: Array) -> float:
    """No image of any size is stretched more than this by the filters W, (O, k, k, C).

    On an endless image, a wave of frequencies (u, v) comes out as the same wave, with its channels
    multiplied by the (O, C) matrix Ŵ(u, v) = Σ W[:, a, b, :] exp(i (a u + b v)). So the norm is
    the largest |Ŵ|. Edges and strides only drop inputs and outputs, which cannot raise it.

    We try m frequencies each way, and so may miss the peak by π / m. But a sum of waves of degree
    d = (k - 1) / 2 falls from its peak no faster than cos(d ·) does (M. Riesz's lemma), and
    dividing by that, once for u and once for v, makes up for the miss. It adds at most 4%.
    """
    W = to_host(W).astype(np.float64)
    require(W.ndim == 4 and W.shape[1] == W.shape[2], f"W must be (O, k, k, C), not {W.shape}")
    require(np.isfinite(W).all(), "the weights contain NaN or infinity")
    k = W.shape[1]
    d, m = (k - 1) / 2, max(8 * (k - 1), 1)
    waves = np.exp(2j * np.pi / m * np.outer(range(m), range(k)))  # (m, k)
    peak = 0.0
    for wave in waves[: m // 2 + 1]:  # W is real, so (-u, -v) gives the same norm as (u, v)
        W_hat = np.einsum("a,vb,oabc->voc", wave, waves, W)  # (m, O, C)
        peak = max(peak, float(np.linalg.svd(W_hat, compute_uv=False).max()))
    return peak / math.cos(d * math.pi / m) ** 2
