"""Lemma 4.2: how many rows two tasks share."""

from typing import NamedTuple

from minicl.errors import require_count
from minicl.nn import RowMasks


class Moments(NamedTuple):
    mean: float
    variance: float


def lemma_4_2(width: int, alpha: float, exact: bool = False) -> Moments:
    """The size of the intersection of two independent masks.

    A row is in both with probability α², so the size is binomial with mean α²W. With exactly
    m = round(αW) rows in each mask it is hypergeometric, with mean m²/W.
    """
    require_count("width", width)
    masks = RowMasks(alpha)
    if exact:
        m = masks.nominal_rows(width)
        return Moments(m**2 / width, (m * (width - m) / width) ** 2 / max(width - 1, 1))
    return Moments(alpha**2 * width, alpha**2 * (1 - alpha**2) * width)


def training_overlap(width: int, masks: RowMasks) -> Moments:
    """The same for the sampler that training uses, which draws an empty mask again.

    An empty mask shares no rows, so leaving those out divides E[X] and E[X²] by the probability
    that neither mask is empty.
    """
    mean, variance = lemma_4_2(width, masks.alpha, masks.exact)
    kept = 1.0 if masks.exact else (1 - (1 - masks.alpha) ** width) ** 2
    return Moments(mean / kept, (variance + mean**2) / kept - (mean / kept) ** 2)
