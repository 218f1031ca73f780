import numpy as np


def check(nb):
    # We train on 4,000 images and validate on 1,000, of MNIST's 60,000 and 10,000.
    assert (len(nb.x_train), len(nb.x_val)) == (4000, 1000)
    assert (len(nb.mnist.x_train), len(nb.mnist.x_test)) == (60_000, 10_000)
    # The error of a batch's gradient falls as 1 / √B.
    slope, intercept = np.polyfit(np.log(nb.batch_sizes), np.log(nb.noise), 1)
    assert abs(slope + 0.5) < 0.05
    # At B = 32 it is larger than the gradient itself.
    assert np.exp(intercept) * 32**slope > 1.05

    # One epoch of noisy steps beats five of exact ones, at any of the rates.
    exact = {lr: history for (size, lr), history in nb.histories.items() if size == 4000}
    assert nb.histories[32, 0.1][1] > max(map(max, exact.values())) + 0.05
    # A rate of 1 speeds the exact method up for a while, but 10 only throws it about.
    assert exact[1][3] > exact[0.1][3] + 0.2
    assert max(exact[10]) < 0.5 and np.diff(exact[10]).min() < -0.05

    slow, bouncing, diverging = nb.plain_paths.values()
    # At 0.01 the path drops into the valley and then crawls.
    assert abs(slow[10, 1]) < 0.01 and slow[-1, 0] < -2
    # At 0.036 it bounces from wall to wall, and does not reach the bottom.
    assert (bouncing[1:, 1] * bouncing[:-1, 1] < 0).all() and bouncing[-1, 0] < -0.5
    # At 0.041 each bounce is higher than the last.
    assert (np.diff(np.abs(diverging[:, 1])) > 0).all()
    with_momentum, with_adam, scaled = nb.better_paths.values()
    # Multiplying the loss by 1,000 does nothing to Adam's path.
    assert np.allclose(with_adam, scaled, atol=1e-6)
    # Adam's first step is as long in one direction as in the other.
    assert np.allclose(np.abs(with_adam[1] - with_adam[0]), 0.15)
    # Both methods end nearer the bottom than plain descent did.
    nearest = min(np.linalg.norm(path[-1]) for path in nb.plain_paths.values())
    assert max(np.linalg.norm(with_momentum[-1]), np.linalg.norm(with_adam[-1])) < nearest

    sgd, momentum, adam = nb.sweep.values()
    # At low rates, momentum's curve is SGD's moved left by a factor of ten.
    for low, high in zip(nb.rates[:5], nb.rates[2:7], strict=True):
        assert abs(momentum[low] - sgd[high]) < 0.04
    # Each is slow on the left and unstable on the right.
    for scores in nb.sweep.values():
        assert max(scores[0.0001], scores[3]) < max(scores.values()) - 0.05
    # Their best accuracies lie within about five points.
    assert np.ptp([max(scores.values()) for scores in nb.sweep.values()]) < 0.06
    # At 0.001 Adam beats SGD by over 50 points, and at 0.3 it loses by as much.
    assert adam[0.001] - sgd[0.001] > 0.5
    assert sgd[0.3] - adam[0.3] > 0.5

    # minicl's optimisers hold the same rules.
    pairs = [(nb.SGD(0.01), nb.sgd), (nb.SGD(0.01, 0.9), nb.momentum), (nb.Adam(0.01), nb.adam)]
    for optimizer, ours in pairs:
        path = nb.descend(lambda w, g, state, lr, o=optimizer: o.step({"w": w}, {"w": g}), None)
        assert np.allclose(path, nb.descend(ours, 0.01))
    # One pass through MNIST gives about 95%.
    assert 0.93 < nb.final.accuracy[0][0] < 0.97
    # Only plain SGD stops when the gradient becomes 0.
    assert nb.drift["SGD"] == 0
    assert min(nb.drift["momentum 0.9"], nb.drift["Adam"]) > 0.05
