import re

import numpy as np


def check(nb):
    # Softmax as it stands breaks on large logits, and shifted it does not.
    assert np.isnan(nb.naive_p).all()
    assert np.allclose(np.exp(nb.log_softmax(nb.large)), [0.5, 0.5, 0], atol=1e-4)
    # Giving each of three classes 1/3 costs 1.10.
    assert round(nb.cross_entropy(np.zeros((300, 3)), nb.labels)[0], 2) == 1.10
    # One gradient by finite differences took 390 forward passes.
    assert 2 * nb.count == 390
    # Backprop agrees with it to better than 1e-8.
    assert max(nb.gaps.values()) < 1e-8

    # With the right gradient the network learns the spirals.
    assert nb.accuracies["right"] > 0.97
    # With the wrong one the loss falls too, smoothly, and levels off with about half correct.
    losses = np.array(nb.runs["buggy"][1])
    assert losses[-1] < 0.7 * losses[0]
    assert np.diff(losses).max() < 1e-3
    assert losses[500] - losses[-1] < 0.02
    assert 0.4 < nb.accuracies["buggy"] < 0.6
    # The check finds W2 and b2 right, and W1 and b1 wrong.
    assert max(nb.buggy_gaps["W2"], nb.buggy_gaps["b2"]) < 1e-8
    assert min(nb.buggy_gaps["W1"], nb.buggy_gaps["b1"]) > 1e-3

    powers = np.log10(nb.epsilons).round()
    double, single = (dict(zip(powers, nb.errors[t], strict=True)) for t in ("float64", "float32"))
    # The estimate does not keep improving as the nudge shrinks.
    assert double[-12] > 1000 * double[-6]
    assert single[-6] > 100 * single[-2]
    # On the right, a tenth of the nudge gives a hundredth of the error.
    assert 80 < double[-2] / double[-3] < 120
    # At 1e-6, float32 is off by more than 0.01.
    assert single[-6] > 0.01

    # The library's gradients are ours.
    for theirs, ours in {"0.W": "W1", "0.b": "b1", "2.W": "W2", "2.b": "b2"}.items():
        assert np.allclose(nb.library_grads[theirs], nb.our_grads[ours])
    # Gain's gradient is 4 times too small, and there are 4 examples.
    got, wanted = re.search(r"is (\S+) by backward, but (\S+)", nb.complaint).groups()
    assert np.isclose(float(wanted) / float(got), 4)
    assert len(nb.batch) == 4
