"""Row masks (section 3.3 of the width paper): each task uses a random share α of the units."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from minicl.backend import Array
from minicl.errors import InputError, require
from minicl.nn.layers import Layer, Linear
from minicl.nn.parameters import prefixed
from minicl.nn.residual import Branch, Stage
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

    def rows_in(self, layers: Mapping[str, Layer], task: int, first: int = 0) -> dict[str, Array]:
        """Return the rows that `task` uses, of each Linear layer in a chain of `layers`.

        The hidden layers are numbered from `first`. The last layer keeps all its rows. If there
        is a residual `Stage`, the chains that get masks are its blocks' functions instead.
        """
        if any(isinstance(layer, Stage) for layer in layers.values()):
            return self._rows_in_blocks(layers, task)
        widths = {}
        for name, layer in layers.items():
            # Code of your own might mean something else by a layer's rows.
            if type(layer) is Linear and not {"forward", "backward"} & vars(layer).keys():
                widths[name] = len(layer.params["W"])
            else:
                require(
                    not layer.parameters(), f"row masks cover plain Linear layers only, not {name}"
                )
        *hidden, last = widths
        rows = {
            name: self.active_rows(task, i, widths[name]) for i, name in enumerate(hidden, first)
        }
        return rows | {last: np.arange(widths[last])}

    def _rows_in_blocks(self, layers: Mapping[str, Layer], task: int) -> dict[str, Array]:
        rows: dict[str, Array] = {}
        for name, stage in layers.items():
            for key, block in stage.children.items() if isinstance(stage, Stage) else ():
                f = block.children["f"]
                if not isinstance(f, Branch) or f.mask is None:
                    raise InputError("row masks cover Linear layers only, or residual_mlp's blocks")
                rows |= prefixed(f"{name}.{key}.f", self.rows_in(f.children, task, f.mask))
        return rows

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
