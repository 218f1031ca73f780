"""Tables as text: Markdown and LaTeX."""

import re
from collections.abc import Sequence

import numpy as np

# A * between spaces, and a _ within a word, mean nothing to Markdown.
MARKDOWN = r"[\\`|<\[\]&$~]|(?<! )\*|\*(?! |$)|(?<![^\W_])_|_(?![^\W_])"
LATEX = {sign: "\\" + sign for sign in "&%$#_{}"} | {sign: f"${sign}$" for sign in "<>|"}
LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"[": "{[}", "]": "{]}", "±": r"$\pm$", "°": r"$^\circ$", "²": "$^2$", "β": r"$\beta$"}


def mean_and_sd(values: Sequence[float]) -> str:
    """Return text such as "61.5 ± 0.3". One value has no SD."""
    if len(values) < 2:
        return "".join(f"{value:.1f}" for value in values)
    return f"{np.mean(values):.1f} ± {np.std(values, ddof=1):.1f}"


def escape(value: object) -> str:
    """Text that Markdown shows as it is. A dataset's name comes from the user."""
    text = " ".join(str(value).split())
    return re.sub(MARKDOWN, r"\\\g<0>", text)


def markdown_table(
    header: Sequence[str], rows: Sequence[Sequence[object]], left: bool = False
) -> str:
    """Padded, so that it reads as well in a terminal as it renders in a page."""
    cells = [[escape(cell) for cell in row] for row in [header, *rows]]
    sizes = [max(2, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * (size - 1) + ("-" if left else ":") for size in sizes])
    pad = str.ljust if left else str.rjust
    return "\n".join(f"| {' | '.join(map(pad, row, sizes))} |" for row in cells)


def latex_table(header: Sequence[str], rows: Sequence[Sequence[object]], notes: str = "") -> str:
    """Return a `tabular` for the package booktabs, with the `notes` as comments above it."""

    def line(cells: Sequence[object]) -> str:
        texts = (" ".join(str(cell).split()).translate(str.maketrans(LATEX)) for cell in cells)
        row = " & ".join(re.sub(r"^-(?=\d)", "$-$", text) for text in texts)
        return re.sub(r"^\*", "{*}", row) + r" \\"  # a bare * would join the line break above

    columns = zip(*rows, strict=True)
    sides = "".join(
        "l" if re.search("(?m)^[A-Za-z]", "\n".join(map(str, c))) else "r" for c in columns
    )
    comments = [f"% {text}" for text in [*notes.splitlines(), r"Needs \usepackage{booktabs}."]]
    body = [r"\toprule", line(header), r"\midrule", *map(line, rows), r"\bottomrule"]
    return "\n".join([*comments, rf"\begin{{tabular}}{{{sides}}}", *body, r"\end{tabular}", ""])
