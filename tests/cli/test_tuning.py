"""Lists of values, and choosing among them on validation data."""

import numpy as np
import pytest

from tests.helpers import stored_runs, tables

LEARNS = "--tasks 1 --widths 32 --validation 0.25"


def settings(folder, *names):
    return [tuple(run["config"][name] for name in names) for run in stored_runs(folder)]


def test_every_number_takes_a_list_and_an_option_varies_only_where_it_applies(run, tmp_path):
    run("--tasks 1 --strategy naive si --epochs 1 2 --option damping=0.5 1e1")
    assert settings(tmp_path / "out", "strategy", "epochs", "options") == [
        ("naive", 1, []),
        ("naive", 2, []),
        *[("si", epochs, [f"damping={d}"]) for epochs in (1, 2) for d in ("0.5", "1e1")],
    ]


def test_each_strategy_s_best_on_validation_data_is_tested_over_the_seeds(run, tmp_path):
    line = "--tasks 2 --strategy naive l2 --lr 0.001 0.3 1e9 --strength 0.01 2 --seeds 3 4"
    done = run(f"{line} --tune --validation 0.25")
    trials = stored_runs(tmp_path / "out/tuning")
    assert {(r["config"]["validation"], r["config"]["seed"]) for r in trials} == {(0.25, 3)}
    expected = []
    for strategy in ("l2", "naive"):
        rivals = [r for r in trials if r["config"]["strategy"] == strategy]
        best = max(rivals, key=lambda r: r["metrics"]["AA"])["config"]
        expected += [(strategy, best["lr"], best["strength"], 0.0, seed) for seed in (3, 4)]
    names = "strategy", "lr", "strength", "validation", "seed"
    assert settings(tmp_path / "out", *names) == expected
    assert [(r["candidates"], r["diverged"]) for r in tables(done.out)[0]] == [
        ("6", "2"),
        ("3", "1"),
    ]
    assert (
        "training"
        not in run(f"{line} --tune --validation 0.25").err.split("Testing the winners")[1]
    )


def test_the_test_set_has_no_say_in_tuning(run, tmp_path):
    data = dict(np.load(tmp_path / "tiny.npz"))
    np.savez(tmp_path / "wrong.npz", **data | {"y_test": (data["y_test"] + 1) % 3})
    for name in ("tiny", "wrong"):
        run(f"{LEARNS} --epochs 20 --lr 1e-6 0.1 --tune --dataset {name}.npz --out {name}")
        assert settings(tmp_path / name, "lr") == [(0.1,)]
    assert stored_runs(tmp_path / "wrong")[0]["metrics"]["AA"] < 0.2  # the other rate gets a third


def test_only_the_named_settings_compete_and_a_winner_at_the_edge_is_pointed_out(run, tmp_path):
    done = run(f"{LEARNS} --epochs 20 21 --lr 1e-6 1e-5 0.1 --tune lr --tune-seeds 5 6")
    assert settings(tmp_path / "out", "epochs", "lr", "seed") == [(20, 0.1, 0), (21, 0.1, 0)]
    assert len(stored_runs(tmp_path / "out/tuning")) == 12
    assert "the best lr is the largest that was tried, 0.1" in done.err


def test_tuning_again_keeps_one_winner_for_each_method(run, tmp_path):
    line = f"{LEARNS} --epochs 20 --seeds 0 1 --tune --strategy"
    run(f"{line} l2 --lr 1e-6 1e-5")
    run(f"{line} naive --lr 1e-6 0.1")
    assert "has been beaten" in run(f"{line} l2 --lr 0.1").err
    run(f"{line} naive --lr 1e-7 1e-8")  # the earlier winner is better than these
    assert settings(tmp_path / "out", "strategy", "lr") == [("l2", 0.1)] * 2 + [("naive", 0.1)] * 2
    assert settings(tmp_path / "out/dropped", "strategy", "seed") == [("l2", 0), ("l2", 1)]
    (rows,) = tables((tmp_path / "out/tuning/chosen.md").read_text(encoding="utf-8"))
    chosen = {row["for"]: row["chosen"] for row in rows}
    assert chosen == {"strategy l2": "lr 0.1", "strategy naive": "lr 0.1"}


def test_an_option_of_the_scenario_is_not_tuned(run, tmp_path):
    source = "import minicl\ndef pair(data, angle=0): return minicl.rotated(data, [0, angle])"
    (tmp_path / "own.py").write_text(source)
    run("--scenario own.py:pair --option angle=1 90 --lr 0.1 0.2 --tune --save-model")
    assert sorted(settings(tmp_path / "out", "options")) == [(["angle=1"],), (["angle=90"],)]
    assert len(list(tmp_path.glob("out/**/model.npz"))) == 2


def test_grow_tunes_each_schedule(cli, run, figures, tmp_path):
    line = "--schedules shallow deep --blocks 1 2 --epochs 9 --batch-size 4"
    line += " --lr 1e-6 0.02 --lr-floor 0 --tune"
    done = cli(f"grow --backend numpy --dataset tiny.npz --validation 0.25 --out g {line}")
    assert [(row["for"], row["chosen"]) for row in tables(done.out)[0]] == [
        ("shallow", "lr 0.02"),
        ("deep", "lr 0.02"),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--tune", "nothing to tune"),
        ("--tune --widths 4 8", "nothing to tune"),
        ("--tune rate --lr 0.1 0.2", "no setting or option rate"),
        ("--tune-seeds 1", "needs --tune"),
        ("--tune --lr 0.1 0.2 --validation 0", "above 0"),
        ("--tune --lr 0.1 0.2 --baseline replay", "no run has replay"),
        ("--lr-decay 1 0", "decay"),
        ("--dropout 0 1", "dropout"),
    ],
)
def test_a_plan_that_makes_no_sense_is_refused(run, tmp_path, line, cause):
    assert cause in run(line, status=2).err and not (tmp_path / "out").exists()
