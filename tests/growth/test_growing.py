from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minicl import SGD, InputError, mlp, residual_mlp, resnet, to_host
from minicl.growth import grow, parents
from minicl.nn import Linear, Residual, Sequential, Stage, Tanh, stages
from tests.helpers import assert_same_arrays, on_host

X = np.random.default_rng(0).standard_normal((6, 12))
METHODS = ["clone", "zero", "random"]


def used(model):
    """In float64, and with running statistics that are no longer the initial ones."""
    model.astype(np.float64).forward(X)
    return model


def dense():
    return used(residual_mlp(12, 4, 2, 3, batch_norm=True))


def convolutional():
    return used(resnet((3, 4), 10, 3, widths=(2, 3)))


def numbered(blocks, entry=None):
    """A stage whose block n multiplies by n."""
    return Stage([Linear(np.array([[float(n)]])) for n in range(blocks)], T=3, entry=entry)


def numbers(stage):
    return [f.params["W"].item() for f in stage.fs]


@pytest.mark.parametrize(
    ("shallow", "blocks", "lineage"),
    [(3, None, [0, 0, 1, 1, 2, 2]), (3, 5, [0, 0, 1, 1, 2]), (1, 3, [0, 0, 0]), (2, 2, [0, 1])],
)
def test_cloning_repeats_blocks_and_shortens_the_step(xp, shallow, blocks, lineage):
    stage = numbered(shallow).to(xp)
    grow(stage, blocks)
    h = 3 / len(lineage)
    assert numbers(stage) == lineage
    assert [block.h for block in stage.children.values()] == [h] * len(lineage)
    assert stage(xp.ones((1, 1))).item() == pytest.approx(np.prod([1 + h * n for n in lineage]))


@given(st.integers(1, 40), st.integers(0, 40))
def test_a_clones_parent_was_at_work_at_its_time(shallow, added):
    deep = shallow + added
    lineage = parents(shallow, deep)
    assert len(lineage) == deep and set(lineage) == set(range(shallow))
    assert all(n / shallow <= j / deep < (n + 1) / shallow for j, n in enumerate(lineage))


def test_the_block_after_an_entry_block_is_cloned_in_its_place():
    """So blocks (0, 1, 2) become (0, 1, 1, 1, 2, 2), as in the authors' code."""
    entry = Residual(Linear(np.zeros((1, 1))), h=0.7)
    stage = Stage(numbered(3).fs[1:], T=3, entry=entry)
    grow(stage)
    assert [block.f.params["W"].item() for block in stage.children.values()] == [0, 1, 1, 1, 2, 2]
    assert [block.h for block in stage.children.values()] == [0.7] + [0.6] * 5


def test_two_doublings_take_resnet_20_to_74():
    model, deep = (resnet(depth=depth, widths=(1, 2, 3)) for depth in (20, 74))
    grow(model)
    grow(model)
    ours, expected = ({k: a.shape for k, a in m.arrays().items()} for m in (model, deep))
    assert ours == expected
    assert [stage.h for stage in stages(model).values()] == [3 / 12, 3 / 11, 3 / 11]


def test_clones_take_the_running_statistics_with_them():
    model = dense()
    before = model.children["stage1"].copy().fs
    grow(model)
    for f, n in zip(model.children["stage1"].fs, [0, 0, 1, 1], strict=True):
        assert_same_arrays(f, before[n])


@pytest.mark.parametrize("method", METHODS)
def test_no_two_arrays_share_memory_and_back_ends_agree(xp, method):
    model, twin = convolutional().to(xp), convolutional()
    for network in (model, twin):
        grow(network, 3, method)
    arrays = model.arrays().values()
    assert all(isinstance(a, xp.ndarray) and a.dtype == np.float64 for a in arrays)
    assert not any(xp.may_share_memory(a, b) for a, b in combinations(arrays, 2))
    assert_same_arrays(model, twin)


