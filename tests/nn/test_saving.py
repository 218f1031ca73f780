import numpy as np
import pytest

from minicl import InputError, load_model, mlp, save_model
from minicl.nn import LeakyReLU, Linear, Sequential, Tanh, load_parameters
from tests.helpers import assert_same_parameters


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_model_comes_back_whole(xp, tmp_path, dtype):
    model = mlp([3, 5], 12, 2, np.array([2, 4]), 7, activation="tanh", bias=False, alpha=0.5)
    x = np.ones((2, 5), dtype)
    expected = model.astype(dtype)(x, task=1)
    save_model(model.to(xp), tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert_same_parameters(loaded, model)
    np.testing.assert_array_equal(loaded(x, task=1), expected, strict=True)


def test_any_network_loads_into_its_twin(xp, tmp_path):
    a, b = (Sequential([Linear.random(2, 3, np.random.default_rng(s)), Tanh()]) for s in (0, 1))
    save_model(a, tmp_path / "a.npz", notes={"epoch": 3})
    assert load_parameters(b.to(xp), tmp_path / "a.npz") == {"epoch": 3}
    assert_same_parameters(a, b)
    with pytest.raises(InputError, match="load_parameters"):
        load_model(tmp_path / "a.npz")


def test_a_mismatch_changes_nothing(tmp_path):
    save_model(mlp(4, 8, seed=1), tmp_path / "m.npz")
    model = mlp(5, 8)
    with pytest.raises(InputError, match=r"hidden1.W is \(8, 4\) in .* but \(8, 5\)"):
        load_parameters(model, tmp_path / "m.npz")
    assert_same_parameters(model, mlp(5, 8))


def test_damaged_and_pickled_files_are_refused(tmp_path):
    save_model(mlp(4, 8), tmp_path / "whole.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "whole.npz").read_bytes()[:500])
    np.savez(tmp_path / "pickled.npz", **np.load(tmp_path / "whole.npz"), extra=np.array([{}]))
    for name in ("cut.npz", "pickled.npz", "missing.npz"):
        with pytest.raises(InputError, match=name):
            load_model(tmp_path / name)


@pytest.mark.parametrize("swapped", [Tanh(), LeakyReLU(0.5)])
def test_a_swapped_layer_is_not_silently_swapped_back(tmp_path, swapped):
    model = mlp(4, 8, activation="leaky-relu")
    model.children["activation1"] = swapped
    save_model(model, tmp_path / "m.npz")
    with pytest.raises(InputError, match="load_parameters"):
        load_model(tmp_path / "m.npz")


def test_notes_that_json_cannot_hold(tmp_path):
    with pytest.raises(InputError, match="notes"):
        save_model(mlp(4, 8), tmp_path / "m.npz", notes=object())
