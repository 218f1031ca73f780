"""Make each tutorial's .ipynb from its .py source: `python tutorials/build.py [SOURCE...]`"""

import sys
from pathlib import Path

import jupytext
import nbformat

SOURCES = sorted(Path(__file__).parent.glob("[0-9]*.py"))
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def notebook_of(source: Path) -> nbformat.NotebookNode:
    """Without outputs, and with the same cell ids each time, so that it differs only if edited."""
    cells = jupytext.read(source, fmt="py:percent").cells
    for number, cell in enumerate(cells):
        cell.id, cell.metadata = f"cell-{number}", {}
    return nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": KERNEL})


if __name__ == "__main__":
    for source in map(Path, sys.argv[1:] or SOURCES):
        nbformat.write(notebook_of(source), source.with_suffix(".ipynb"))
