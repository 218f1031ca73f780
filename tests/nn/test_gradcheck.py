import numpy as np
import pytest

from minicl.nn import (
    BatchNorm,
    GradientError,
    Layer,
    Linear,
    ReLU,
    Sequential,
    Sigmoid,
    Tanh,
    check_gradients,
)

X = np.random.default_rng(0).standard_normal((4, 3))


class Scale(Layer):
    """A student's layer, y = gain · x, whose results `spoil` may tamper with."""

    def __init__(self, spoil=lambda dx, grads, dy: None):
        self.params = {"gain": np.float32([1, 2, 3])}
        self.spoil = spoil

    def forward(self, x):
        return x * self.params["gain"], x

    def backward(self, dy, x):
        dx, grads = dy * self.params["gain"], {"gain": (dy * x).sum(axis=0)}
        self.spoil(dx, grads, dy)
        return dx, grads


def test_a_right_layer_passes_and_is_left_alone(xp):
    layer = Scale().to(xp)
    check_gradients(layer, xp.asarray(X))
    assert layer.params["gain"].dtype == np.float32
    assert layer.params["gain"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda dx, grads, dy: np.put(grads["gain"], 1, 7), r"0\.gain\[1\] is 7 by backward, but"),
        (lambda dx, grads, dy: np.put(grads["gain"], 2, np.nan), r"gain\[2\] is nan"),
        (lambda dx, grads, dy: np.put(dx, 7, 9), r"x\[2, 1\] is 9 .*1 of 12"),
        (lambda dx, grads, dy: grads.update(gain=dy), r"has shape \(4, 3\)"),
        (lambda dx, grads, dy: grads.clear(), "backward returned"),
    ],
)
def test_a_wrong_layer_is_told_where(spoil, message):
    with pytest.raises(GradientError, match=message):
        check_gradients(Sequential([Scale(spoil), Tanh()]), X)


def test_modifying_an_argument_is_caught():
    with pytest.raises(GradientError, match="in place"):
        check_gradients(Scale(lambda dx, grads, dy: dy.fill(0)), X)


def test_an_inherited_shortcut_that_no_longer_matches_is_caught():
    class Doubled(Linear):
        def forward(self, x):
            return 2 * super().forward(x)[0], x

        def backward(self, dy, x):
            return 2 * dy @ self.params["W"], super().param_grads(2 * dy, x)

    with pytest.raises(GradientError, match="by param_grads"):
        check_gradients(Doubled(np.ones((2, 3))), X)


def test_a_forward_that_bypasses_params_gets_a_hint():
    class Bypass(Scale):
        def forward(self, x):
            return x * [1, 2, 3], x

    with pytest.raises(GradientError, match="forward ignores gain"):
        check_gradients(Bypass(), X)


def test_a_layer_that_keeps_its_batch_is_caught():
    class Square(Layer):
        def forward(self, x):
            self.x = x
            return x * x, None

        def backward(self, dy, cache):
            return 2 * self.x * dy, {}

    with pytest.raises(GradientError, match="use the cache"):
        check_gradients(Square(), np.array([[1.0, 2.0]]))


class Backwards(Scale):
    def backward(self, dy, x):
        dx, grads = super().backward(dy, x)
        return dx, {"gain": -grads["gain"]}


@pytest.mark.parametrize("depth", [10, 30])
def test_a_wrong_gradient_is_caught_however_much_it_has_vanished(depth):
    def under_sigmoids(layer):
        return Sequential([layer, *(Sigmoid() for _ in range(depth))])

    check_gradients(under_sigmoids(Scale()), X)
    with pytest.raises(GradientError, match=r"gain\[\d\] is"):
        check_gradients(under_sigmoids(Backwards()), X)


def test_a_small_wrong_gradient_is_caught_in_a_single_layer():
    with pytest.raises(GradientError, match="gain"):
        check_gradients(Backwards(), 1e-8 * X)


def test_a_gradient_that_is_really_zero_passes():
    check_gradients(Sequential([Linear(1e-2 * X[:3], np.ones(3)), BatchNorm(3)]), X)


@pytest.mark.parametrize(
    "layer", [ReLU(), Sequential([Linear(np.ones((2, 3)), np.zeros(2)), ReLU(), ReLU()])]
)
def test_a_right_layer_passes_at_its_corner(layer):
    check_gradients(layer, np.zeros((2, 3)))


def test_a_wrong_layer_fails_at_its_corner_too():
    class Open(ReLU):
        def backward(self, dy, x):
            return dy, {}

    with pytest.raises(GradientError, match="by finite differences"):
        check_gradients(Open(), np.zeros((4, 3)))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda y: y.astype(np.float32), "turns float64 into float32"),
        (lambda y: y * np.random.default_rng().random(), "draw random numbers with .*random_like"),
    ],
)
def test_a_forward_pass_that_cannot_be_checked_is_named_and_the_gradient_is_not_blamed(
    spoil, cause
):
    class Own(Scale):
        def forward(self, x):
            return spoil(super().forward(x)[0]), x

    with pytest.raises(GradientError, match=rf"^Own\.forward .*{cause}"):
        check_gradients(Sequential([Own(), Linear(np.ones((2, 3)))]), X)
