import numpy as np
import pytest

from minicl import Model, mlp, residual_mlp, resnet, to_host
from minicl.continual.routing import Router
from minicl.nn import Layer, Linear
from minicl.strategies import EWC, fisher
from tests.helpers import assert_same_arrays
from tests.strategies.helpers import assert_close, fisher_by_loop, problem, train, zeros_like


class Scale(Layer):
    def __init__(self, width):
        self.params = {"s": np.linspace(1, 2, width)}

    def forward(self, x):
        return x * self.params["s"], x

    def backward(self, dy, x):
        return dy * self.params["s"], {"s": (dy * x).sum(axis=0)}


class Twice(Layer):
    """With a parameter beside its child, which it keeps in an attribute and uses twice."""

    def __init__(self, width):
        self.inner = Linear.random(width, width, np.random.default_rng(0))
        self.children, self.params = {"inner": self.inner}, {"shift": np.ones(width)}

    def forward(self, x):
        h = self.inner(x + self.params["shift"])
        return self.inner(h), (x + self.params["shift"], h)

    def backward(self, dy, cache):
        dh, late = self.inner.backward(dy, cache[1])
        dx, early = self.inner.backward(dh, cache[0])
        return dx, {f"inner.{k}": early[k] + late[k] for k in late} | {"shift": dx.sum(axis=0)}


NETWORKS = {
    "dense": lambda: mlp(16, 5, 2, 3),
    "no bias": lambda: mlp(16, 5, 1, 3, bias=False),
    "residual": lambda: residual_mlp(16, 4, 2, 3, batch_norm=True),
    "convolutional": lambda: resnet((4, 4), 10, 3, widths=(2, 3)),
    "own layer": lambda: mlp(16, 4, 2, 3, activation=Scale),
    "own first layer": lambda: Model([Scale(16), mlp(16, 4, 1, 3)]),
    "own layer with a child": lambda: mlp(16, 4, 1, 3, activation=Twice),
}


@pytest.mark.parametrize("kind", NETWORKS)
def test_it_equals_a_loop_over_examples_and_classes_at_any_batch_size(xp, kind):
    x = np.random.default_rng(0).standard_normal((5, 16))
    network = NETWORKS[kind]().astype(np.float64)
    network.forward(3 * x + 1)  # so that running statistics are not at their start
    expected, before = fisher_by_loop(network, x), network.copy()
    assert all(F.any() for F in expected.values())
    network.to(xp)
    for batch_size in (1, 3, 256) if xp is np else (3,):
        found = fisher(network, xp.asarray(x), batch_size)
        assert_close({name: to_host(F) for name, F in found.items()}, expected)
    assert_same_arrays(network, before)
    assert not any(getattr(layer, "frozen", False) for _, layer in network.walk())


def test_through_the_router_each_example_counts_for_its_own_sub_network():
    model, tasks = problem("heads and masks")
    router, expected, rows = Router(model, tasks, latest=1), zeros_like(model), []
    for t in (0, 1):
        x, _ = tasks[t].train_data(np, np.float64)
        rows.append(router.address(x, t))
        model.paste(own := zeros_like(model), fisher_by_loop(model.subnetwork(t), x), t)
        expected = {name: expected[name] + own[name] / 2 for name in own}
    assert_close(fisher(router, np.concatenate(rows), batch_size=5), expected)


def test_ewc_can_make_do_with_a_sample():
    (model, tasks), ewc = problem(count=1), EWC(samples=1)
    train(model, tasks, ewc)
    each = [fisher_by_loop(model, x[None]) for x in tasks[0].train_data(np, np.float64)[0]]
    assert sum(np.allclose(F["hidden1.W"], ewc.importance["hidden1.W"]) for F in each) == 1
