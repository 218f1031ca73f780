"""What growing would cost right now: the "temporal risk" of the paper's appendix A.

A grown network can be worse on the spot for two reasons.

    the steps        Two half steps do not end where one whole step ends (Theorem 3).
    the statistics   A clone has its parent's batch-norm statistics, but it gets other inputs.

Measuring the statistics again takes the second reason away, and so tells the two apart.
"""

from minicl.backend import Array
from minicl.continual import Hook, Lesson, accuracy
from minicl.errors import require_count
from minicl.growth.growing import grow
from minicl.nn import BatchNorm, Layer
from minicl.seeding import random_stream

BATCH = 250  # examples


class TrialGrowth(Hook):
    """A hook that grows a copy of the network after each epoch, and logs training errors.

    They are measured on the same `examples` each time. `method` and `scaling` are `grow`'s.
    """

    timed = False

    def __init__(self, method: str = "clone", scaling: str = "h", examples: int = 5000) -> None:
        require_count("the number of examples", examples)
        self._method, self._scaling, self._examples = method, scaling, examples

    def before_training(self, lesson: Lesson) -> None:
        rows = random_stream(0, "probe").permutation(len(lesson.x))[: self._examples].tolist()
        self._x, self._y = lesson.x[rows], lesson.y[rows]

    def after_epoch(self, lesson: Lesson) -> None:
        shallow, grown = lesson.network.copy(), lesson.network.copy()
        grow(grown, None, self._method, lesson.seed, self._scaling)
        for name, network in {"shallow": shallow, "grown": grown}.items():
            self.log(f"{name}_error", 1 - accuracy(network, self._x, self._y))
            renew_statistics(network, self._x)
            self.log(f"{name}_error_renewed", 1 - accuracy(network, self._x, self._y))


def renew_statistics(network: Layer, x: Array) -> None:
    """Give every batch norm in `network` the statistics of the examples `x`. No weight moves."""
    norms = {layer: layer.momentum for _, layer in network.walk() if isinstance(layer, BatchNorm)}
    for count, start in enumerate(range(0, len(x), BATCH), 1):
        for norm in norms:
            norm.momentum = 1 / count  # which makes the running mean a plain mean of the batches
        network.forward(x[start : start + BATCH])
    for norm, momentum in norms.items():
        norm.momentum = momentum
