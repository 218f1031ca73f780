"""Strategies in networks whose forward pass differs between training and prediction."""

import numpy as np
import pytest
from scipy.special import log_softmax

from minicl import SGD, Hook, mlp, residual_mlp, split, train_continually
from minicl.nn import ReLU, numerical_gradient, trial
from minicl.strategies import DERPlusPlus, LwF
from tests.strategies.helpers import problem, train


@pytest.mark.parametrize("classes", [3, [3, 3]])
@pytest.mark.parametrize(
    "make",
    [lambda k: residual_mlp(3, 4, 1, k, batch_norm=True), lambda k: mlp(3, 9, 1, k, dropout=0.5)],
    ids=["batch norm", "dropout"],
)
def test_lwf_s_gradient_is_zero_while_the_student_equals_the_teacher(make, classes):
    sizes = []

    class Watched(LwF):
        def extra_grads(self, step):
            grads = super().extra_grads(step)
            sizes.extend([max(np.abs(g).max() for g in grads.values())] if grads else [])
            return grads

    train(make(classes).astype(np.float64), problem(count=2)[1], Watched())
    assert sizes[0] == 0 < sizes[1]


def test_lwf_s_teacher_predicts_if_a_layer_has_its_own_way_to():
    class OwnDropout(ReLU):
        def forward(self, x):
            trained.add(id(self))
            return super().forward(x)

        def __call__(self, x):
            return np.maximum(x, 0)

    class Forgetting(Hook):
        def before_training(self, lesson):
            trained.clear()  # of the copy that was tried before the run

    trained, model = set(), mlp(3, 4, 1, 3, activation=OwnDropout)
    train(model, problem(count=2)[1], LwF(), hooks=[Forgetting()])
    assert trained == {id(model.children["activation1"])}


def test_der_with_batch_norm_follows_the_gradient_of_one_joined_pass():
    der, draws, checked = DERPlusPlus(0.7, 0.4), [], []
    der.draw = lambda batch, draw=der.draw: draws.append(draw(batch)) or draws[-1]

    class Checking(Hook):
        def constrain(self, step, grads):
            def loss():
                with trial():
                    z = step.network.forward(step.x)[0]
                surprise = -log_softmax(z, axis=1)[np.arange(len(z)), step.y]
                squares = (z[n : 2 * n] - draws[-1]["logits"][:n]) ** 2
                return surprise[:n].mean() + 0.7 * squares.mean() + 0.4 * surprise[2 * n :].mean()

            if draws[-1]:
                checked.append(n := len(step.x) // 3)
                expected = numerical_gradient(loss, step.params["stem.W"])
                np.testing.assert_allclose(grads["stem.W"], expected, atol=1e-6)
            return grads

    model = residual_mlp(3, 4, 1, 3, batch_norm=True).astype(np.float64)
    train(model, problem(count=2)[1], der, hooks=[Checking()])
    assert checked == [4, 3]


@pytest.mark.protocol
def test_batch_norm_does_not_harm_der(mnist):
    def accuracy(seed, batch_norm):
        model = residual_mlp(784, 32, 1, seed=seed, batch_norm=batch_norm)
        return train_continually(model, tasks, SGD(0.03), 3, seed=seed, strategy="der++").metrics[
            "AA"
        ]

    tasks = split(mnist.subset(3000), 5, "class")
    without, normalised = (np.mean([accuracy(s, norm) for s in range(4)]) for norm in (False, True))
    assert normalised > without
