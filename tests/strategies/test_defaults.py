import pytest

from minicl import train_continually
from minicl.experiments import Config


@pytest.mark.protocol
@pytest.mark.parametrize("strategy", ["l2", "ewc", "online-ewc", "si"])
def test_a_default_strength_is_stable_and_helps_under_the_default_protocol(mnist, strategy):
    """The importances are largest in narrow networks after long training."""
    config = Config(width=32)
    tasks = config.make_tasks(mnist.validation(0.02))
    model, optimizer = config.make_model(tasks), config.make_optimizer()
    result = train_continually(model, tasks, optimizer, strategy=strategy, progress=False)
    assert result.metrics["AA"] > 0.65  # the width paper has 56.3% without a strategy
