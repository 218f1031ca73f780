"""Tables as text."""

import re
from collections.abc import Sequence

import numpy as np


def mean_and_sd(values: Sequence[float]) -> str:
    if len(values) < 2:
        return "".join(f"{value:.1f}" for value in values)
    return f"{np.mean(values):.1f} ± {np.std(values, ddof=1):.1f}"


def escape(value: object) -> str:
    """Text that Markdown shows as it is. A dataset's name comes from the user."""
    text = " ".join(str(value).split())
    return re.sub(r"[\\`*|<\[\]&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def markdown_table(
    header: Sequence[str], rows: Sequence[Sequence[object]], left: bool = False
) -> str:
    """Padded, so that it reads as well in a terminal as it renders in a page."""
    cells = [[escape(cell) for cell in row] for row in [header, *rows]]
    sizes = [max(2, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * (size - 1) + ("-" if left else ":") for size in sizes])
    pad = str.ljust if left else str.rjust
    return "\n".join(f"| {' | '.join(map(pad, row, sizes))} |" for row in cells)
