"""Experience replay: every batch is joined by one from the buffer.

    loss = the mean cross-entropy over the new and the replayed examples together

The gradient is the usual one, of that larger batch. `ratio` is replayed examples per new one.
"""

from minicl.continual import Step
from minicl.strategies.buffer import Rehearsal, join


class Replay(Rehearsal):
    """Experience replay: adds old examples to each batch of new ones.

    It keeps `buffer_size` of them, and adds `ratio` for each new example. `fill` is that
    of `Rehearsal`.
    """

    def before_step(self, step: Step) -> None:
        if old := self.draw(step.x):
            join(step, old)
