"""Metrics, as functions of the accuracy matrix. AA, LA and AF are the width paper's.

R[i, j] is the test accuracy on task j after training on task i. The last row is the final model.
"Forgetting" means different things in different places, so each definition has a name of its own.
"""

import numpy as np
from numpy.typing import ArrayLike


def average_accuracy(R: ArrayLike) -> float:
    """AA: how well the final model does, averaged over the tasks."""
    return float(np.asarray(R)[-1].mean())


def learning_accuracy(R: ArrayLike) -> float:
    """LA: how well each task was done just after it was learned."""
    return float(np.diagonal(R).mean())


def forgetting(R: ArrayLike) -> list[float]:
    """What each task lost between being learned and the end: R[j, j] - R[last, j]."""
    return [float(lost) for lost in np.diagonal(R) - np.asarray(R)[-1]]


def average_forgetting(R: ArrayLike) -> float:
    """AF: the mean over all tasks, the last one's 0 included, so that AA + AF = LA."""
    return float(np.mean(forgetting(R)))


def peak_forgetting(R: ArrayLike) -> float:
    """AF as the width paper's code has it: from each task's best since it was learned."""
    R = np.asarray(R)
    return float(np.mean([R[j:, j].max() - R[-1, j] for j in range(len(R))]))


def backward_transfer(R: ArrayLike) -> float:
    """BWT: what later tasks did to each but the last, R[last, j] - R[j, j]. Forgetting is < 0."""
    return _mean([-lost for lost in forgetting(R)[:-1]])


def avalanche_forgetting(R: ArrayLike) -> float:
    """AF without the last task's 0, as the Avalanche library has it. It is -BWT."""
    return _mean(forgetting(R)[:-1])


def chaudhry_forgetting(R: ArrayLike) -> float:
    """For each task but the last: its best before the last task, minus its final accuracy."""
    R = np.asarray(R)
    return _mean([R[j:-1, j].max() - R[-1, j] for j in range(len(R) - 1)])


def forward_transfer(R: ArrayLike, untrained: ArrayLike) -> float:
    """FWT: what earlier tasks taught about each but the first, R[j - 1, j] - untrained[j]."""
    R, b = np.asarray(R), np.asarray(untrained)
    return _mean([R[j - 1, j] - b[j] for j in range(1, len(R))])


def _mean(values: list[float]) -> float:
    """A single task has no other to be helped or harmed by, so then the mean is 0."""
    return float(np.mean(values)) if values else 0.0
