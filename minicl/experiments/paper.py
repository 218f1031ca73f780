"""The figures that Guha and Lakshman report, to print beside ours.

paper.csv holds them in percent, as printed. The cells of Figures 10a and 10b that we could not
read with certainty are left out.
"""

import csv
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from minicl.experiments.config import Config

METRICS = ("AA", "AF", "LA", "JA")
FITS = {"mnist": (0.013, 0.311), "fashion-mnist": (2.5, 0.12)}  # γ and β, from Figure 1


@dataclass(frozen=True)
class Published:
    source: str  # such as "Table 1a"
    metrics: dict[str, float]  # fractions


@cache
def published() -> dict[Config, Published]:
    """Every row of the paper's tables, by the configuration that reproduces it."""
    lines = Path(__file__).with_name("paper.csv").read_text(encoding="utf-8").splitlines()
    return {
        Config(
            dataset=row["dataset"],
            width=int(row["width"]),
            depth=int(row["depth"]),
            alpha=float(row["alpha"]),
            heads=row["heads"],
            optimizer=row["optimizer"],
        ): Published(row["source"], {m: float(row[m]) / 100 for m in METRICS if row[m]})
        for row in csv.DictReader(lines)
    }


def paper_row(config: Config, scaled: bool = False) -> Published | None:
    """The paper's figures for `config`, if and only if its protocol is the paper's.

    With `scaled`, fewer examples than the paper's are allowed.
    """
    if scaled:
        config = replace(config, train_size=None)
    return published().get(replace(config, seed=0, exact_masks=False, movement=False))
