"""Run these with `minicl course check`. Gradients are compared with finite differences."""

import backprop
import numpy as np

from minicl import SGD, Dataset, Model, Task
from minicl.course import exercise, expect
from minicl.nn import Layer, Linear, Sequential, Tanh, cross_entropy, numerical_gradient


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def check_forward(layer, x, expected, name="y"):
    x = np.array(x, dtype=float)
    given = x.copy()
    result = layer.forward(given)
    assert isinstance(result, tuple) and len(result) == 2, "forward must return (y, cache)"
    assert np.array_equal(given, x), "forward modified x, which its caller still needs"
    expect(result[0], expected, name)


def check_backward(layer, x, names):
    """`names` are those to check, of "x" and the parameters."""
    y, cache = layer.forward(x)
    dy = normal(*y.shape, seed=1)
    given = dy.copy()
    result = layer.backward(given, cache)
    assert isinstance(result, tuple) and len(result) == 2, "backward must return (dx, grads)"
    assert np.array_equal(given, dy), "backward modified dy, which its caller still needs"
    dx, grads = result
    params = layer.parameters()
    assert isinstance(grads, dict) and grads.keys() == params.keys(), (
        f"grads must be a dictionary with the keys {list(params)}"
    )
    first = {name: np.copy(dx if name == "x" else grads[name]) for name in names}
    for name in names:
        array = x if name == "x" else params[name]
        expected = numerical_gradient(lambda: np.sum(layer.forward(x)[0] * dy), array)
        expect(dx if name == "x" else grads[name], expected, "dx" if name == "x" else f"d({name})")

    _, cache = layer.forward(x)
    layer.forward(x + normal(*x.shape, seed=2))
    dx, grads = layer.backward(dy, cache)
    assert all(np.allclose(first[name], dx if name == "x" else grads[name]) for name in names), (
        "another forward pass changed the gradients: keep the batch in the cache, not on self"
    )


@exercise("gelu", points=1)
def test_gelu_forward():
    expected = [[-0.0454023, -0.1588080, 0], [0.3457140, 0.8411920, 2.9963626]]
    check_forward(backprop.GELU(), [[-2, -1, 0], [0.5, 1, 3]], expected)
    check_forward(backprop.GELU(), [-50, 50], [0, 50], "y for x = (-50, 50)")


@exercise("gelu", points=2)
def test_gelu_backward():
    test_gelu_forward()
    x = 1.5 * normal(4, 5)
    x[0, 0] = 0
    check_backward(backprop.GELU(), x, ["x"])


def layer_norm(g, b, eps):
    layer = backprop.LayerNorm(len(g), eps)
    layer.params = {"g": np.array(g, dtype=float), "b": np.array(b, dtype=float)}
    return layer


@exercise("layernorm", points=1)
def test_layernorm_forward():
    x = [[1, 1, 7, 7], [2, -2, -2, 2]]  # the means are 4 and 0, and the variances 9 and 4
    check_forward(layer_norm([1] * 4, [0] * 4, 1e-12), x, [[-1, -1, 1, 1], [1, -1, -1, 1]])
    layer = layer_norm([1, 2, 3, 4], [0, 1, 0, -1], eps=16)
    expected = [[-0.6, -0.2, 1.8, 1.4], [0, 1, 0, -1]]
    check_forward(layer, [[1, 1, 7, 7], [5, 5, 5, 5]], expected, "y, with g, b and eps = 16,")


@exercise("layernorm", points=1)
def test_layernorm_parameters():
    test_layernorm_forward()
    check_backward(layer_norm(normal(5, seed=3), normal(5, seed=4), 0.1), normal(3, 5), ["g", "b"])


@exercise("layernorm", points=2)
def test_layernorm_dx():
    test_layernorm_forward()
    for eps in (1e-5, 0.5):
        check_backward(layer_norm(normal(5, seed=3), normal(5, seed=4), eps), normal(3, 5), ["x"])


def random_gated():
    return backprop.Gated(normal(3, 5, seed=3), normal(3, 5, seed=4), normal(3, seed=5))


@exercise("gated", points=1)
def test_gated_forward():
    W = np.array([[1.0, 2], [4, 0], [0, -4]])
    V = np.log(3) * np.array([[0, 0], [1, 0], [0, 1]])  # sigmoid(log 3) = 3/4
    layer = backprop.Gated(W, V, np.log(3) * np.array([1, 0, -2]))
    check_forward(layer, [[1, 1], [-1, 2]], [[2.25, 3, -1], [2.25, -1, -4]])


@exercise("gated", points=1)
def test_gated_parameters():
    test_gated_forward()
    check_backward(random_gated(), normal(4, 5), ["W", "V", "c"])


@exercise("gated", points=1)
def test_gated_dx():
    test_gated_forward()
    check_backward(random_gated(), normal(4, 5), ["x"])


