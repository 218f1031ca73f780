import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import svdvals

from minicl import InputError
from minicl.theory import norms, power_iteration, spectral_norm

sides = st.integers(1, 30)


@given(sides, sides, st.sampled_from([np.float32, np.float64]))
def test_exact_when_one_side_is_short(xp, monkeypatch, rows, columns, dtype):
    monkeypatch.setattr(norms, "ROWS", 7)
    A = np.random.default_rng(rows).standard_normal((rows, columns)).astype(dtype)
    true = svdvals(A.astype(np.float64))[0]
    assert spectral_norm(xp.asarray(A)) == pytest.approx((true, true), rel=1e-12)


@given(sides, sides)
def test_otherwise_the_truth_lies_between_estimate_and_bound(xp, monkeypatch, rows, columns):
    monkeypatch.setattr(norms, "BLOCK", 4)
    A = np.random.default_rng(rows).standard_normal((rows, columns))
    (lower, upper), true = spectral_norm(xp.asarray(A)), svdvals(A)[0]
    assert 0.95 * true <= lower <= true + 1e-12
    assert true - 1e-12 <= upper <= np.linalg.norm(A) + 1e-12


def test_the_block_bound_is_attained_at_rank_one(monkeypatch):
    monkeypatch.setattr(norms, "BLOCK", 2)
    assert spectral_norm(np.ones((9, 9))) == pytest.approx((9, 9))
    assert spectral_norm(np.zeros((9, 9))) == (0, 0)


def test_power_iteration_is_no_upper_bound():
    assert power_iteration(np.diag([1, 0.99, 0.98]), steps=3) < 0.999


def test_diverged_weights_are_refused():
    with pytest.raises(InputError, match="NaN"):
        spectral_norm(np.full((2, 2), np.nan))
