"""Noise stability (section 4.3): the same argument, with measured gains in place of norms."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from minicl.backend import Array
from minicl.nn import Model
from minicl.theory.bound import Bound, unmet
from minicl.theory.comparison import Comparison, compare
from minicl.theory.width import PAPER_BETA, constants, require_order


def layer_cushions(c: Comparison) -> list[float]:
    """Definition 4.6: μ_l = max s_l |a_{l-1}| / |z_l|, how far A falls short of its norm."""
    return [_largest_ratio(layer.s.upper * layer.a, layer.z) for layer in c.layers]


def activation_contractions(c: Comparison) -> list[float]:
    """Definition 4.7: c_l = max |z_{l-1}| / |a_{l-1}|, how much φ shrinks its input. c_1 = 1."""
    return [1.0, *(_largest_ratio(below.z, layer.a) for below, layer in pairwise(c.layers))]


def kappas(c: Comparison) -> list[float]:
    """κ_l = k_{l-1} c_l μ_l, the most that layer l can magnify a relative error. k_0 = 1."""
    slopes = [1.0, *(layer.k for layer in c.layers[:-1])]
    return [
        math.prod(f)
        for f in zip(slopes, activation_contractions(c), layer_cushions(c), strict=True)
    ]


def _largest_ratio(top: Array, bottom: Array) -> float:
    """Over the examples. 0 / 0 constrains nothing and is skipped; any other x / 0 is ∞."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = (top / bottom)[(top > 0) | (bottom > 0)]
    return float(ratios.max()) if len(ratios) else 1.0


def stability_bound(c: Comparison) -> Bound:
    """The sharp form: drift ≤ ε_L max|M(x)|, where ε_l = κ_l ((1 + ρ_l) ε_{l-1} + ρ_l)."""
    epsilon = 0.0
    for layer, kappa in zip(c.layers, kappas(c), strict=True):
        epsilon = kappa * ((1 + layer.rho) * epsilon + layer.rho)
    value = epsilon * float(c.layers[-1].z.max())
    return Bound("noise stability", value, c.drift.max(), unmet(c.homogeneous | _finite(c)))


def theorem_4_8(
    models: Sequence[Model],
    x: Array,
    t: int,
    later: int,
    gamma: float | None = None,
    beta: float = PAPER_BETA,
    as_proved: bool = False,
) -> Bound:
    """drift ≤ Γ q W^-β α^((1 - 2β) / 2) η, with q = (t' - t) γ λ̄ and η = Π(κ + κ q μ) Σκ.

    Γ is the largest |M(x)|. The paper's proof reaches a smaller η, without the μ; `as_proved`
    gives that one.
    """
    require_order(models, t, later)
    c, known = compare(models[t], models[later], x, t), constants(models, gamma, beta)
    q, kappa = (later - t) * known.gamma * known.lambda_bar, kappas(c)
    mu = [1.0] * len(kappa) if as_proved else layer_cushions(c)
    eta = math.prod(k + k * q * m for k, m in zip(kappa, mu, strict=True)) * sum(kappa)
    value = float(c.layers[-1].z.max()) * (later - t) * known.lambda_bar * known.decay * eta
    hypotheses = c.homogeneous | known.hypotheses | _finite(c) | {"β ≥ 0": beta >= 0}
    return Bound("Theorem 4.8", value, c.drift.max(), unmet(hypotheses))


def _finite(c: Comparison) -> dict[str, bool]:
    return {"finite μ and c": all(map(math.isfinite, kappas(c)))}
