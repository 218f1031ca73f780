import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minicl import SGD, InputError, check_gradients, residual_mlp, resnet, to_host
from minicl.continual import reference_epoch
from minicl.fast import fastest_epoch
from minicl.nn import BatchNorm, Conv2d, Linear, stages
from minicl.nn.resnets import CIFAR_WIDTHS, TINY_IMAGENET_WIDTHS
from tests.helpers import assert_same_arrays

seeds = st.integers(0, 2**32 - 1)


def small(seed=0):
    return resnet((6, 5, 2), 10, 4, seed, widths=(3, 4), T=0.75)


def examples(dtype=np.float64):
    rng = np.random.default_rng(0)
    return rng.standard_normal((22, 60), dtype), rng.integers(4, size=22), rng.permutation(22)


def off_the_kinks(model, rng):
    """With β = 0, a channel that is all zeros would sit right on ReLU's kink."""
    for _, layer in model.walk():
        if isinstance(layer, BatchNorm):
            layer.params["beta"] += rng.uniform(0.1, 0.5, layer.params["beta"].shape)
    return model


@settings(max_examples=6)
@given(st.integers(1, 2), st.booleans(), seeds)
def test_dense_network_backward(blocks, batch_norm, seed):
    rng = np.random.default_rng(seed)
    model = residual_mlp(2, 2, blocks, 2, seed, batch_norm=batch_norm)
    check_gradients(off_the_kinks(model, rng), rng.standard_normal((5, 2)), 1e-5)


@settings(max_examples=2)
@given(seeds)
def test_convolutional_network_backward(seed):
    rng = np.random.default_rng(seed)
    model = resnet((3, 4), 10, 2, seed, widths=(1, 1))
    check_gradients(off_the_kinks(model, rng), rng.standard_normal((2, 12)), 1e-5)


def test_training_matches_pytorch():
    torch = pytest.importorskip("torch")
    F, model, (x, y, order) = torch.nn.functional, small().astype(np.float64), examples()
    theirs = {name: torch.tensor(array) for name, array in model.arrays().items()}
    params = [theirs[name].requires_grad_() for name in model.parameters()]

    def twin(x, training):
        def conv(z, name, stride=1, padding=1):
            return F.conv2d(z, theirs[f"{name}.W"].permute(0, 3, 1, 2), None, stride, padding)

        def activate(z, name):
            arrays = (theirs[f"{name}.{key}"] for key in ("mean", "var", "gamma", "beta"))
            return F.relu(F.batch_norm(z, *arrays, training))

        def f(z, block, stride=1):
            z = conv(activate(z, f"{block}.f.norm1"), f"{block}.f.conv1", stride)
            return conv(activate(z, f"{block}.f.norm2"), f"{block}.f.conv2")

        z = conv(torch.tensor(x).reshape(-1, 6, 5, 2).permute(0, 3, 1, 2), "stem")
        z = z + 0.375 * f(z, "stage1.block0")
        z = z + 0.375 * f(z, "stage1.block1")
        z = conv(z, "stage2.entry.shortcut", 2, 0) + f(z, "stage2.entry", 2)
        z = z + 0.75 * f(z, "stage2.block0")
        return F.linear(activate(z, "norm").mean((2, 3)), theirs["head.W"], theirs["head.b"])

    ours, optimizer = SGD(0.1, 0.9, 0.01), torch.optim.SGD(params, 0.1, 0.9, weight_decay=0.01)
    for _ in range(2):
        total = 0
        for batch in np.split(order, [7, 14, 21]):  # the last is a single image
            optimizer.zero_grad()
            loss = F.cross_entropy(twin(x[batch], training=True), torch.tensor(y[batch]))
            (loss if len(batch) == 7 else (2 / 7) ** 2 * loss).backward()  # see batch_weight
            optimizer.step()
            total += loss.item() * len(batch)
        assert reference_epoch(model, ours, x, y, order, 7) == pytest.approx(total / 22, abs=1e-10)
    np.testing.assert_allclose(model(x), twin(x, training=False).detach().numpy(), 0, 1e-10)
    for name, array in model.arrays().items():
        np.testing.assert_allclose(array, theirs[name].detach().numpy(), 0, 1e-10, err_msg=name)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-10)])
