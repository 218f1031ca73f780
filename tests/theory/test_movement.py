import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minicl import SGD, InputError, mlp, train_continually
from minicl.theory import Snapshots, fit_power_law, relative_movement
from tests.helpers import assert_same_parameters, blobs, on_host

WIDTHS = np.array([32, 64, 128, 256, 512])


def test_the_movement_of_a_real_masked_run(xp):
    model, snapshots = mlp(5, 12, 2, 3, alpha=0.5).to(xp), Snapshots()
    train_continually(model, [blobs(5, 3, 0), blobs(5, 3, 1)], SGD(), 1, hooks=[snapshots])
    assert_same_parameters(snapshots.initial, mlp(5, 12, 2, 3, alpha=0.5))
    assert_same_parameters(snapshots.models[1], model)
    old, new = map(on_host, snapshots.models)
    for top, bottom in [("frobenius", "spectral"), ("spectral", "frobenius")]:
        orders = [{"frobenius": "fro", "spectral": 2}[norm] for norm in (top, bottom)]
        for name, g in relative_movement(*snapshots.models, 1, top, bottom).items():
            A, A_new = (params[f"{name}.W"][model.active_rows(1)[name]] for params in (old, new))
            assert (
                0
                < g
                == pytest.approx(
                    np.linalg.norm(A_new - A, orders[0]) / np.linalg.norm(A, orders[1]), 1e-5
                )
            )


@given(st.floats(0.01, 10), st.floats(-1, 1))
def test_an_exact_law_is_recovered(gamma, beta):
    fit = fit_power_law(WIDTHS, gamma * WIDTHS**-beta)
    assert (fit.gamma, fit.beta, fit.envelope) == pytest.approx((gamma, beta, gamma), abs=1e-9)


def test_the_intervals_cover_the_truth_as_often_as_they_claim():
    rng, covered = np.random.default_rng(0), np.zeros(2)
    for _ in range(600):
        g = 2 * WIDTHS**-0.3 * rng.lognormal(0, 0.1, 5)
        fit = fit_power_law(WIDTHS, g, confidence=0.8)
        covered += [
            low < true < high
            for (low, high), true in [(fit.gamma_interval, 2), (fit.beta_interval, 0.3)]
        ]
        assert (
            max(g / WIDTHS**-fit.beta) == pytest.approx(fit.envelope) and fit.envelope > fit.gamma
        )
    assert covered / 600 == pytest.approx([0.8, 0.8], abs=0.06)


@pytest.mark.parametrize(
    ("widths", "g"), [([1, 2], [1, 1]), ([2, 2, 2], [1, 2, 3]), ([1, 2, 3], [1, 0, 1])]
)
def test_what_cannot_be_fitted(widths, g):
    with pytest.raises(InputError):
        fit_power_law(widths, g)
