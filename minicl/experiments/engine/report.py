"""A report: text, tables and plots, which go to a Markdown file and to the terminal."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from minicl.errors import require_choice
from minicl.experiments.engine.record import Record, pool_seeds
from minicl.files import if_possible, write_text
from minicl.tables import latex_table, markdown_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "pdf", "svg", "tex")
LINK = re.compile(r"(?m)^(?:!\[\]|\[LaTeX\])\(([\w.-]+)\.(?:png|tex)\)$")  # to one of its files


class Report:
    """Collects the sections of a report, and writes their files into `folder`.

    Plots are PNG files, and also any of the other `formats`; "tex" is for tables. A file that
    exists is always written again, so that none is out of date.
    """

    def __init__(self, folder: Path, formats: Sequence[str] = (), prefix: str = "") -> None:
        for each in formats:
            require_choice("the format", each, FORMATS)
        self.folder, self.formats, self.prefix = folder, {"png", *formats}, prefix
        self._sections: dict[str, list[str]] = {}  # blocks of Markdown
        self._names: set[str] = set()
        self.begin("", "")

    def begin(self, name: str, title: str, members: Sequence[str] = ()) -> None:
        """Start the section of the preset `name`, which has `members`. "" is for other runs."""
        self.section, self.members = name, members
        self._sections.pop(name, None)
        self._sections[name] = [f"## {title}"] if title else []

    def text(self, *paragraphs: str) -> None:
        """Add paragraphs of Markdown."""
        self._sections[self.section] += filter(None, paragraphs)

    def table(
        self, rows: Sequence[dict[str, object]], name: str = "", notes: str = "", left: bool = False
    ) -> None:
        """Add a table, and `notes` under it. A row has its cells by the names of their columns."""
        header = list(dict.fromkeys([*max(rows, key=len), *(key for row in rows for key in row)]))
        cells = [[row.get(key, "") for key in header] for row in rows]
        self.text(markdown_table(header, cells, left), notes)
        stem = self._stem(f"{self.prefix}table-{name or self.section or 'results'}")
        for path in self._wanted(stem, ["tex"]):
            with if_possible(path):
                write_text(path, latex_table(header, cells, notes))
            self.text(f"[LaTeX]({path.name})")

    def figure(
        self,
        figure: Figure,
        runs: Sequence[Record],
        name: str = "",
        spread: str | None = "Bars",
        data: str = "",
    ) -> None:
        """Add a plot of `runs`, as the file `name` or else named after the section.

        A caption says which `data` it shows, and that its `spread`, if any, is one SD over seeds.
        `spread` is None if each run is a point of its own.
        """
        from matplotlib import rc_context

        figure.supxlabel(caption(runs, spread, data), size="small", color="0.3")
        stem = self._stem(name or self.section)
        for path in self._wanted(stem, ["png", "pdf", "svg"]):
            with if_possible(path), rc_context({"pdf.fonttype": 42}):  # journals refuse Type 3
                figure.savefig(path, dpi=120)
        self.text(f"![]({stem}.png)")

    def write(self, file: str, title: str) -> None:
        """Write the Markdown file. Plots and tables that only its last version had are removed."""
        blocks = [block for section in self._sections.values() for block in section]
        with if_possible(path := self.folder / file):
            before = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
            for stem in [stem for stem in LINK.findall(before) if stem.lower() not in self._names]:
                for ending in FORMATS:
                    (self.folder / f"{stem}.{ending}").unlink(missing_ok=True)
            write_text(path, "\n\n".join([f"# {title}", *blocks]) + "\n")

    def plain(self, only: str | None = None) -> str:
        """Return the text without its plots: all of it, or `only` one preset's section."""
        sections = [self._sections[only]] if only else self._sections.values()
        return "\n\n".join(b for section in sections for b in section if not LINK.match(b))

    def _stem(self, name: str) -> str:
        """Make a new and harmless file name. A measurement's name comes from the user."""
        stem = safe = re.sub(r"[^\w.-]+", "_", name)[:80]
        number = 1
        while stem.lower() in self._names:
            number += 1
            stem = f"{safe}-{number}"
        self._names.add(stem.lower())
        return stem

    def _wanted(self, stem: str, endings: Sequence[str]) -> list[Path]:
        paths = {ending: self.folder / f"{stem}.{ending}" for ending in endings}
        return [path for ending, path in paths.items() if ending in self.formats or path.exists()]


def caption(runs: Sequence[Record], spread: str | None, data: str) -> str:
    """Return text such as "Test data. Bars: mean ± 1 SD over 3 seeds."."""
    kinds = sorted({"validation" if run.config.validation else "test" for run in runs})
    data = data or f"{' and '.join(kinds).capitalize()} data"
    counts = sorted({len(seeds) for seeds in pool_seeds(runs).values()})
    if spread is None:
        return f"{data}. Each point is one run."
    if counts == [1]:
        return f"{data}. One seed."
    seeds = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
    return f"{data}. {f'{spread}: mean ± 1 SD' if spread else 'Mean'} over {seeds} seeds."
