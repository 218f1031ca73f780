"""What minicl leaves in a notebook's cells."""

import pytest

pytestmark = pytest.mark.notebooks

CELLS = {
    "setup": """
from minicl import *
from minicl.continual import LearningCurves, progress
tasks = rotated(load_dataset("mnist").validation(0.002).subset(64), [0, 90])
curves = LearningCurves(tasks, every=2)
""",
    "quick": "result = train_continually(mlp(784, 8), tasks, SGD(), 2, hooks=[curves])",
    "slow": """
import time
class Slow(Hook):
    def after_epoch(self, lesson):
        time.sleep(0.15)
progress.NOTEBOOK_DELAY = 0.01
_ = train_continually(mlp(784, 8), tasks[:1], SGD(), 2, hooks=[Slow()])
""",
    "result": "result",
    "plot": "result.plot()",
    "curves": "curves.plot()",
    "kept": "figure = result.plot()",
    "again": "figure",
}


def test_a_result_shows_its_table_a_plot_is_drawn_once_and_progress_leaves_nothing(tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, CELLS.values())])
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=120)
    outputs = {name: cell.outputs for name, cell in zip(CELLS, notebook.cells, strict=True)}
    assert outputs["quick"] == []
    assert [output.data for output in outputs["slow"]] == [{}]  # the bar was there, and is empty
    assert outputs["result"][0].data["text/plain"].startswith("tested on")
    for name in ("plot", "curves", "kept", "again"):
        assert ["image/png" in output.data for output in outputs[name]] == [True], name
