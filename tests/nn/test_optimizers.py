import numpy as np
import pytest

from minicl import SGD, Adam, InputError, mlp
from minicl.continual import reference_epoch


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {"lr": 0.05}),
        ("SGD", {"lr": 0.02, "momentum": 0.9, "weight_decay": 0.01}),
        ("Adam", {"lr": 0.01}),
        ("Adam", {"lr": 0.01, "betas": (0.5, 0.9), "eps": 1e-3, "weight_decay": 0.01}),
    ],
)
def test_200_steps_match_pytorch(name, options):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    x, y, order = rng.standard_normal((1597, 9)), rng.integers(4, size=1597), rng.permutation(1597)
    model = mlp(9, 16, 2, 4).astype(np.float64)
    nn = torch.nn
    twin = nn.Sequential(
        nn.Linear(9, 16), nn.ReLU(), nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, 4)
    )
    for ours, theirs in zip(model.parameters().values(), twin.parameters(), strict=True):
        theirs.data = torch.tensor(ours)

    loss = reference_epoch(model, {"SGD": SGD, "Adam": Adam}[name](**options), x, y, order, 8)

    optimizer, total = getattr(torch.optim, name)(twin.parameters(), **options), 0
    batches = torch.tensor(order).split(8)
    assert len(batches) == 200
    for batch in batches:
        optimizer.zero_grad()
        step_loss = nn.functional.cross_entropy(
            twin(torch.tensor(x)[batch]), torch.tensor(y)[batch]
        )
        step_loss.backward()
        optimizer.step()
        total += step_loss.item() * len(batch)
    assert loss == pytest.approx(total / 1597, abs=1e-10)
    for ours, theirs in zip(model.parameters().values(), twin.parameters(), strict=True):
        np.testing.assert_allclose(ours, theirs.detach().numpy(), rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: SGD(0.1), 0.6),  # 1 - 0.2 - 0.2
        (lambda: SGD(0.1, momentum=0.5), 0.5),  # v = 2, then 3
        (lambda: SGD(0.1, weight_decay=1), 0.43),  # g = 3, then 2.7
        (lambda: Adam(0.1), 0.8),  # under a constant gradient, each step is lr
    ],
)
def test_two_steps_by_hand(xp, make, expected):
    optimizer, params, grad = make(), {"p": xp.ones(1), "idle": xp.ones(1)}, xp.full(1, 2.0)
    for _ in range(2):
        optimizer.step(params, {"p": grad})
    assert params["p"].tolist() == pytest.approx([expected])
    assert (params["idle"].tolist(), grad.tolist()) == ([1], [2])


@pytest.mark.parametrize(
    "make",
    [
        lambda: SGD(0),
        lambda: SGD(np.nan),
        lambda: SGD(momentum=1),
        lambda: Adam(weight_decay=-1),
        lambda: Adam(betas=(0.9, 1)),
    ],
)
def test_impossible_settings(make):
    with pytest.raises(InputError):
        make()
