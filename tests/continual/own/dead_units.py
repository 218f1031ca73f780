from minicl import Strategy


class DeadUnits(Strategy):
    """Counts the units of the last hidden layer that are 0 for every training example."""

    timed = False

    def after_epoch(self, lesson):
        features = lesson.network.features(lesson.x)
        self.log("dead units", (features == 0).all(axis=0).sum())