def smoothed(logits, labels, smoothing):
    given = logits.copy()
    result = backprop.smoothed_cross_entropy(given, np.array(labels), smoothing)
    assert isinstance(result, tuple) and len(result) == 2, "return (loss, dlogits)"
    assert np.array_equal(given, logits), "the loss modified the logits"
    return result


@exercise("smoothing", points=1)
def test_smoothed_loss():
    logits = np.log([[4, 2, 2], [1, 2, 1]])  # every probability is 1/2 or 1/4
    expect(smoothed(logits, [0, 2], 0.0)[0], 1.5 * np.log(2), "the loss without smoothing")
    expect(smoothed(logits, [0, 2], 0.3)[0], 1.55 * np.log(2), "the loss with smoothing 0.3")


@exercise("smoothing", points=1)
def test_smoothed_gradient():
    test_smoothed_loss()
    logits, labels = normal(6, 4), [0, 2, 2, 1, 0, 1]
    expected = numerical_gradient(lambda: smoothed(logits, labels, 0.2)[0], logits)
    expect(smoothed(logits, labels, 0.2)[1], expected, "dlogits")


@exercise("smoothing", points=1)
def test_smoothing_with_large_logits():
    with np.errstate(all="ignore"):
        loss, dlogits = smoothed(np.array([[1000.0, -1000.0]]), [0], 0.1)
    expect(loss, 100, "the loss for logits of ±1000")
    expect(dlogits, [[0.05, -0.05]], "dlogits for logits of ±1000")


def check_repeat(names):
    inner = Sequential([Linear(0.6 * normal(3, 3, seed=3), 0.3 * normal(3, seed=4)), Tanh()])
    x = normal(4, 3)
    for times in (1, 2, 4):
        layer, expected = backprop.Repeat(inner, times), Sequential([inner] * times)(x)
        check_forward(layer, x, expected)
        try:
            check_backward(layer, x, names)
        except AssertionError as error:
            raise AssertionError(f"with times={times}, {error}") from None


@exercise("repeat", points=1)
def test_repeat_dx():
    check_repeat(["x"])


@exercise("repeat", points=2)
def test_repeat_parameters():
    check_repeat(["f.0.W", "f.0.b"])


class Scaled(Layer):
    """Passes x on unchanged, but multiplies its gradient by `factor`."""

    def __init__(self, factor):
        self.factor = factor

    def forward(self, x):
        return x, None

    def backward(self, dy, cache):
        return self.factor * dy, {}


def small_model(middle=1, end=1):
    rng = np.random.default_rng(0)
    first, head = Linear.random(2, 5, rng), Linear.random(5, 3, rng)
    return Model([first, Tanh(), Scaled(middle), head, Scaled(end)])


def check_untouched(model):
    for name, original in small_model().parameters().items():
        param = model.parameters()[name]
        assert param.dtype == original.dtype and np.array_equal(param, original), (
            "the network that was passed in has changed: work on a copy"
        )


@exercise("experiment", points=3)
def test_slope_ratio():
    x, labels = normal(6, 2).astype(np.float32), np.array([0, 1, 2, 2, 2, 1])
    for model, expected, case in [
        (small_model(), 1, "a right gradient"),
        (small_model(end=4), 0.25, "a gradient that is 4 times too large"),
        (small_model(end=-1), -1, "a gradient of the wrong sign"),
    ]:
        expect(backprop.slope_ratio(model, x, labels), expected, f"the ratio for {case}")
        check_untouched(model)

    # Only the first layer's gradient is wrong here, so the answer depends on its share.
    exact, squares = small_model().astype(np.float64), {"0": 0.0, "3": 0.0}
    for name, param in exact.parameters().items():
        grad = numerical_gradient(lambda: cross_entropy(exact(x), labels)[0], param)
        squares[name[0]] += np.sum(grad**2)
    expected = (3 * squares["0"] + squares["3"]) / (9 * squares["0"] + squares["3"])
    ratio = backprop.slope_ratio(small_model(middle=3), x, labels)
    expect(ratio, expected, "the ratio when only one layer's gradient is wrong")


class Counting(SGD):
    steps = 0

    def step(self, params, grads):
        self.steps += 1
        super().step(params, grads)


@exercise("experiment", points=1)
def test_trained_accuracy():
    corners, labels = np.array([[3, 0], [-3, 3], [-3, -3]], np.float32), np.arange(96) % 3
    test_labels = np.array([0, 1, 2, 0, 1, 2, 1, 2])  # the last two are wrong on purpose
    task = Task("corners", Dataset(corners[labels], labels, corners[labels[:8]], test_labels))
    model, optimizer = small_model(), Counting(0.5)
    accuracy = backprop.trained_accuracy(model, task, optimizer, 7)
    check_untouched(model)
    expect(optimizer.steps, 21, "the number of steps in 7 epochs of 96 examples")
    expect(accuracy, 0.75, "the test accuracy")
