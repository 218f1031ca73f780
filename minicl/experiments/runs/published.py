"""Published figures, which tables and plots show beside any run that follows their protocol."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from minicl.experiments.runs.config import Config


@dataclass(frozen=True)
class Published:
    """A paper's figures for one configuration."""

    authors: str
    source: str  # such as "Table 1a"
    metrics: dict[str, float]  # fractions


PAPERS: list[Callable[[], Mapping[Config, Published]]] = []  # each paper's file adds its figures


def paper_row(config: Config, scaled: bool = False) -> Published | None:
    """Return a paper's figures for `config`, if and only if its protocol is the paper's.

    With `scaled`, fewer examples than the paper's are allowed.
    """
    size = None if scaled else config.train_size
    row = config.replace(train_size=size, seed=0, exact_masks=False, movement=False)
    return next((paper()[row] for paper in PAPERS if row in paper()), None)
