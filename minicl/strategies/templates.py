"""Classifying by templates: each class has a typical point, and an example gets the nearest one's.

No output layer has to be trained for that. So none can come to favour the newest classes, which
is the main way in which a network forgets in the class setting.
"""

from collections.abc import Sequence

import numpy as np

from minicl.backend import Array


def squared_distances(points: Array, others: Array) -> Array:
    """Return |p - o|² for each of the `points` (N, H) and `others` (M, H), as an array (N, M)."""
    from scipy.spatial.distance import cdist  # only now: importing minicl does not import SciPy

    return cdist(points, others, "sqeuclidean")


def template_scores(points: Array, templates: Array, labels: Sequence[int]) -> Array:
    """Score each class by minus the squared distance to its nearest template. Returns (N, K).

    Template i stands for the class `labels[i]`. A class without a template gets -∞.
    """
    scores = np.full((len(points), max(labels) + 1), -np.inf)
    for label, distances in zip(labels, squared_distances(points, templates).T, strict=True):
        scores[:, label] = np.maximum(scores[:, label], -distances)
    return scores
