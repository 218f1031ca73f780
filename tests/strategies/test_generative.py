"""The VAE, generative replay, and LwF in the form that it shares with generative replay."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.special import log_softmax, softmax
from scipy.stats import kstest

from minicl import Adam, Dataset, InputError, mlp, split, train_continually
from minicl.nn import seeded
from minicl.nn.gradcheck import numerical_gradient
from minicl.nn.losses import binary_cross_entropy
from minicl.nn.vae import VAE, normal_like
from minicl.strategies import GenerativeReplay, LwF
from minicl.strategies.dreams import nearest_task
from tests.strategies.helpers import assert_steps_follow, problem, train, witnessed


@pytest.fixture
def small_vae():
    rng = np.random.default_rng(0)
    return VAE(5, 6, 2, rng).astype(np.float64), rng.random((4, 5)), rng.random((4, 1))


def test_the_vae_s_backward_pass_agrees_with_finite_differences(small_vae):
    vae, x, weights = small_vae

    def both():
        with seeded(1):  # the same noise every time
            return vae.loss_and_grads(x, weights)

    _, grads = both()
    assert grads.keys() == vae.parameters().keys()
    for name, param in vae.parameters().items():
        expected = numerical_gradient(lambda: both()[0], param)
        assert expected.any()
        np.testing.assert_allclose(grads[name], expected, atol=1e-8, err_msg=name)


def test_the_vae_s_loss_is_pytorch_s(small_vae):
    torch = pytest.importorskip("torch")
    vae, x, weights = small_vae
    with seeded(1):
        noise = normal_like(np.zeros((4, 2)))
    with seeded(1):
        ours, _ = vae.loss_and_grads(x, weights)
    mu, log_var = torch.tensor(vae.children["encoder"](x)).chunk(2, dim=1)
    code = torch.distributions.Normal(mu, (log_var / 2).exp())
    logits = torch.tensor(vae.children["decoder"](mu.numpy() + code.scale.numpy() * noise))
    bce = torch.nn.BCEWithLogitsLoss(reduction="none")(logits, torch.tensor(x)).sum(1)
    kl = torch.distributions.kl_divergence(code, torch.distributions.Normal(0, 1)).sum(1)
    assert ours == pytest.approx((bce + kl).numpy() @ weights[:, 0] / 5)


def test_the_noise_is_normal_and_the_loss_cannot_overflow():
    with seeded(0):
        assert kstest(normal_like(np.zeros(20_000, np.float32)), "norm").pvalue > 0.01
    losses, dlogits = binary_cross_entropy(np.array([-1e4, 0, 1e4]), np.ones(3))
    assert losses.tolist() == [1e4, np.log(2), 0] and dlogits.tolist() == [-1, -0.5, 0]


class Watched(GenerativeReplay):
    """Keeps each step's dreams, and what the VAE was given."""

    def before_training(self, lesson):
        super().before_training(lesson)
        if lesson.task == 0:
            self.batches, learn = [], self.vae.loss_and_grads
            self.vae.loss_and_grads = lambda *both: (
                self.batches.append((*both, *self.limits)) or learn(*both)
            )


@pytest.mark.parametrize("layout", ["new classes", "shared", "heads"])
@pytest.mark.parametrize("kind", ["hard", "soft", "lwf"])
def test_the_gradient_is_that_of_van_de_ven_s_loss(layout, kind):
    model, tasks = problem(layout)
    strategy = LwF(balanced=True) if kind == "lwf" else Watched(kind == "soft", units=4, code=2)
    witness, tau = witnessed(model, tasks, strategy), 1 if kind == "hard" else 2
    for step, (x, weights, low, high) in zip(
        witness.steps, getattr(strategy, "batches", []), strict=False
    ):
        n, t = len(step["y"]), step["task"] + 1
        step["dreams"] = low + (high - low) * x[n:]
        np.testing.assert_allclose(n * weights[:, 0], ([1 / t] * n + [1 - 1 / t] * n)[: len(x)])
        assert len(x) == n * min(t, 2)

    def loss(step):
        t, network, x = step["task"], step["before"], step.get("dreams", step["x"])
        old, so_far = (3 * t, 3 * t + 3) if layout == "new classes" else (None, None)
        log_p = log_softmax(network(step["x"], t)[:, :so_far], axis=1)
        terms = []
        for head in range(t if layout == "heads" else min(t, 1)):
            q = softmax(witness.ends[t - 1](x, head)[:, :old] / tau, axis=1)
            q = np.eye(q.shape[1])[q.argmax(axis=1)] if kind == "hard" else q
            log_r = log_softmax(network(x, head)[:, :so_far] / tau, axis=1)
            terms.append(-(tau**2) * (q * log_r[:, :old]).sum(axis=1).mean())
        new = -log_p[np.arange(len(log_p)), step["y"]].mean()
        return (new + t * np.mean(terms or [0])) / (t + 1)

    assert_steps_follow(witness.steps, loss)


def bars():
    """Four classes of 4 by 4 images, each with another bright row, on the same grey."""
    y = np.arange(64) % 4
    x = np.repeat((100 + 155 * np.eye(4, dtype=np.uint8))[y][:, :, None], 4, axis=2)
    return split(Dataset(x, y, x, y), 2)


def test_it_dreams_of_every_task_and_so_remembers_where_naive_training_forgets(
    tmp_path, monkeypatch
):
    def accuracy(strategy):
        model = mlp(16, 16, 1, 4)
        how = {"strategy": strategy, "progress": False}
        return train_continually(model, tasks, Adam(0.02), 100, 16, **how).accuracy[-1]

    tasks, dgr = bars(), GenerativeReplay(units=64, code=2)
    with pytest.raises(InputError, match="no dreams yet"):
        dgr.plot(tasks)
    assert accuracy(dgr) == [1, 1] and accuracy(())[0] == 0
    assert 0.2 < nearest_task(dgr.dream(200), tasks).mean() < 0.8
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)
    (axes,) = dgr.plot(tasks, tmp_path / "dreams.png").axes
    brightest = axes.images[0].get_array().reshape(2, 4, -1).mean(axis=2).argmax(axis=1)
    assert (brightest // 2).tolist() == [0, 1]


def test_later_tasks_may_lie_outside_the_first_one_s_range():
    x, y = np.array([[0.0], [1.0], [5.0], [6.0]]), np.arange(4)
    dgr = Watched(units=4, code=2)
    train(mlp(1, 4, 1, 4), split(Dataset(x, y, x, y), 2), dgr)
    given = dgr.batches[-1][0].ravel()  # the new examples, and then the dreams of 0 to 1
    assert sorted(given[:2] * 6) == pytest.approx([5, 6]) and (given[2:] * 6 <= 1).all()


def test_it_counts_the_vae_its_optimiser_the_old_decoder_and_the_teacher():
    dgr = GenerativeReplay(units=4, code=2)
    model = train(*problem(), dgr)
    encoder, decoder = (3 * 4 + 4 + 20 + 4 * 4 + 4), (2 * 4 + 4 + 20 + 4 * 3 + 3)
    teacher = sum(p.size for p in model.parameters().values())
    assert dgr.stored_bytes() == 8 * (3 * (encoder + decoder) + decoder + teacher)
    with pytest.raises(InputError, match="only images"):
        dgr.plot(problem()[1])
