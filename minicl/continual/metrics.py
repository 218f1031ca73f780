"""Metrics, as functions of the accuracy matrix. AA, LA and AF are the width paper's.

R[i, j] is the test accuracy on task j after training on task i. The last row is the final model.
"Forgetting" means different things in different places, so each definition has a name of its own.
An entry that was not tested is NaN, and so is any metric that needs it.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike


def average_accuracy(R: ArrayLike) -> float:
    """Return AA: the final model's accuracy, averaged over the tasks."""
    return float(np.asarray(R)[-1].mean())


def learning_accuracy(R: ArrayLike) -> float:
    """Return LA: each task's accuracy just after it was learned, averaged over the tasks."""
    return float(np.diagonal(R).mean())


def forgetting(R: ArrayLike) -> list[float]:
    """Return the accuracy that each task lost after it was learned: R[j, j] - R[last, j]."""
    return [float(lost) for lost in np.diagonal(R) - np.asarray(R)[-1]]


def average_forgetting(R: ArrayLike) -> float:
    """Return AF: the accuracy that a task lost after it was learned, averaged over all tasks.

    The last task counts too, with 0, so that AA + AF = LA.
    """
    return float(np.mean(forgetting(R)))


def peak_forgetting(R: ArrayLike) -> float:
    """Return the mean fall from each task's best accuracy, since it was learned, to its last.

    This is AF as the width paper's code computes it.
    """
    R = np.asarray(R)
    return float(np.mean([R[j:, j].max() - R[-1, j] for j in range(len(R))]))


def backward_transfer(R: ArrayLike) -> float:
    """Return BWT: how much later tasks changed a task's accuracy. It is negative for forgetting.

    It is the mean of R[last, j] - R[j, j] over all tasks but the last.
    """
    return _mean([-lost for lost in forgetting(R)[:-1]])


def avalanche_forgetting(R: ArrayLike) -> float:
    """Return the mean accuracy lost by all tasks but the last, as Avalanche does. It is -BWT."""
    return _mean(forgetting(R)[:-1])


def chaudhry_forgetting(R: ArrayLike) -> float:
    """Return the mean fall from a task's best accuracy to its last, as Chaudhry et al. define it.

    The last task is left out, and the best accuracy is taken before that task was learned.
    """
    R = np.asarray(R)
    return _mean([R[j:-1, j].max() - R[-1, j] for j in range(len(R) - 1)])


def forward_transfer(R: ArrayLike, untrained: ArrayLike) -> float:
    """Return FWT: how much earlier tasks raised a task's accuracy before it was trained on.

    It is the mean of R[j - 1, j] - untrained[j] over all tasks but the first. `untrained` holds
    each task's accuracy before any training.
    """
    R, b = np.asarray(R), np.asarray(untrained)
    return _mean([R[j - 1, j] - b[j] for j in range(1, len(R))])


def minimum_accuracy(steps: Sequence[int], accuracy: ArrayLike, ends: Sequence[int]) -> float:
    """Return min-ACC: an earlier task's lowest accuracy since it ended, as a mean over those tasks.

    It sees a drop that recovers before the next task ends, which R cannot (De Lange et al., 2023).
    `accuracy[i][j]` is on task j after `steps[i]` steps, and task j ended with step `ends[j]`.
    """
    A, when = np.asarray(accuracy), np.asarray(steps)
    lowest = [A[when > end, j].min() for j, end in enumerate(ends[:-1])]
    return float(np.mean(lowest)) if lowest else np.nan


def worst_case_accuracy(steps: Sequence[int], accuracy: ArrayLike, ends: Sequence[int]) -> float:
    """Return WC-ACC: the last task's final accuracy, and the others' lowest, as one mean.

    For k tasks it is A(k) / k + (1 - 1 / k) · min-ACC, so it is never above AA.
    """
    k = len(ends)
    last = float(np.asarray(accuracy)[-1, k - 1])
    return last / k + (1 - 1 / k) * minimum_accuracy(steps, accuracy, ends) if k > 1 else last


def stability_metrics(
    steps: Sequence[int], accuracy: ArrayLike, ends: Sequence[int]
) -> dict[str, float]:
    """Return min-ACC and WC-ACC by name, or nothing if fewer than two tasks have ended."""
    both = {"min-ACC": minimum_accuracy, "WC-ACC": worst_case_accuracy}
    return {name: f(steps, accuracy, ends) for name, f in both.items() if len(ends) > 1}


def _mean(values: list[float]) -> float:
    """A single task has no other to be helped or harmed by, so then the mean is 0."""
    return float(np.mean(values)) if values else 0.0
