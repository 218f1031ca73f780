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


def metrics(config, mnist):
    tasks = config.make_tasks(mnist.validation(0.02))
    model, optimizer = config.make_model(tasks), config.make_optimizer()
    more = {"strategy": config.strategy, "test_on": "needed", "progress": False}
    return train_continually(model, tasks, optimizer, config.epochs, **more).metrics


NEW_CLASSES = Config(scenario="split", setting="class", width=100, train_size=3000)
NEW_INPUTS = Config(scenario="permuted", width=100, train_size=10_000)
MANY_TASKS = Config(scenario="permuted", tasks=40, train_size=4000, epochs=1, depth=3).replace(
    optimizer="adam", lr=0.01
)


@pytest.mark.protocol
@pytest.mark.parametrize(
    ("config", "strategies", "metric", "gain"),
    [
        (NEW_CLASSES, ["slda", "icarl", "er-ace", "dgr"], "AA", 0.3),
        (NEW_INPUTS, ["gpm", "packnet"], "AA", 0.03),
        (MANY_TASKS, ["cbp", "l2-init", "shrink-perturb"], "LA", 0.015),
    ],
)
def test_the_further_defaults_beat_plain_training(mnist, config, strategies, metric, gain):
    plain = metrics(config, mnist)[metric]
    found = {name: metrics(config.replace(strategy=name), mnist)[metric] for name in strategies}
    assert min(found.values()) > plain + gain, (plain, found)
