import csv

import numpy as np
import pytest
from hypothesis import given, settings

from minicl import Model
from minicl.nn import Linear, ReLU, Sigmoid
from minicl.theory import (
    certificate,
    certified_accuracy,
    certified_correct,
    certified_errors,
    compare,
    norms,
    weights_only_certificate,
)
from tests.helpers import ROOT, python
from tests.theory.networks import ONE, chain, runs


@settings(max_examples=150)
@given(runs(general=True))
def test_the_certificates_hold_for_every_example_and_are_ordered(run):
    (old, new), x = run
    c = compare(old, new, x)
    tight, plain = certified_errors(c, tight=True)[-1], certified_errors(c)[-1]
    for smaller, larger in [
        (c.drift, tight),
        (tight, plain),
        (plain, weights_only_certificate(c).value),
    ]:
        assert np.all(smaller <= larger * (1 + 1e-9) + 1e-12)


@given(runs(general=True))
def test_it_holds_when_norms_are_too_large_to_compute_exactly(monkeypatch, run):
    monkeypatch.setattr(norms, "BLOCK", 2)
    monkeypatch.setattr(norms, "power_iteration", lambda A: 0.0)  # the worst possible estimate
    (old, new), x = run
    assert certificate(compare(old, new, x), tight=True).holds


def test_a_chain_attains_all_three():
    c = compare(chain([1, 2], [1, 1]), chain([2, 3], [2, 3]), ONE)
    for bound in (certificate(c), certificate(c, tight=True), weights_only_certificate(c)):
        assert (bound.value, bound.measured) == pytest.approx((10, 10))
        assert bound.hypotheses_hold


def test_phi_of_zero_counts_in_the_weights_only_form():
    c = compare(chain([1, 1], activation=Sigmoid), chain([1, 2], activation=Sigmoid), 0 * ONE)
    assert weights_only_certificate(c).value == c.drift[0] == 0.5


def test_the_tight_form_ignores_a_unit_that_stays_off():
    c = compare(chain([-1, 1]), chain([-5, 1]), ONE)
    assert (certificate(c).value, certificate(c, tight=True).value) == (4, 0)


@settings(max_examples=100)
@given(runs(general=True))
def test_a_certified_example_is_correct(run):
    (old, new), x = run
    labels, c = old(x, 0).argmax(axis=1), compare(old, new, x)
    for rule in ("margin", "pairwise"):
        assert np.all((new(x, 0).argmax(axis=1) == labels)[certified_correct(c, labels, rule)])


@pytest.mark.parametrize("rule", ["margin", "pairwise"])
@pytest.mark.parametrize(("move", "expected"), [(0.99, 1), (1.01, 0)])
def test_both_rules_are_sharp(rule, move, expected):
    """The logits are ±(2 - move - 1), so the example is lost exactly when move reaches 1."""
    head = Linear(np.array([[1.0], [-1.0]]), np.array([-1.0, 1.0]))
    old, new = (Model([Linear(w * ONE), ReLU(), head]) for w in (2, 2 - move))
    assert certified_accuracy(compare(old, new, ONE), np.array([0]), rule) == expected


def test_the_example(tmp_path):
    options = ["--widths", 8, "--depths", 2, "--train-size", 100, "--epochs", 1, "--out", tmp_path]
    done = python(ROOT / "examples/forgetting_bounds.py", *options)
    assert done.returncode == 0, done.stderr
    with open(tmp_path / "bounds.csv", encoding="utf-8") as file:
        (row,) = csv.DictReader(file)
    assert 0 < float(row["drift"]) <= float(row["certificate"]) < float(row["paper_bound"])
    assert float(row["certified_accuracy"]) <= float(row["accuracy"])
    assert (row["hypotheses_hold"], row["failed_hypotheses"]) == ("False", "no biases")
    assert len(list(tmp_path.glob("*.png"))) == 2
