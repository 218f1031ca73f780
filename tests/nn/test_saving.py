import numpy as np
import pytest

from minicl import InputError, load_model, mlp, residual_mlp, resnet, save_model, to_host
from minicl.growth import grow
from minicl.nn import LeakyReLU, Linear, Sequential, Tanh, load_parameters, load_state
from tests.helpers import assert_same_arrays, assert_same_parameters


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


@pytest.mark.parametrize(
    "make",
    [
        lambda: residual_mlp(12, 4, 2, [2, 3], seed=1, T=2, batch_norm=True),
        lambda: resnet((3, 4), 10, [2, 3], seed=1, widths=(2, 3), T=2),
    ],
)
@pytest.mark.parametrize("blocks", [2, 5])
def test_a_residual_network_comes_back_as_it_has_grown(xp, tmp_path, make, blocks):
    model, x = make().astype(np.float64), np.random.default_rng(0).standard_normal((4, 12))
    grow(model, blocks, "random")
    model.subnetwork(1).forward(x)  # which moves the running statistics
    expected = model(x, task=1)
    save_model(model.to(xp), tmp_path / "m.npz")
    loaded = load_model(tmp_path / "m.npz")
    assert_same_arrays(loaded, model)
    np.testing.assert_array_equal(loaded(x, task=1), expected, strict=True)


@pytest.mark.parametrize(
    ("name", "setting"),
    [("stage1.block0", "h"), ("stem", "stride"), ("stem", "padding"), ("norm", "eps")],
)
def test_a_changed_setting_is_not_silently_changed_back(tmp_path, name, setting):
    model = resnet((4, 4), 4, widths=[2])
    setattr(dict(model.walk())[name], setting, 2)
    save_model(model, tmp_path / "m.npz")
    with pytest.raises(InputError, match="load_parameters"):
        load_model(tmp_path / "m.npz")


@pytest.mark.parametrize("depths", [(2, 3), (1, 2)])
def test_stages_of_different_depths_can_be_saved_but_not_rebuilt(tmp_path, depths):
    model = resnet((4, 4), 10, widths=[1, 2])
    first, second = model.children["stage1"], model.children["stage2"]
    first.set_functions(first.fs[: depths[0]])
    grow(second, depths[1])
    save_model(model, tmp_path / "m.npz")
    with pytest.raises(InputError, match="load_parameters"):
        load_model(tmp_path / "m.npz")


def test_state_comes_back_with_its_arrays(xp, tmp_path):
    v, counts = np.array([[0.1, 0.2]], np.float32), np.arange(3)
    state = {"head.W": {"v": xp.asarray(v), "t": np.int64(7)}, "more": [xp.asarray(counts), "a"]}
    save_model(mlp(4, 8), tmp_path / "m.npz", state=state)
    loaded = load_state(tmp_path / "m.npz", xp)
    assert (loaded["head.W"]["t"], loaded["more"][1]) == (7, "a")
    for ours, expected in [(loaded["head.W"]["v"], v), (loaded["more"][0], counts)]:
        assert isinstance(ours, xp.ndarray)
        np.testing.assert_array_equal(to_host(ours), expected, strict=True)
    assert load_model(tmp_path / "m.npz").parameters()["head.W"].dtype == np.float32


@pytest.mark.parametrize("bad", [object(), np.array([{}]), {1, 2}])
def test_state_that_cannot_be_saved_spoils_no_file(tmp_path, bad):
    save_model(mlp(4, 8), tmp_path / "m.npz")
    with pytest.raises(InputError, match="state"):
        save_model(mlp(4, 8), tmp_path / "m.npz", state={"bad": bad})
    assert load_state(tmp_path / "m.npz") is None
