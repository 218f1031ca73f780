from minicl import Strategy, array_module


class NearestMean(Strategy):
    """Classifies by the nearest mean of a class's features, as they were after its task."""

    def __init__(self):
        self.means = {}

    def after_training(self, lesson):
        features = lesson.network.features(lesson.x)
        for label in set(lesson.y.tolist()):
            self.means[label] = features[lesson.y == label].mean(axis=0)

    def class_scores(self, network, x, task):
        xp, features = array_module(x), network.features(x)
        scores = xp.full((len(x), max(self.means, default=0) + 1), -float("inf"))
        for label, mean in self.means.items():
            scores[:, label] = -((features - mean) ** 2).sum(axis=1)
        return scores
