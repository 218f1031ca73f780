"""Row masks (section 3.3 of the width paper): each task uses a random share α of the units."""

from dataclasses import dataclass

import numpy as np

from minicl.backend import Array
from minicl.errors import require
from minicl.seeding import random_stream


@dataclass(frozen=True)
class RowMasks:
    """Chooses at random which units, or rows, of each hidden layer a task uses.

    Each row is active with probability `alpha`. With `exact`, exactly round(αW) of the W rows
    are. `seed` decides which. A task uses the same rows in training and in prediction.
    """

    alpha: float
    exact: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        require(0 < self.alpha <= 1, f"alpha must be above 0 and at most 1, not {self.alpha}")

    def active_rows(self, task: int, layer: int, width: int) -> Array:
        """Return the sorted rows that `task` uses, of the `width` rows of hidden layer `layer`."""
        return self.draw(width, random_stream(self.seed, "masks", task, layer))

    def draw(self, width: int, rng: np.random.Generator) -> Array:
        """Draw one mask for a layer of `width` rows from `rng`. It is never empty.

        A layer with no active row would cut the network in two. That happens with probability
        (1 - α)^W, which is 3.4% for W = 32 and α = 0.1, and such a mask is drawn again.
        """
        count = self.nominal_rows(width)
        if self.exact:
            return np.sort(np.argsort(rng.random(width))[:count])
        while True:
            rows = np.flatnonzero(rng.random(width) < self.alpha)
            if len(rows) > 0:
                return rows

    def nominal_rows(self, width: int) -> int:
        """Return α · `width`, rounded to a whole number. Refuses a result of 0."""
        count = int(self.alpha * width + 0.5)
        require(
            count > 0,
            f"alpha {self.alpha} of width {width} rounds to no active row; raise either of them",
        )
        return count
