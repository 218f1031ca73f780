"""The width paper's metrics (its appendix A), as functions of the accuracy matrix.

R[i, j] is the test accuracy on task j after training on task i. The last row is the final model.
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
