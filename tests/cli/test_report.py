"""Reports: paired intervals, captions, formats, and joining and dropping runs."""

import numpy as np
from scipy import stats

from minicl.tables import latex_table
from tests.experiments.tiny import save_tiny
from tests.helpers import stored_runs, tables


def seeds_in(folder):
    return [run["config"]["seed"] for run in stored_runs(folder)]


def test_the_intervals_are_those_of_a_paired_t_test(run, tmp_path):
    line = "--tasks 2 --lr 0.5 --widths 6 8 --strategy"
    run(f"{line} replay --seeds 0 1 2 3")
    done = run(f"{line} naive --seeds 1 2 3 4 --baseline replay")
    AA = {
        (r["config"]["strategy"], r["config"]["width"], r["config"]["seed"]): r["metrics"]["AA"]
        for r in stored_runs(tmp_path / "out")
    }
    for width, row in zip((6, 8), tables(done.out)[1], strict=True):
        sides = [[100 * AA[name, width, s] for s in (1, 2, 3)] for name in ("naive", "replay")]
        low, high = stats.ttest_rel(*sides).confidence_interval()
        star = " *" * bool(low > 0 or high < 0)
        assert row["AA"] == f"{(low + high) / 2:+.1f} ± {(high - low) / 2:.1f}{star}"
        assert (row["baseline"], row["seeds"]) == ("strategy replay", "3")


def test_every_plot_says_which_data_it_shows_and_what_its_spread_is(run, figures):
    line = "--tasks 2 --strategy naive l2 --widths 4 6 --lr 0.1 0.2 --eval-every 1"
    run(f"{line} --seeds 0 1 --validation 0.25", plots=True)
    bars, bands = (f"Validation data. {s}: mean ± 1 SD over 2 seeds." for s in ("Bars", "Bands"))
    assert {name: figure.get_supxlabel() for name, figure in figures.items()} == {
        **dict.fromkeys(["strategies", "forgetting", "against-lr"], bars),
        **dict.fromkeys(["by_task", "learning_curves"], bands),
        "accuracy_matrix": "Validation data. Mean over 2 seeds.",
        "measured-train_loss": bands.replace("Validation data", "Logged in training"),
    }
    assert all(axes.collections for axes in figures["learning_curves"].axes[:6])


def test_formats_are_real_and_are_kept_up_to_date(cli, run, tmp_path):
    run("--tasks 1 --format latex")
    table = tmp_path / "out/table-results.tex"
    assert "$\\pm$" not in table.read_text(encoding="utf-8")
    run("--tasks 1 --seeds 1")
    AA = [100 * stored["metrics"]["AA"] for stored in stored_runs(tmp_path / "out")]
    assert f"{np.mean(AA):.1f} $\\pm$ {np.std(AA, ddof=1):.1f}" in table.read_text(encoding="utf-8")
    assert cli("report out --format PDF svg").status == 0
    assert (tmp_path / "out/forgetting.pdf").read_bytes().startswith(b"%PDF")
    assert b"<svg" in (tmp_path / "out/forgetting.svg").read_bytes()


def test_users_text_stays_text_in_latex(tmp_path):
    text = latex_table(["a_b", "%"], [["[1]", r"\input{x} & $~^#"], ["*", "-1.5 ± 2"]], "one\ntwo")
    assert text.startswith("% one\n% two\n") and r"a\_b & \% \\" in text
    assert r"{[}1{]} & \textbackslash{}input\{x\} \& \$\textasciitilde{}" in text
    assert r"{*} & $-$1.5 $\pm$ 2 \\" in text


def test_folders_are_joined_with_their_models_and_left_as_they_were(cli, run, figures, tmp_path):
    run("--tasks 1 --seeds 0 1 --out a")
    run("--tasks 1 --seeds 1 2 --out b --save-model")
    run("--tasks 1 --seeds 0 --out c --epochs 2")
    before = {path: path.read_bytes() for path in tmp_path.glob("[abc]/*.*")}
    done = cli("report a b c --out all")
    assert [(row["epochs"], row["seeds"]) for row in tables(done.out)[0]] == [
        ("1", "3"),
        ("2", "1"),
    ]
    models = [stored.get("model") for stored in stored_runs(tmp_path / "all")]
    assert [(tmp_path / "all" / model).exists() for model in models if model] == [True] * 2
    assert before == {path: path.read_bytes() for path in tmp_path.glob("[abc]/*.*")}

    save_tiny(tmp_path / "tiny.npz", seed=1)
    run("--tasks 1 --seeds 7 --out d")
    assert "other contents of tiny" in cli("report a d --out mixed").err
    assert not (tmp_path / "mixed").exists()


def test_dropped_runs_leave_the_report_but_are_not_lost(cli, run, figures, tmp_path):
    run("--tasks 1 --seeds 0 1 2 --lr 0.1 0.2 --save-model")
    everything = stored_runs(tmp_path / "out")
    assert "no run has seed=9" in cli("report out --drop seed=9").err
    assert "Dropped 2 " in cli("report out --drop lr=0.10 seed=0 seed=2").err
    assert seeds_in(tmp_path / "out") == [1, 0, 1, 2] and seeds_in(tmp_path / "out/dropped") == [
        0,
        2,
    ]
    assert cli("report out out/dropped --out back").status == 0
    assert stored_runs(tmp_path / "back") == everything
    assert all((tmp_path / "back" / stored["model"]).exists() for stored in everything)


def test_dropping_an_edited_method_s_runs_lets_its_new_version_in(cli, run, figures, tmp_path):
    line = "--tasks 1 --strategy naive own.py:Own"
    for version in (1, 2, 3):
        text = f"from minicl import Strategy\nclass Own(Strategy): version = {version}"
        (tmp_path / "own.py").write_text(text)
        if version > 1:
            run(line, status=2)
            assert cli("report out --drop Own").status == 0
        run(line)
    folders = [tmp_path / "out" / name for name in ("", "dropped", "dropped-2")]
    assert len({stored_runs(f)[-1]["plugins"].get("own.py:Own") for f in folders}) == 3


def test_no_plot_or_table_outlives_the_runs_that_it_shows(cli, run, figures, tmp_path):
    run("--tasks 1 --seeds 0 1 --lr 0.1 0.2 --format pdf tex", plots=True)
    (tmp_path / "out/table-mine.tex").touch()
    files = {path.name for path in tmp_path.glob("out/*.*")}
    cli("report out --drop lr=0.1")
    gone = files - {path.name for path in tmp_path.glob("out/*.*")}
    assert gone == {"against-lr.png", "against-lr.pdf", "table-paired.tex"}
    cli("report out --drop seed=0 seed=1")
    assert [path.name for path in tmp_path.glob("out/*.[pt]*")] == ["table-mine.tex"]
    assert cli("report out out/dropped --out out").status == 0
    assert len(stored_runs(tmp_path / "out")) == 4
