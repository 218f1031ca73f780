import pytest

from minicl import SGD, InputError, residual_mlp
from minicl.continual import Trainer
from minicl.growth import AtEpochs, Grower, RateSchedule
from tests.helpers import blobs

# From 5 down to 1, a cosine is 3 + 2 cos(π · progress). These have 2, 4 and 6 epochs.
TWO = [5, 3]
FOUR = [5, 3 + 2**0.5, 3, 3 - 2**0.5]
SIX = [5, 3 + 3**0.5, 4, 3, 2, 3 - 3**0.5]


def rates(hooks, tasks=1):
    """What the optimiser's rate really is in each of six epochs a task."""
    used = []

    def epoch(network, optimizer, *_):
        used.append(optimizer.lr)
        return 0.5

    trainer = Trainer(SGD(123), 6, run_epoch=epoch, progress=False)
    trainer.learn(residual_mlp(2, 1, 1, 2), [blobs(2, 2, size=4)] * tasks, hooks)
    return used


@pytest.mark.parametrize(
    ("kind", "milestones", "expected"),
    [
        ("constant", [], [5] * 6),
        ("step", [], [5, 5, 5, 0.5, 0.5, 0.05]),
        ("step", [1, 4], [5, 0.5, 0.5, 0.5, 0.05, 0.05]),
        ("cosine", [], SIX),
        ("cosine", [2], TWO + FOUR),
        ("adaptive-cosine", [], SIX),
        ("adaptive-cosine", [2], SIX[:2] + FOUR),
    ],
)
def test_rates_by_hand_and_again_for_the_next_task(kind, milestones, expected):
    assert rates([RateSchedule(kind, 5, milestones, floor=1)], 2) == pytest.approx(expected * 2)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("kind", "expected"), [("cosine", SIX), ("adaptive-cosine", SIX[:2] + FOUR[:2] + TWO)]
)
def test_only_the_adaptive_cosine_starts_again_at_a_growth(kind, expected, order):
    hooks = [RateSchedule(kind, 5, floor=1), Grower([1, 2, 3], AtEpochs([2, 4]))]
    assert rates(hooks[::order], tasks=2) == pytest.approx(expected + SIX)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("linear", 1), "one of constant, step, cosine, adaptive-cosine"),
        (("step", 0), "learning rate"),
        (("constant", 1, [2]), "no milestones"),
        (("cosine", 1, [], 2), "floor"),
        (("step", 1, [6]), "from 1 to at most 5"),
        (("cosine", 1, [4, 2]), "must rise"),
    ],
)
def test_impossible_schedules_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        rates([RateSchedule(*arguments)])
