from dataclasses import fields

import numpy as np
import pytest

from minicl import from_arrays, load_dataset
from minicl.cli import make_parser
from minicl.data import Choices
from minicl.data.own.choices import OPTIONS
from tests.data import files as f
from tests.helpers import stored_runs, tables

TABLE = "mass,kind\n" + "1,7\n9,20\n" * 5


def table(out):
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in out.splitlines()]
    return {row[0]: row[1:] for row in rows if row}


def test_list_says_what_is_here(cli, tmp_path):
    f.write(tmp_path / "d" / "svhn", f.SVHN)
    rows = table(cli("data list --data-dir", tmp_path / "d").out)
    assert rows["svhn"][:2] == ["73,257 + 26,032", "10"]
    here = [rows[name][-1] for name in ("mnist", "fashion-mnist", "svhn")]
    assert here == ["built in", "none", str(tmp_path / "d" / "svhn")]


def test_download_from_a_mirror(cli, server, tmp_path):
    server.publish("svhn", f.SVHN)
    server.fault = "html"
    failed = cli("data download SVHN --data-dir d --mirror", server.url)
    assert failed.status == 2
    assert f"could not download {server.url}/svhn/train_32x32.mat" in failed.err
    server.fault = None
    done = cli("data download SVHN --data-dir d --mirror", server.url)
    assert "5 training and 2 test examples of shape (32, 32, 3)" in done.out
    assert (tmp_path / "d/svhn/test_32x32.mat").read_bytes() == f.SVHN["test_32x32.mat"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("data download imagenet", "must be one of mnist, fashion-mnist"),
        ("data show fashion-mnist", "minicl data download fashion-mnist"),
        ("data show svhn --image-size 8", "applies to your own files"),
        ("data show absent.csv", "absent.csv is not a file"),
    ],
)
def test_mistakes(cli, line, message):
    result = cli(line)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_show_counts_each_class(cli, tmp_path):
    f.write(tmp_path, {"a.csv": TABLE})
    out = cli("data show a.csv --label-column kind").out
    assert table(out)["7"] == table(out)["20"] == ["4", "1"]
    assert out.split()[-1] == from_arrays([[1], [9]] * 5, [0, 1] * 5).digest


def test_a_table_trains_when_permuted_and_is_refused_for_rotation(cli, tmp_path):
    f.write(tmp_path, {"a.csv": "a,b,label\n" + "1,2,cat\n9,7,dog\n" * 40})
    line = "run --dataset a.csv --widths 16 --tasks 2 --backend numpy --lr 0.5 --out"
    assert "use the permuted scenario" in cli(line, "refused").err
    assert cli(line, "out", "--scenario", "permuted").status == 0
    assert {run["metrics"]["AA"] for run in stored_runs(tmp_path / "out")} == {1}


def test_show_gives_each_decision_with_its_option_and_some_examples(cli, tmp_path):
    f.write(
        tmp_path,
        {"a.csv": "nr,mass,kind\n" + "".join(f"{i},{i % 2}.5,{i % 2}x\n" for i in range(10))},
    )
    out = cli("data show a.csv --test-set 0.4 --scale 2").out
    assert "left out:    columns that number the rows: nr  [--features]" in out
    assert "scaling:     divided by 2  [--scale]" in out
    assert tables(out) == [
        [{"label": "0x", "feature 1": "0.25"}, {"label": "1x", "feature 1": "0.75"}],
        [{"class": name, "training": "3", "test": "2"} for name in ("0x", "1x")],
    ]


def test_every_choice_has_its_flag_and_its_topic():
    names = {field.name for field in fields(Choices)}
    assert names == set(OPTIONS.values())
    for line in ("data show a", "run"):
        assert names <= set(vars(make_parser().parse_args(line.split())))


def test_a_contact_sheet_has_each_image_under_its_label(cli, figures, tmp_path):
    f.write(tmp_path, {"a.npz": f.npz(x=f.COLOUR[:6], y=["$a^$", "b"] * 3), "a.csv": TABLE})
    assert cli("data show a.npz --sheet sheet.png").status == 0
    (axes,) = figures["sheet"].axes
    assert [text.get_text() for text in axes.texts] == ["$a^$", "$a^$", "b", "b"]
    for text, image in zip(axes.texts, axes.images, strict=True):
        (i,) = np.flatnonzero((np.rint(255 * image.get_array()) == f.COLOUR).all(axis=(1, 2, 3)))
        assert i % 2 == (text.get_text() == "b") and not text.get_parse_math()
        assert text.get_position()[0] == image.get_extent()[0]
    assert "would be overwritten" in cli("data show a.npz --sheet sheet.png").err
    assert "needs images" in cli("data show a.csv --label-column kind --sheet table.png").err


def test_a_run_says_how_its_data_was_read_and_records_it(run, tmp_path):
    done = run("--tasks 1 --scale 128")
    (line,) = [line for line in done.err.splitlines() if "data show" in line]
    assert "images of 6x6" in line and "divided by 128" in line and "divided" not in done.out
    (stored,) = stored_runs(tmp_path / "out")
    assert stored["data_description"] == load_dataset("tiny.npz", scale=128).description
