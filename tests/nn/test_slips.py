"""A beginner's slip either works, or gets a message that names it."""

import numpy as np
import pytest

from minicl import SGD, Adam, InputError, Model, check_gradients, mlp, train_continually
from minicl.nn import GradientError, Layer, LeakyReLU, Linear, PerTask, ReLU, Residual, Sequential
from tests.helpers import blobs


class Gain(Layer):
    def __init__(self, width):
        self.params["g"] = np.ones(width, np.float32)

    def forward(self, x):
        return x * self.params["g"], x

    def backward(self, dy, x):
        return dy * self.params["g"], {"g": (dy * x).sum(axis=0)}


def slipped(**methods):
    return type("Mine", (Gain,), methods)


def linear(inputs, outputs):
    return Linear.random(inputs, outputs, np.random.default_rng(0))


SLIPS = [
    (slipped(forward=lambda _, x: x), r"Mine\.forward must return \(y, cache\)"),
    (slipped(forward=lambda _, x: None), r"Mine\.forward must return \(y, cache\)"),
    (slipped(forward=lambda _, x: (x, x, x)), r"Mine\.forward must return \(y, cache\)"),
    (slipped(backward=lambda _, dy, x: dy), r"Mine\.backward must return \(dx, grads\)"),
    (slipped(backward=lambda _, dy, x: None), "is a `return` missing"),
    (slipped(backward=lambda _, dy, x: (dy, dy[0])), r"dictionary with the keys \['g'\]"),
    (slipped(backward=lambda _, dy, x: (dy, {"dg": dy[0]})), r"backward returned \['dg'\]"),
    (slipped(backward=lambda _, dy, x: (dy, {"g": dy})), r"g has shape \(7, 5\), but should have"),
    (slipped(backward=lambda _, dy, x: (dy, {"g": dy.sum()})), r"g has shape \(\), but should"),
    (slipped(backward=lambda _, dy, x: (dy.T, {"g": dy[0]})), r"dx has shape \(5, 7\)"),
    (slipped(backward=lambda _, dy, x: (None, {"g": dy[0]})), "dx is None"),
]


@pytest.mark.parametrize("in_a_block", [False, True])
@pytest.mark.parametrize(("kind", "message"), SLIPS)
def test_training_and_the_gradient_check_name_the_slip(kind, message, in_a_block):
    layer = Residual(Sequential([ReLU(), kind(5)])) if in_a_block else kind(5)
    with pytest.raises(InputError, match=message):
        train_continually(Model([linear(4, 5), layer, linear(5, 2)]), blobs(4, 2), SGD(), 1, 2)
    with pytest.raises(GradientError, match=message):
        check_gradients(layer, np.ones((7, 5)))


def test_a_parameter_without_a_gradient_stays_frozen_and_the_user_is_told():
    model = mlp(4, 5, activation=slipped(backward=lambda _, dy, x: (dy, {})))
    with pytest.warns(UserWarning, match=r"gives \['g'\] no gradient"):
        train_continually(model, blobs(4, 2), SGD(), 1)
    assert (model.parameters()["activation1.g"] == 1).all()


def test_a_first_layer_needs_no_dx_and_the_trial_leaves_the_layer_alone():
    class First(Gain):
        passes = 0

        def backward(self, dy, x):
            self.passes += 1
            return None, super().backward(dy, x)[1]

    first = First(4)
    train_continually(Model([first, linear(4, 2)]), blobs(4, 2), SGD(), 1, 60)
    assert first.passes == 2


def test_the_trial_uses_no_global_random_numbers_and_does_not_insist_on_its_own_batch():
    class Grouped(Gain):
        def backward(self, dy, x):
            draws.append(np.random.random())
            return super().backward(dy.reshape(-1, 4, 5).reshape(dy.shape), x)

    draws, model = [], mlp(4, 5, activation=Grouped)
    model.children["activation1"].buffers["count"] = 0  # which need not be an array
    np.random.seed(0)
    train_continually(model, blobs(4, 2), SGD(), 1, 60)
    assert draws[-2:] == np.random.RandomState(0).random(2).tolist()


def whole_numbers(width):
    layer = Gain(width)
    layer.params["g"] = np.ones(width, int)
    return layer


@pytest.mark.parametrize(
    ("activation", "message"),
    [
        (whole_numbers, "parameter g must be an array of floats"),
        (lambda width: Gain(width + 1), "in Gain: operands"),
        (slipped(forward=lambda _, x: (None, x)), r"must return \(y, cache\)"),
    ],
)
def test_slips_in_a_layer_s_arrays(activation, message):
    with pytest.raises(InputError, match=message):
        train_continually(mlp(4, 5, activation=activation), blobs(4, 2), SGD())


def test_each_layer_has_its_own_table_of_parameters():
    assert (Gain(2).params["g"].size, Gain(3).params["g"].size, Layer().params) == (2, 3, {})


@pytest.mark.parametrize(
    ("activation", "made"),
    [
        (ReLU, "ReLU"),
        (lambda: ReLU(), "ReLU"),
        (LeakyReLU, "slope=0.01"),
        (LeakyReLU(0.5), "slope=0.5"),
        (Gain, "g (5,)"),
        (lambda width=1: Gain(width), "g (5,)"),
    ],
)
def test_an_activation_may_be_a_class_a_layer_or_a_function(activation, made):
    layers = mlp(4, 5, 2, activation=activation).children
    assert (
        made in repr(layers["activation1"]) and layers["activation1"] is not layers["activation2"]
    )


def in_a_block():
    block = Residual(PerTask([linear(4, 4), linear(4, 4)]))
    train_continually(Model([block, linear(4, 2)]), [blobs(4, 2)] * 2, SGD())


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (in_a_block, "^a PerTask must be one of the Model's own layers"),
        (lambda: Model([linear(4, 5), ReLU]), "layer 1 must be .* not the class ReLU itself"),
        (lambda: Model([Residual(Sequential([np.tanh]))]), r"layer 0\.f\.0 must be"),
        (lambda: mlp(4, 5, activation=lambda x: np.tanh(x)), "what `activation` makes must be"),
        (
            lambda: mlp(784, 5)(np.ones((1, 28, 28))),
            r"flat examples, \(N, 784\), not shape \(1, 28",
        ),
        (lambda: train_continually(Model([ReLU()]), blobs(4, 2), SGD()), "no parameters"),
    ],
)
def test_slips_in_building_and_calling_a_model(slip, message):
    with pytest.raises(InputError, match=message):
        slip()


def test_a_model_prints_its_shapes_and_counts():
    assert repr(mlp(4, 1000, 1, [2, 3], alpha=0.5, dropout=0.25)).splitlines() == [
        "Model(RowMasks(alpha=0.5, exact=False, seed=0)): 10,005 parameters",
        "  hidden1      Linear(W (1000, 4), b (1000,)): 5,000 parameters",
        "  activation1  ReLU",
        "  dropout1     Dropout(p=0.25)",
        "  head         PerTask: 5,005 parameters",
        "    task0  Linear(W (2, 1000), b (2,)): 2,002 parameters",
        "    task1  Linear(W (3, 1000), b (3,)): 3,003 parameters",
    ]


def test_an_optimiser_prints_its_settings_and_the_shapes_of_its_state():
    assert repr(SGD(0.1)) == "SGD(lr=0.1, weight_decay=0, momentum=0)"
    adam = Adam()
    adam.step({"W": np.ones((2, 3))}, {"W": np.ones((2, 3))})
    assert repr(adam).endswith("eps=1e-08): state for 6 parameters\n  W  m (2, 3), v (2, 3)")
