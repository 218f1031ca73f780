"""A report: text, tables and plots, which go to a Markdown file and to the terminal."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from minicl.files import write_text
from minicl.plotting import save_or_show
from minicl.tables import markdown_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Report:
    """Collects the sections of a report, and writes their files into `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._sections: dict[str, list[str]] = {}  # blocks of Markdown
        self.begin("", "")

    def begin(self, name: str, title: str, members: Sequence[str] = ()) -> None:
        """Start the section of the preset `name`, which has `members`. "" is for other runs."""
        self.section, self.members = name, members
        self._sections.pop(name, None)
        self._sections[name] = [f"## {title}"] if title else []

    def text(self, *paragraphs: str) -> None:
        """Add paragraphs of Markdown."""
        self._sections[self.section] += filter(None, paragraphs)

    def table(self, rows: Sequence[dict[str, object]], left: bool = False) -> None:
        """Add a table. Each row has its cells by the names of their columns, and may lack some."""
        header = list(dict.fromkeys([*max(rows, key=len), *(name for row in rows for name in row)]))
        cells = [[row.get(name, "") for name in header] for row in rows]
        self.text(markdown_table(header, cells, left))

    def figure(self, figure: Figure, name: str = "") -> None:
        """Add a plot, as the file `name`.png. By default it is named after the section."""
        file = f"{name or self.section}.png"
        save_or_show(figure, self.folder / file)
        self.text(f"![]({file})")

    def write(self, file: str, title: str) -> None:
        """Write the Markdown file."""
        blocks = [block for section in self._sections.values() for block in section]
        write_text(self.folder / file, "\n\n".join([f"# {title}", *blocks]) + "\n")

    def plain(self, only: str | None = None) -> str:
        """Return the text without its plots: all of it, or `only` one preset's section."""
        sections = [self._sections[only]] if only else self._sections.values()
        return "\n\n".join(b for section in sections for b in section if not b.startswith("!["))
