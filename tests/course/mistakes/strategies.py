MISTAKES = [
    # The absolute value of the batch's gradient, in which the examples have already cancelled.
    (
        "importance",
        "layer.param_grads(np.abs(dy), np.abs(caches[name]))",
        "{k: np.abs(g) for k, g in layer.param_grads(dy, caches[name]).items()}",
        "for 4 examples, the importance",
    ),
    # A mean over the tasks, not over the examples.
    (
        "mas",
        "share = len(lesson.x) / self.seen",
        "share = 1 / (lesson.task + 1)",
        "after tasks of 2, 6 and 2 examples",
    ),
    # The aliased anchor is found, but not that the oldest spring is the strongest.
    (
        "springs",
        "enumerate(reversed(self.anchors))",
        "enumerate(self.anchors)",
        "is 23, but should be 14",
    ),
    # A fixed quota for each class, which leaves places empty.
    (
        "buffer",
        'order[np.argsort(turn, kind="stable")[:capacity]]',
        "order[turn < capacity // len(np.unique(labels))]",
        "should have shape (13,), not (9,)",
    ),
    # The square is expanded, but its factor 2 is lost.
    ("head", "-(mean @ mean) / 2", "-(mean @ mean)", "but the head says"),
    # A single old example, whose logits the projection really does protect.
    (
        "agem",
        "np.array([[1.0, 3.0], [1.0, -3.0]]), np.array([1, 1])",
        "np.array([[1.0, 3.0]]), np.array([1])",
        "should rise by at least 0.1",
    ),
    # The features are taken before the activation.
    (
        "experiment",
        'if name != "head"',
        'if name == "hidden1"',
        "the array of features",
    ),
]
