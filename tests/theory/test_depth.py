import math
import runpy
import sys
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from pytest import approx

from minicl import InputError, resnet
from minicl.growth import grow
from minicl.nn import Stage, stages
from minicl.theory import (
    appendix_a,
    depth_certificate,
    general_depth_bound,
    stage_input,
    theorem_3,
)
from tests.helpers import ROOT
from tests.theory.stages import at, grown, growths, line

BOUNDS = [depth_certificate, theorem_3, general_depth_bound, appendix_a]
IDENTITY = Stage([line(1)])


def check_every_bound(shallow, deep, z):
    D, third, general, printed_a = (bound(shallow, deep, z) for bound in BOUNDS)
    assert D.holds and general.holds and general.hypotheses_hold
    assert printed_a.holds or printed_a.failed
    assert third.hypotheses_hold == (deep.depth % shallow.depth == 0)
    rising = [D.value, *[third.value] * third.hypotheses_hold, general.value]
    assert all(a <= b * (1 + 1e-9) + 1e-9 for a, b in pairwise(rising))
    gap = deep.copy().astype(float)(z) - shallow.copy().astype(float)(z)
    assert D.measured == approx(np.mean([np.linalg.norm(row) for row in gap]))


@settings(max_examples=40)
@given(growths())
def test_the_bounds_hold_on_dense_stages_and_the_certificate_is_tightest(growth):
    check_every_bound(*growth)


@settings(max_examples=8)
@given(growths(conv=True))
def test_and_on_convolutional_stages_with_batch_norm(growth):
    check_every_bound(*growth)


@given(growths())
def test_the_certificate_covers_shrinking_too(growth):
    shallow, deep, z = growth
    assert depth_certificate(deep, shallow, z).holds
    assert general_depth_bound(deep, shallow, z).hypotheses_hold == (deep.depth == shallow.depth)


@pytest.mark.parametrize(
    ("shallow", "deep", "x", "change"),
    [
        (IDENTITY, Stage([line(1, 1)] * 2), 0, 1.25),  # the shallow M, which is 0, would give 1
        (IDENTITY, grown(IDENTITY), 1, 0.25),
        (Stage([line(3)], T=4), Stage([line(3)] * 2, T=4), 1, 36),
        (Stage([line(1)] * 4), Stage([line(1, 1)] * 4), 0, 1.25**4 - 1),  # r = 1 leaves C G
    ],
)
def test_theorem_3_and_the_certificate_are_attained(shallow, deep, x, change):
    for bound in (theorem_3(shallow, deep, at(x)), depth_certificate(shallow, deep, at(x))):
        assert (bound.value, bound.measured) == approx((change, change))


@pytest.mark.parametrize("r", [2, 3, 7])
def test_theorem_3_is_attained_at_any_ratio_as_the_block_flattens(r):
    shallow = Stage([line(0.001)])
    assert 1 - 1e-6 < theorem_3(shallow, grown(shallow, r), at(1)).looseness < 1.001


def test_by_hand():
    """h = 2, L = 3, G = 2 (1 + 7). y is 1, 2, 4, 16, 64, at speeds 1, 2, 12, 48; z is 1, 3, 21."""
    shallow = Stage([line(1), line(3)], T=4)
    pair = shallow, grown(shallow), at(1)
    assert theorem_3(*pair).measured == 43
    assert theorem_3(*pair).value == approx(3 * 12 * 2 / 4 * 16)
    assert theorem_3(*pair, as_printed=True).value == approx(3 * 48 * 2 / 4 * math.expm1(12) / 3)
    assert general_depth_bound(*pair).value == approx(3 * 48 * 2 / 2 * 16)
    assert depth_certificate(*pair).value == approx(7 * 1 + 36)
    assert appendix_a(*pair).value == approx(math.expm1(12))


def test_the_certificate_takes_each_blocks_own_constant():
    shallow = Stage([line(3), line(1)], T=4)  # y is 1, 4, 16, 32, 64
    assert depth_certificate(shallow, grown(shallow), at(1)).value == approx(3 * 9 + 16)


def test_a_batch_gives_the_mean_as_in_the_paper():
    for bound in (theorem_3, depth_certificate):
        found = bound(IDENTITY, grown(IDENTITY), at(1, -7))
        assert (found.value, found.measured) == approx((1, 1))


def test_the_general_bound_is_attained_and_its_half_cannot_be_lowered():
    shifted = general_depth_bound(Stage([line(0)] * 2, T=3), Stage([line(0, 2)] * 3, T=3), at(0))
    assert (shifted.value, shifted.measured) == approx((6, 6))
    flat = Stage([line(0.01)])
    assert 1 < general_depth_bound(flat, grown(flat, 200), at(1)).looseness < 1.02


def test_a_resnet_on_any_back_end_is_measured_in_float64_and_left_alone(xp):
    model = resnet((4, 4, 1), depth=10, widths=(2, 3))
    x = np.random.default_rng(0).standard_normal((3, 16)).astype(np.float32)

    def bounds(old, x):
        new = old.copy()
        grow(new)
        pair = stages(old)["stage2"], stages(new)["stage2"], stage_input(old, x, "stage2")
        return [bound(*pair) for bound in BOUNDS]

    moved = model.copy().to(xp)
    found = bounds(moved, xp.asarray(x))
    assert found == bounds(model.copy().astype(np.float64), x)
    assert all(bound.holds for bound in found[:3])
    for name, array in moved.arrays().items():
        assert array.dtype == np.float32 and (array == xp.asarray(model.arrays()[name])).all()


def test_a_bound_too_large_for_a_float_is_no_bound():
    steep = Stage([line(1e150)] * 4)
    for bound in (theorem_3, general_depth_bound, appendix_a):
        assert bound(steep, grown(steep), at(0)).value == math.inf


@pytest.mark.parametrize("bound", BOUNDS)
def test_stages_of_different_times_are_refused(bound):
    with pytest.raises(InputError, match="same time T"):
        bound(IDENTITY, Stage([line(1)] * 2, T=2), at(1))


def test_the_example(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example", "--epochs", "1", "--out", str(tmp_path)])
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path, dpi: path.touch())
    runpy.run_path(str(ROOT / "examples/euler_convergence.py"), run_name="__main__")
    assert "clone, 4 to 8" in capsys.readouterr().out and (tmp_path / "euler.png").exists()
