"""Lemma 4.2, for the sampler that training uses."""

import math
from itertools import permutations, product
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from minicl import mlp
from minicl.nn import RowMasks
from minicl.theory import lemma_4_2, training_overlap


def every_draw(masks, width):
    """Feed the sampler every outcome of its random numbers. Returns masks and probabilities."""
    alpha = masks.alpha
    if masks.exact:  # only the order of the numbers matters
        outcomes = [
            (np.array(p) / width, 1 / math.factorial(width)) for p in permutations(range(width))
        ]
    else:  # only which of them are below α matters
        outcomes = [
            (np.where(low, alpha - 1e-9, alpha + 1e-9), np.where(low, alpha, 1 - alpha).prod())
            for low in product([True, False], repeat=width)
        ]
    drawn, chances = [], []
    for numbers, chance in outcomes:
        supply = [numbers]
        try:
            rows = masks.draw(width, SimpleNamespace(random=lambda _, supply=supply: supply.pop()))
        except IndexError:  # it asked for new numbers, and so starts again
            continue
        drawn.append(np.isin(range(width), rows))
        chances.append(chance)
    return np.array(drawn, int), np.array(chances) / sum(chances)


@given(st.integers(1, 5), st.floats(0.1, 0.99), st.booleans())
def test_by_enumeration(width, alpha, exact):
    masks = RowMasks(max(alpha, 0.51 / width), exact)
    drawn, p = every_draw(masks, width)
    overlap = drawn @ drawn.T
    mean = p @ overlap @ p
    assert training_overlap(width, masks) == pytest.approx(
        (mean, p @ (overlap - mean) ** 2 @ p), abs=1e-9
    )


@given(st.integers(10, 10**5), st.floats(0.1, 1))
def test_the_lemma_against_scipys_distributions(width, alpha):
    m = int(alpha * width + 0.5)
    assert lemma_4_2(width, alpha) == pytest.approx(stats.binom(width, alpha**2).stats())
    assert lemma_4_2(width, alpha, exact=True) == pytest.approx(
        stats.hypergeom(width, m, m).stats()
    )


@pytest.mark.parametrize("exact", [False, True])
def test_a_wide_models_masks_statistically(exact):
    """Two z-tests at 4.9 SD: a right sampler fails each for about one seed in a million."""
    model, n = mlp(1, 2048, alpha=0.3, exact_masks=exact), 2000
    rows = [model.active_rows(task)["hidden1"] for task in range(2 * n)]
    overlaps = [len(np.intersect1d(a, b)) for a, b in zip(rows[::2], rows[1::2], strict=True)]
    mean, variance = lemma_4_2(2048, 0.3, exact)
    assert abs(np.mean(overlaps) - mean) < 4.9 * math.sqrt(variance / n)
    assert abs(np.var(overlaps, ddof=1) / variance - 1) < 4.9 * math.sqrt(2 / n)


@given(st.integers(2, 5), st.floats(0.3, 0.9), st.booleans())
def test_an_independent_mask_catches_its_share_of_an_update(width, alpha, exact):
    """What Lemma 4.4 can rely on: E|V[S]|_F² = P(a row is active) |V|_F², if V ignores S."""
    squares = np.random.default_rng(width).random(width)  # of the lengths of V's rows
    drawn, p = every_draw(RowMasks(alpha, exact), width)
    share = int(alpha * width + 0.5) / width if exact else alpha / (1 - (1 - alpha) ** width)
    assert p @ drawn @ squares == pytest.approx(share * squares.sum())


def test_putting_alpha_w_for_the_mask_size_errs_on_the_wrong_side():
    """Lemma 4.4's proof replaces E|S|^-β by (αW)^-β, but that function is convex."""
    drawn, p = every_draw(RowMasks(0.9), 8)
    assert p @ drawn.sum(axis=1) ** -0.311 > 1.002 * (0.9 * 8) ** -0.311


def test_the_lemma_covers_masks_too_sparse_to_train_with():
    assert lemma_4_2(4, 0.1).mean == pytest.approx(0.04)
