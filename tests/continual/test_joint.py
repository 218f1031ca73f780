import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minicl import SGD, mlp, rotated, to_host, train_continually, train_jointly
from minicl.continual.routing import Router
from minicl.nn import cross_entropy, numerical_gradient
from tests.helpers import blobs


@given(
    st.booleans(), st.booleans(), st.sampled_from([0.5, 1.0]), st.integers(1, 2), st.integers(0, 99)
)
def test_each_example_goes_through_its_own_subnetwork(
    xp, own_inputs, own_heads, alpha, depth, seed
):
    inputs, classes = [2, 3] if own_inputs else [3, 3], [3, 2] if own_heads else [3, 3]
    model = mlp(
        inputs if own_inputs else 3,
        4,
        depth,
        classes if own_heads else 3,
        seed,
        activation="sigmoid",
        alpha=alpha,
    ).astype(np.float64)
    task, y = np.array([0, 1, 1, 0, 1]), np.array([2, 0, 1, 1, 1])
    x = np.column_stack([np.random.default_rng(seed).standard_normal((5, 3)), task])

    def one_by_one():
        networks = [model.subnetwork(t) for t in range(2)]
        logits = [networks[t](x[i : i + 1, : inputs[t]]) for i, t in enumerate(task)]
        return np.mean([cross_entropy(z, y[i : i + 1])[0] for i, z in enumerate(logits)])

    tasks = [blobs(d, k) for d, k in zip(inputs, classes, strict=True)]
    router = Router(model.copy().to(xp), tasks, latest=1)
    logits, cache = router.forward(xp.asarray(x))
    loss, dlogits = cross_entropy(logits, xp.asarray(y))
    grads = router.param_grads(dlogits, cache)
    assert float(loss) == pytest.approx(one_by_one())
    for name, param in model.parameters().items():
        np.testing.assert_allclose(
            to_host(grads[name]), numerical_gradient(one_by_one, param), atol=1e-7
        )


def test_joint_training_beats_training_in_sequence(xp, digits):
    tasks = rotated(digits, [0, 90])
    sequential = train_continually(mlp(784, 32).to(xp), tasks, SGD(0.1), 25).metrics["AA"]
    assert train_jointly(mlp(784, 32).to(xp), tasks, SGD(0.1), 25) > sequential + 0.1


def test_joint_training_on_tasks_of_different_shapes(xp):
    model = mlp([4, 9], 32, 1, [2, 5], alpha=0.5).to(xp)
    assert train_jointly(model, [blobs(4, 2, 0), blobs(9, 5, 1)], SGD(0.1), 15) > 0.95
