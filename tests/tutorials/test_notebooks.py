"""Run with `pytest -m notebooks`. Each notebook's plots and output are left in its tmp_path."""

import base64
import re

import pytest

from tests.helpers import ROOT

pytestmark = pytest.mark.notebooks
SOURCES = sorted(ROOT.glob("tutorials/[0-9]*.py"))
each_tutorial = pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)

SOLUTION = re.compile(r"<summary>Solution</summary>.*?```python\n(.*?)```", re.DOTALL)
CLAIMS = """
import runpy, types
runpy.run_path({path!r})["check"](types.SimpleNamespace(**globals()))
"""


def printed(cell):
    return "".join(output.get("text", "") for output in cell.outputs)


@each_tutorial
def test_the_notebook_is_its_source(source):
    import nbformat

    from tutorials.build import notebook_of

    committed, made = nbformat.read(source.with_suffix(".ipynb"), 4), notebook_of(source)
    assert committed.cells == made.cells, "run tutorials/build.py"


@each_tutorial
def test_the_notebook_runs_and_its_claims_and_solutions_hold(source, tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.read(source.with_suffix(".ipynb"), 4)
    cells, code = list(notebook.cells), nbformat.v4.new_code_cell
    checks = [cell for cell in cells if cell.cell_type == "code" and "checking(" in cell.source]
    solutions = [found[1] for cell in cells if (found := SOLUTION.search(cell.source))]
    assert len(checks) == len(solutions) >= 2
    assert sum("<summary>Hint</summary>" in cell.source for cell in cells) == len(checks)

    # After the notebook as a reader first runs it: its claims, and each check with its solution.
    claims = code(CLAIMS.format(path=str(ROOT / "tests/tutorials/claims" / source.name)))
    solved = [
        code(f"{answer}\n{check.source}") for answer, check in zip(solutions, checks, strict=True)
    ]
    notebook.cells += [claims, *solved]
    try:
        nbclient.execute(notebook, cwd=str(tmp_path), timeout=600)
    finally:
        outputs = [output for cell in cells for output in cell.get("outputs", [])]
        plots = [
            output.data["image/png"] for output in outputs if "image/png" in output.get("data", {})
        ]
        for number, plot in enumerate(plots, 1):
            (tmp_path / f"plot{number}.png").write_bytes(base64.b64decode(plot))
        (tmp_path / "output.txt").write_text("".join(o.get("text", "") for o in outputs), "utf-8")

    assert plots
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    for unsolved, done in zip(checks, solved, strict=True):
        assert printed(unsolved).rstrip().endswith("not attempted yet")
        assert printed(done).rstrip().endswith(": correct"), printed(done)
