"""Which tasks a sweep has: angles, class orders, datasets and a table's column."""

import json

import numpy as np
import pytest

from tests.experiments.tiny import save_tiny
from tests.helpers import stored_runs, tables


def task_names(folder):
    return [run["tasks"] for run in stored_runs(folder)]


def test_any_angles_and_the_usual_ones_are_one_run(run, tmp_path):
    run("--angles 0 -15 200")
    assert task_names(tmp_path / "out") == [["0°", "-15°", "200°"]]
    run("--tasks 2 --out usual")
    assert "Reusing 1" in run("--angles 0 22.5 --out usual").err


def test_a_class_order_is_given_or_follows_the_seed(run, tmp_path):
    x, y = np.arange(60.0).reshape(-1, 1), np.arange(60) % 6
    np.savez(tmp_path / "six.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    line = "--dataset six.npz --tasks 3 --class-order"
    run(f"{line} 5 0 4 1 3 2")
    assert task_names(tmp_path / "out") == [["5/0", "4/1", "3/2"]]
    run(f"{line} random --seeds 0 1 --widths 4 6 --out random")
    first, second, *again = task_names(tmp_path / "random")
    assert first != second and again == [first, second]
    assert sorted("/".join(first).split("/")) == [*"012345"]


def test_several_datasets_are_a_task_each(run, tmp_path):
    save_tiny(tmp_path / "other.npz", seed=1)
    run("--dataset other.npz tiny.npz --test-size 8")
    (stored,) = stored_runs(tmp_path / "out")
    assert stored["tasks"] == ["other", "tiny"] and not np.any(np.array(stored["accuracy"]) * 8 % 1)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--angles 0 10 --tasks 3", "leave out --tasks"),
        ("--angles 0 nan", "finite"),
        ("--angles 0 10 --scenario permuted", "is for the rotated scenario"),
        ("--class-order 0 1 7 --tasks 1", "7"),
        ("--class-order random --scenario permuted", "is for the split scenario"),
        ("--test-size 0", "test size"),
    ],
)
def test_tasks_that_cannot_be_made_are_refused(run, tmp_path, line, cause):
    assert cause in run(line, status=2).err and not (tmp_path / "out").exists()


def test_a_long_sequence_is_summed_up_and_tests_only_what_is_needed(run, figures, tmp_path):
    done = run("--tasks 25 --test-on needed --seeds 0 1", plots=True)
    assert done.err.count("pass 360") == 1 and "--angles" in done.err
    assert max(map(len, done.out.splitlines())) < 130
    json.loads((tmp_path / "out/results.json").read_text(), parse_constant=pytest.fail)  # no NaN
    R = np.array([stored["accuracy"] for stored in stored_runs(tmp_path / "out")], dtype=float)
    assert np.isfinite(R[0]).sum() == 2 * 25 - 1
    learned = 100 * R.diagonal(axis1=1, axis2=2)
    assert tables(done.out)[1][0]["tasks 21-25"].startswith(f"{learned[:, 20:].mean():.1f} ±")
    axes = figures["by_task"].axes[0]
    np.testing.assert_allclose(axes.lines[0].get_ydata(), learned.mean(axis=0))
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx(max(learned.mean(axis=0) + learned.std(axis=0, ddof=1)))


def test_a_stream_joins_the_tasks_that_the_other_flags_choose(cli, tmp_path):
    save_tiny(tmp_path / "tiny.npz")
    line = "run --backend numpy --dataset tiny.npz --widths 4 --scenario stream --angles 0 90"
    done = cli(f"{line} --blur 0 1 --eval-every 1 --out out")
    assert task_names(tmp_path / "out") == [["0°", "90°"]] * 2
    assert tables(done.out)[0][0].keys() >= {"blur", "OA", "min-ACC", "WC-ACC"}
    assert "leave out --epochs" in cli(f"{line} --epochs 5").err