def test_back_ends_agree(cupy, dtype, tolerance):
    models = {xp: small().astype(dtype).to(xp) for xp in (np, cupy)}
    logits = []
    for xp, model in models.items():
        x, y, order = map(xp.asarray, examples(dtype))
        fastest_epoch(model, SGD(0.1, 0.9, 0.01), x, y, order, 8)
        logits.append(to_host(model(x)))
    assert_same_arrays(*models.values(), tolerance)
    np.testing.assert_allclose(*logits, atol=tolerance)
    assert logits[0].dtype == logits[1].dtype == dtype


@pytest.mark.parametrize("epoch", [reference_epoch, fastest_epoch])
@pytest.mark.parametrize("make", [small, lambda: residual_mlp(60, 5, 2, 4, batch_norm=True)])
def test_a_step_never_synchronises(stand_in, epoch, make):
    model, data = make().to(stand_in), [stand_in.asarray(a) for a in examples(np.float32)]
    with stand_in.no_synchronisation():
        loss = epoch(model, SGD(0.1, 0.9, 1e-4), *data, 11)
    assert 0 < float(loss) < 3


def weight_layers(model):
    kinds = [layer for name, layer in model.walk() if not name.endswith("shortcut")]
    return sum(isinstance(layer, Conv2d | Linear) for layer in kinds)


@pytest.mark.parametrize(
    ("depth", "widths", "blocks", "millions"),
    [
        (20, CIFAR_WIDTHS, 3, 0.27),  # He et al. give 0.27 and 0.66 million for depths 20 and 44,
        (38, CIFAR_WIDTHS, 6, 0.56),  # so 0.097 for each further block a stage
        (74, CIFAR_WIDTHS, 12, 1.15),
        (18, TINY_IMAGENET_WIDTHS, 2, 11.17),
    ],
)
def test_the_usual_networks_have_the_usual_sizes(depth, widths, blocks, millions):
    model = resnet(depth=depth, widths=widths)
    assert weight_layers(model) == depth
    assert [stage.depth for stage in stages(model).values()] == [blocks] * len(widths)
    assert round(sum(p.size for p in model.parameters().values()) / 1e6, 2) == millions


@pytest.mark.parametrize(("depth", "blocks"), [(18, 2), (34, 4), (66, 8)])
def test_each_of_four_stages_halves_the_image(depth, blocks):
    model = resnet((16, 16, 3), depth, 200, widths=(1, 2, 3, 4))
    z, shapes = np.ones((1, 768), np.float32), {}
    for name, layer in model.children.items():
        z = layer(z)
        shapes[name] = z.shape[1:]
    assert [shapes[name] for name in stages(model)] == [
        (16, 16, 1),
        (8, 8, 2),
        (4, 4, 3),
        (2, 2, 4),
    ]
    assert (weight_layers(model), model.children["stage4"].depth) == (depth, blocks)
    assert shapes["head"] == (200,)


@pytest.mark.parametrize("make", [small, lambda seed: residual_mlp(3, 3, 2, [3, 3], seed)])
def test_one_seed_gives_one_network_and_no_two_layers_are_alike(make):
    assert_same_arrays(make(0), make(0))
    weights = [p for seed in (0, 1) for name, p in make(seed).parameters().items() if "W" in name]
    assert len({W.flat[0] for W in weights}) == len(weights)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"depth": 21}, r"3 stages has depth 6n \+ 2.*14, 20, 26 and so on, but not 21"),
        ({"depth": 8}, "at least 2 blocks a stage"),
        ({"depth": 20, "widths": TINY_IMAGENET_WIDTHS}, "18, 26, 34 and so on, but not 20"),
        ({"depth": 20.0}, "depth must be a whole number"),
        ({"depth": 6 * 10**9 + 2}, "depth must be a whole number from"),
        ({"widths": ()}, "number of widths"),
        ({"shape": (784,)}, "needs images"),
    ],
)
def test_impossible_resnets_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        resnet(**options)


def test_a_dense_network_needs_a_block():
    with pytest.raises(InputError, match="blocks must be"):
        residual_mlp(4, 4, 0)
