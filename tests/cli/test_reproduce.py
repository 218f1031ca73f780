import re
import shutil

import pytest
from matplotlib.figure import Figure
from PIL import Image

from minicl import Result
from minicl.cli import reproduce
from minicl.experiments import PRESETS, STUDIES, Config, ResultFolder
from minicl.experiments.depth import APPENDIX
from minicl.experiments.papers import width
from minicl.experiments.runs import estimate
from tests.experiments.tiny import save_tiny
from tests.helpers import stored_runs

TINY = "--backend numpy --dataset tiny.npz --out out"


@pytest.fixture(autouse=True)
def surroundings(tmp_path, monkeypatch):
    """Tiny data, no other datasets, and an estimate in which every step takes 10 ms."""
    save_tiny(tmp_path / "tiny.npz", size=32)
    monkeypatch.setenv("MINICL_DATA", str(tmp_path / "no data"))
    monkeypatch.setattr(estimate, "_step_seconds", lambda *_: 0.01)


@pytest.fixture
def no_drawing(monkeypatch):
    """Figures are built but not rendered, which is most of their cost."""
    monkeypatch.setattr(Figure, "savefig", lambda self, path, **_: path.touch())


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_ends_in_a_report(cli, no_drawing, tmp_path, name):
    done = cli(f"reproduce {name} {TINY} --max-width 32")
    assert done.status == 0, done.err
    stored = {Config(**run["config"]) for run in stored_runs(tmp_path / "out")}
    (dataset,) = {config.dataset for config in stored}
    assert stored == set(PRESETS[name].configs([dataset], max_width=32))
    report = (tmp_path / "out/report.md").read_text(encoding="utf-8")
    plots = re.findall(r"!\[\]\((.+)\)", report)
    assert plots and plots == sorted(path.name for path in tmp_path.glob("out/*.png"))
    for text in (report, done.out):
        assert PRESETS[name].title in text and "at width 64, 128" in text
        assert re.search(r"\| (supported|not supported|too little data) ", text)


def test_presets_share_a_folder_which_results_json_can_rebuild(cli, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Figure, "savefig", lambda self, path, **_: path.touch())
        cli(f"reproduce appendix-b3 {TINY} --max-width 128")
        second = cli(f"reproduce figure4 {TINY} --max-width 32")
        assert "Reusing 1 finished run " in second.err and "Appendix" not in second.out
        cli(f"reproduce figure1 {TINY} --max-width 128")
    (tmp_path / "copy").mkdir()
    shutil.copy(tmp_path / "out/results.json", tmp_path / "copy")
    (tmp_path / "tiny.npz").unlink()
    assert "beta is" in cli("report copy").out
    for file in ("report.md", "results.csv", "results.json"):
        assert (tmp_path / "copy" / file).read_bytes() == (tmp_path / "out" / file).read_bytes()
    plots = sorted(tmp_path.glob("copy/*.png"))
    assert [p.stem for p in plots] == ["appendix-b3-1", "figure1-1", "figure4-1", "figure4-2"]
    for plot in plots:
        with Image.open(plot) as image:
            assert image.convert("L").getextrema() == (0, 255)


def test_datasets_are_reported_in_the_papers_order(cli, no_drawing, tmp_path):
    folder = ResultFolder(tmp_path / "out")
    for dataset in ("a-user", "fashion-mnist", "mnist"):
        folder.add_reproduction("table1", [dataset])
        folder.add(Config(dataset=dataset), Result(["a"], "numpy", [0.1], [[0.9]]))
    out = cli("report out").out
    assert re.findall(r"### (\S+)\n", out) == ["mnist", "fashion-mnist", "a-user"]
    assert re.findall(r"doubling helps less +\| (\S+)", out) == ["mnist", "fashion-mnist", "a-user"]


def test_the_control_starts_from_the_baseline_and_has_no_ja(cli, no_drawing):
    cli(f"reproduce table1 {TINY} --max-width 32")
    out = cli(f"reproduce control {TINY} --max-width 32").out
    rows = re.findall(r"\| +(shared|per-task) \| +(\S+) \|", out)
    assert rows == [("shared", "1.0"), ("per-task", "1.0"), ("shared", "0.1"), ("per-task", "0.1")]
    assert "JA" not in out


def test_list(cli):
    lines = cli("reproduce --list").out.splitlines()
    assert [line.split()[0] for line in lines][: len(PRESETS)] == [*PRESETS]
    assert {line.split()[0] for line in lines} >= {*APPENDIX, *STUDIES}
    assert lines[0].endswith("(mnist, fashion-mnist)")


def test_quick_limits_examples_and_width(cli, no_drawing, tmp_path, monkeypatch):
    monkeypatch.setattr(width, "QUICK_SIZE", 20)
    done = cli(f"reproduce figure1 {TINY} --quick")
    sizes = [
        (r["config"]["width"], r["config"]["train_size"]) for r in stored_runs(tmp_path / "out")
    ]
    assert sizes == [(32, 20), (64, 20), (128, 20), (256, 20)] and "fewer examples" in done.out
    assert "train_size 20, not None" in cli(f"reproduce figure1 {TINY} --max-width 32").err


def test_an_estimate_trains_and_writes_nothing(cli, tmp_path):
    done = cli("reproduce --backend numpy --out out --max-width 64 --estimate", "Table 1a")
    # 2 widths, each with JA, of 46,875 steps at 10 ms
    assert done.out.startswith("2 runs to do: about 31 minutes") and done.status == 0
    assert not (tmp_path / "out").exists()


def test_a_missing_dataset_is_left_out_unless_it_was_asked_for(
    cli, no_drawing, tmp_path, monkeypatch
):
    load = reproduce.load_from
    tiny_svhn = {"svhn": "tiny.npz"}
    done = cli("reproduce figure5 --backend numpy --max-width 32")
    assert done.status == 2 and "svhn" in done.err and "download" in done.err
    assert cli(f"reproduce figure5 {TINY} --dataset gtsrb").status == 2
    monkeypatch.setattr(reproduce, "load_from", lambda args, n: load(args, tiny_svhn.get(n, n)))
    done = cli("reproduce figure5 --backend numpy --max-width 32 --out out")
    assert done.status == 0 and "warning: leaving a dataset out" in done.err
    assert "Not run: dataset gtsrb, at width 32, 64" in done.out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("reproduce", "--list"),
        ("reproduce table2", "table1a"),
        (f"reproduce table1 {TINY} --max-width 31", "double from 32"),
        (f"reproduce table1 {TINY} --seeds -1", "seed"),
        (f"reproduce table1 {TINY} --joint-max-width -1", "JA"),
        (f"reproduce table1 {TINY} --jobs 0", "jobs"),
        ("report out", "no results in out"),
    ],
)
def test_bad_input_gets_one_line(cli, tmp_path, line, cause):
    done = cli(line)
    assert (done.status, done.out, len(done.err.splitlines())) == (2, "", 1)
    assert cause in done.err and not (tmp_path / "out").exists()
