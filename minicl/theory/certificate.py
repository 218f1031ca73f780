"""Certificates of how much was forgotten. They need no hypotheses: biases, masks, any Lipschitz
activation and changes of any size are all allowed."""

import math

import numpy as np

from minicl.backend import Array, to_host
from minicl.errors import require, require_choice
from minicl.theory.bound import Bound
from minicl.theory.comparison import Comparison


def certified_errors(c: Comparison, tight: bool = False) -> list[Array]:
    """For each example, e_0 ... e_L, where e_l bounds how far layer l's activations have moved.

        (C)   e_l = k (s' e_{l-1} + |U a + u|)

    This follows from z' - z = A'(a' - a) + U a + u: new norms, but old activations.

    `tight` applies φ to the second term before taking its length, as that term is known:
    e_l = k s' e_{l-1} + |φ(z + U a + u) - φ(z)|. A unit that stays off then adds nothing.
    """
    errors = [np.zeros(len(c.old_logits))]
    for layer in c.layers:
        own = layer.passed if tight else layer.k * layer.push
        errors.append(layer.k * layer.s_new.upper * errors[-1] + own)
    return errors


def certificate(c: Comparison, tight: bool = False) -> Bound:
    """The largest e_L of `certified_errors`, beside the largest drift."""
    return Bound(
        "(C), tight" if tight else "(C)", certified_errors(c, tight)[-1].max(), c.drift.max()
    )


def weights_only_certificate(c: Comparison) -> Bound:
    """(C) for every x with |x| ≤ χ, seen or not: |U a + u| becomes |U| r + |u|, where r ≥ |a|."""
    r, error = c.chi, 0.0
    for layer in c.layers:
        error = layer.k * (layer.s_new.upper * error + layer.U.upper * r + layer.u)
        r = layer.k * (layer.s.upper * r + layer.b) + layer.phi_0
    return Bound("(C), weights only", error, c.drift.max())


def certified_correct(
    c: Comparison, labels: Array, rule: str = "pairwise", tight: bool = True
) -> Array:
    """Which examples the new network provably gets right, (N,).

    "margin": the old logit of the right class leads every other by more than √2 e_L.
    "pairwise": on the old activations, the new head prefers the right class y to each other
    class j by more than |w_y - w_j| e_{L-1}, the most that the activations' move can undo.
    """
    require_choice("rule", rule, ("pairwise", "margin"))
    labels, (n, classes) = to_host(labels), c.old_logits.shape
    valid = (
        labels.shape == (n,) and labels.dtype.kind in "iu" and np.isin(labels, range(classes)).all()
    )
    require(valid, f"there must be {n} labels, each an integer from 0 to {classes - 1}")
    *_, before_head, after_head = certified_errors(c, tight)
    if rule == "margin":
        logits, needed = c.old_logits, math.sqrt(2) * after_head[:, None]
    else:
        logits, needed = c.mixed_logits, c.head_gaps[labels] * before_head[:, None]
    lead = logits[np.arange(n), labels][:, None] - logits  # (N, K)
    safe: Array = np.all((lead > needed) | (labels[:, None] == np.arange(classes)), axis=1)
    return safe


def certified_accuracy(
    c: Comparison, labels: Array, rule: str = "pairwise", tight: bool = True
) -> float:
    """A lower bound on the new network's accuracy on these examples."""
    return float(certified_correct(c, labels, rule, tight).mean())
