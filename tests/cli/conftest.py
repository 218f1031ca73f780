from types import SimpleNamespace

import pytest
from matplotlib.figure import Figure

from minicl.cli import main
from minicl.experiments import ResultFolder
from minicl.experiments.engine import folder
from minicl.experiments.runs.tables import add_summary
from tests.experiments.tiny import save_tiny


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        status = 0
        try:
            main([*line.split(), *map(str, more)])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture
def figures(monkeypatch):
    """Collects figures by their files' names, in place of rendering them, which is slow."""
    drawn = {}

    def savefig(figure, path, **_):
        drawn[path.stem] = figure
        path.touch()

    monkeypatch.setattr(Figure, "savefig", savefig)
    return drawn


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """`minicl run` on tiny data, into out/ and without plots. It must end with `status`."""
    save_tiny(tmp_path / "tiny.npz", size=48)

    def run(line, status=0, plots=False):
        usual = {"--dataset": "tiny.npz", "--out": "out", "--widths": "6", "--epochs": "1"}
        more = [f"{flag} {value}" for flag, value in usual.items() if flag not in line]
        with monkeypatch.context() as patch:
            if not plots:
                patch.setattr(ResultFolder, "analyse", lambda _, *args: add_summary(*args))
                for name in ("add_trends", "add_measurements"):
                    patch.setattr(folder, name, lambda *_: None)
            done = cli(f"run --backend numpy {' '.join(more)} {line}")
        assert done.status == status and "Traceback" not in done.err, done.err
        return done

    return run
