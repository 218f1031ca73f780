"""The models that a sweep saves, and `minicl predict`."""

import numpy as np
import pytest
from PIL import Image

from minicl import load_model, mlp, save_model, theory
from minicl.experiments import SavedModel
from tests.helpers import stored_runs

NEAREST = """
import numpy as np
from minicl import Hook

class Nearest(Hook):
    def after_training(self, lesson):
        self.means = np.stack([lesson.x[lesson.y == k].mean(axis=0) for k in range(3)])

    def class_scores(self, network, x, task):
        return -((x[:, None] - self.means) ** 2).sum(axis=2)
"""


def share_right(done, tmp_path):
    assert done.status == 0, done.err
    return np.mean(np.array(done.out.split(), int) == np.load(tmp_path / "tiny.npz")["y_test"])


@pytest.mark.parametrize(
    "line",
    ["--pad 1 --standardise --dropout 0.2", "--network dense --blocks 1 2", "--alphas 0.5"],
)
def test_each_saved_model_scores_what_the_run_recorded(cli, run, tmp_path, line):
    run(f"--tasks 2 --lr 0.1 --epochs 2 --save-model each-task {line}")
    (stored,), (folder,) = stored_runs(tmp_path / "out"), (tmp_path / "out/models").iterdir()
    for model, after in [(folder / "task1.npz", 0), (folder / "task2.npz", 1), ("out", 1)]:
        done = cli("predict", model, "tiny.npz", "--task", 1)
        assert share_right(done, tmp_path) == pytest.approx(stored["accuracy"][after][0])


def test_a_table_s_classes_come_back_by_name_with_its_scaling(cli, run, tmp_path):
    rng, names = np.random.default_rng(0), ["wren", "Great Tit"]
    rows = [
        f"{site},{1000 + 50 * k + rng.normal():.2f},{rng.normal():.2f},{names[k]}"
        for site in ("north", "south")
        for k in [0, 1] * 20
    ]
    (tmp_path / "birds.csv").write_text("\n".join(["site,mass,noise,label", *rows]))
    run("--dataset birds.csv --task-column site --lr 0.5 --epochs 5 --save-model")
    assert stored_runs(tmp_path / "out")[0]["tasks"] == ["north", "south"]
    (tmp_path / "new.csv").write_text("noise;mass\n0;1050\n0;1000\n")
    assert cli("predict out new.csv").out.splitlines() == ["Great Tit", "wren"]
    assert SavedModel(tmp_path / "out").predict([[1000, 0]]) == ["wren"]


def test_split_tasks_give_the_classes_own_names(cli, run, tmp_path):
    for k, name in enumerate(["a", "b", "c", "d"]):
        (tmp_path / "shapes" / name).mkdir(parents=True)
        for i in range(10):
            image = np.full((4, 4), i, np.uint8)
            image[k] = 255
            Image.fromarray(image).save(tmp_path / f"shapes/{name}/{i}.png")
    line = "--dataset shapes --class-order d a b c --tasks 2 --lr 0.5 --epochs 30 --save-model"
    run(f"{line} --setting task")
    assert "give --task" in cli("predict out shapes/d/0.png").err
    assert cli("predict out shapes/d/0.png shapes/a/0.png --task 1").out.split() == ["d", "a"]
    assert cli("predict out shapes/c --task 2").out.split() == ["c"] * 10
    run(f"{line} --setting class --strategy joint --out class")
    assert cli("predict class", *(f"shapes/{n}/0.png" for n in "abcd")).out.split() == [*"abcd"]
    lines = cli("predict class shapes --files").out.splitlines()
    assert [line.split("\t")[0] for line in lines] == [line[-7] for line in lines] and len(
        lines
    ) == 40
    run(f"{line} --setting domain --out domain")
    assert cli("predict domain shapes/c/0.png").out == "a or c\n"


def test_a_hook_s_own_classifier_is_saved_with_the_model(cli, run, tmp_path):
    (tmp_path / "own.py").write_text(NEAREST)
    run("--tasks 1 --lr 1e-6 --hook own.py:Nearest --save-model")
    assert cli("predict out tiny.npz").status == 2
    assert share_right(cli("predict out tiny.npz --plugins"), tmp_path) > 0.95


def test_the_theory_works_on_the_models_after_two_tasks(run, tmp_path):
    run("--tasks 2 --lr 0.1 --save-model each-task")
    old, new = map(load_model, sorted(tmp_path.glob("out/models/*/task*.npz")))
    x = np.random.default_rng(0).random((20, 36), dtype=np.float32)
    drift = np.linalg.norm(new(x) - old(x), axis=1).max()
    assert 0 < drift <= theory.certificate(theory.compare(old, new, x)).value


def test_asking_for_the_model_later_adds_it_to_the_same_run(run, tmp_path):
    run("--tasks 2 --joint")
    (before,) = stored_runs(tmp_path / "out")
    run("--tasks 2 --save-model")
    (after,) = stored_runs(tmp_path / "out")
    assert after["metrics"] == before["metrics"] and (tmp_path / "out" / after["model"]).exists()
    assert "Reusing 1" in run("--tasks 2").err and stored_runs(tmp_path / "out") == [after]


def test_a_model_from_save_model_predicts_too(cli, tmp_path):
    model, x = mlp(5, 4, classes=3), np.random.default_rng(0).normal(0, 9, (30, 5))
    save_model(model, tmp_path / "plain.npz")
    np.save(tmp_path / "x.npy", x)
    expected = model(x.astype(np.float32)).argmax(axis=1).astype(str).tolist()
    assert cli("predict plain.npz x.npy").out.split() == expected


def test_mistakes_get_one_line(cli, run, tmp_path):
    run("--tasks 1 --out none")
    run("--tasks 1 --seeds 0 1 --save-model")
    model = stored_runs(tmp_path / "out")[0]["model"]
    np.save(tmp_path / "small.npy", np.ones((2, 5)))
    for line, cause in [
        ("gone tiny.npz", "no file or folder"),
        ("none tiny.npz", "train with --save-model"),
        ("out tiny.npz", "holds 2 models"),
        ("tiny.npz tiny.npz", "tiny.npz"),
        (f"out/{model} small.npy", "shape"),
        (f"out/{model} tiny.npz --task 2", "no task 2"),
    ]:
        done = cli(f"predict {line}")
        assert (done.status, done.out, done.err.count("\n")) == (2, "", 1) and cause in done.err
