import numpy as np


def check(nb):
    R = nb.R
    # Each task has 4,000 training and 1,000 test images, and the setting is domain-incremental.
    assert (len(nb.mnist.x_train), len(nb.mnist.x_test)) == (4000, 1000)
    assert nb.result.setting == nb.shuffled.setting == "domain"
    # Upright digits go from nearly 90% to about 20%.
    assert 0.86 < R[0, 0] < 0.92 and 0.14 < R[-1, 0] < 0.26
    # All five tasks reach about 90%.
    assert np.abs(np.diagonal(R) - 0.9).max() < 0.04
    # Each fades with every further task.
    assert all((np.diff(R[j:, j]) < -0.02).all() for j in range(4))
    # The next task is already far above chance.
    assert np.diagonal(R, offset=1).min() > 0.55
    # AA = LA - AF.
    assert np.isclose(nb.AA, nb.LA - nb.AF)
    # minicl's table differs a little from ours.
    assert 0 < np.abs(R - nb.result.accuracy).mean() < 0.04

    # Each task lasts 375 steps.
    assert nb.curves.ends == [375, 750, 1125, 1500, 1875]
    at = dict(zip(nb.curves.steps, np.array(nb.curves.accuracy), strict=True))
    starts = list(enumerate(nb.curves.ends[:-1], 1))
    # Over half of what 0° loses goes in the first thirds of the tasks.
    early = sum(at[start][0] - at[start + 125][0] for _, start in starts)
    assert early > 0.55 * (at[375][0] - at[1875][0])
    # The new task's accuracy climbs in those same steps.
    for t, start in starts:
        assert at[start + 125][t] - at[start][t] > 0.55 * (at[start + 375][t] - at[start][t])

    old, new = map(np.array, nb.line_losses.values())
    # Along the line, the loss at 0° starts flat and then climbs ever faster.
    assert abs(old[2] - old[0]) < 0.02 * (old[-1] - old[0])
    assert (np.diff(old[::5], 2) > 0).all()
    # Where the curves cross, both are at least double their best.
    assert np.maximum(old, new).min() > 2 * max(old.min(), new.min())
    # That point has a much lower sum of the two than the final weights.
    assert (old + new)[np.abs(old - new).argmin()] < 0.6 * (old + new)[-1]

    # Our BWT and FWT are minicl's, and BWT is -AF without the last task.
    assert np.isclose(nb.BWT, nb.backward_transfer(R)) and np.isclose(nb.BWT, -nb.AF * 5 / 4)
    assert np.isclose(nb.FWT, nb.forward_transfer(R, nb.untrained))
    # Each permuted task is as easy as the first.
    permuted = np.array(nb.shuffled.accuracy)
    assert np.diagonal(permuted).min() > permuted[0, 0] - 0.03
    # Forward transfer is gone: above the diagonal, everything is near chance.
    assert abs(nb.shuffled.all_metrics["FWT"]) < 0.05
    assert permuted[np.triu_indices(5, 1)].max() < 0.2
    # The network forgets less than half as much as on rotations.
    assert nb.shuffled.metrics["AF"] < 0.45 * nb.result.metrics["AF"]

    # At a rate of 0.001 forgetting is negative, and AA is the worst of the five.
    slowest, *between, fastest = (nb.by_rate[lr]["AA"] for lr in nb.rates)
    assert nb.by_rate[0.001]["AF"] < -0.02
    assert slowest < min(*between, fastest) - 0.03
    # The best AA lies at a rate in between.
    assert max(between) > fastest + 0.03

    # Joint training takes the same number of steps.
    assert 3 * len(nb.x_all) / 32 == nb.curves.ends[-1]
    # JA is within a few points of LA, and about 30 above AA.
    assert abs(nb.joint_row.mean() - nb.LA) < 0.05
    assert 0.25 < nb.joint_row.mean() - nb.AA < 0.37
    # The seeds differ by a few points at most, and the gap is about 30.
    AA, JA = (np.array([metrics[key] for metrics in nb.by_seed]) for key in ("AA", "JA"))
    assert max(np.ptp(AA), np.ptp(JA)) < 0.05
    assert 0.25 < (JA - AA).mean() < 0.37