@pytest.mark.parametrize("make", [dense, convolutional])
@pytest.mark.parametrize("blocks", [None, 5])
def test_zero_insertion_keeps_the_function(xp, make, blocks):
    model, x = make().to(xp), xp.asarray(X)
    before = model.copy()
    grow(model, blocks, "zero")
    assert {stage.depth for stage in stages(model).values()} == {blocks or 4}
    for run in (lambda network: network(x), lambda network: network.forward(x)[0]):
        np.testing.assert_allclose(to_host(run(model)), to_host(run(before)), atol=1e-12)


@pytest.mark.parametrize(("make", "kind"), [(dense, "linear"), (convolutional, "conv")])
def test_a_zero_block_learns_its_last_layer_first_and_then_the_rest(make, kind):
    model, moves = make(), []
    grow(model, method="zero")
    for _ in range(2):
        _, grads = model.backward(*model.forward(X))
        moves.append([grads[f"stage1.block1.f.{kind}{i}.W"].any() for i in (1, 2)])
        SGD(0.1).step(model.parameters(), grads)
    assert moves == [[False, True], [True, True]]


def test_random_blocks_are_drawn_as_at_the_start_and_by_the_seed():
    from scipy.stats import kstest

    def new_blocks(seed):
        model = used(resnet((3, 4), 6, 3, widths=[4]))
        for param in model.parameters().values():
            param += 5
        grow(model, method="random", seed=seed)
        return model.children["stage1"].fs[1::2]

    blocks = [*new_blocks(0), *new_blocks(1)]
    weights = np.ravel([f.arrays()[f"conv{i}.W"] for f in blocks for i in (1, 2)])
    assert kstest(weights, "uniform", (-1 / 6, 2 / 6)).pvalue > 1e-3  # the fan-in is 36
    assert len(set(weights)) == len(weights)
    norm = blocks[0].children["norm2"].arrays()
    assert [set(norm[name]) for name in ("gamma", "beta", "mean", "var")] == [{1}, {0}, {0}, {1}]
    assert_same_arrays(new_blocks(0)[0], blocks[0])


@pytest.mark.parametrize("method", METHODS)
def test_origins_say_where_each_old_parameter_went(xp, method):
    model = convolutional().to(xp)
    before = on_host(model)
    origins, after = grow(model, 3, method), on_host(model)
    for name, origin in origins.items():
        np.testing.assert_array_equal(after[name], origin.factor * before[origin.name])
    assert {origin.name for origin in origins.values()} == before.keys()
    new = {name.split(".f.")[0] for name in after.keys() - origins.keys()}
    assert new == (set() if method == "clone" else {"stage1.block1", "stage2.block1"})
    assert origins["stage1.block2.f.conv2.W"] == (
        "stage1.block1.f.conv2.W",
        1 if method == "clone" else 1.5,
    )


def test_origins_in_a_bare_stage_of_bare_layers():
    origins = grow(numbered(2), method="zero")
    assert origins == {"block0.f.W": ("block0.f.W", 2), "block2.f.W": ("block1.f.W", 2)}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"blocks": 2}, "from 3 to 1,000, not 2"),
        ({"blocks": 4.5}, "whole number"),
        ({"blocks": 1001}, "from 1 to 1,000"),
        ({"method": "copy"}, "one of clone, zero, random"),
        ({"method": "zero"}, "end in a Linear or Conv2d"),
        ({"seed": -1}, "seed"),
    ],
)
def test_a_refusal_changes_nothing(xp, options, cause):
    awkward = Stage([Sequential([Linear(np.ones((1, 1))), Tanh()]) for _ in range(3)])
    network = Sequential([numbered(1), awkward]).to(xp)
    before = network.copy()
    with pytest.raises(InputError, match=cause):
        grow(network, **options)
    assert_same_arrays(network, before)


def test_no_block_is_inserted_if_its_last_layer_makes_only_part_of_its_output():
    f = Residual(Linear(np.ones((1, 1))), shortcut=Linear(np.ones((1, 1))))
    with pytest.raises(InputError, match="clone them instead"):
        grow(Stage([f]), method="zero")


def test_a_network_without_a_stage_cannot_grow():
    with pytest.raises(InputError, match="only a residual network"):
        grow(mlp(2, 2))
