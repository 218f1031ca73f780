"""Typical mistakes: (exercise, right text, wrong text, part of the message)."""

MISTAKES = [
    # Ordinary momentum, with no look-ahead.
    ("nesterov", "(grad + self.momentum * v)", "v", "1.5 times too small"),
    # Decaying the biases too.
    ("adamw", "if param.ndim > 1:", "if True:", "a bias after 4 steps"),
    # The outer product of the sums, without dividing by their total.
    ("factored", "rows / (rows.sum() or 1)", "rows", "5 times too small"),
    # Dealing with momentum by resetting the optimiser, which spoils the active rows' steps.
    ("frozen", "params[name][~mask] = kept[name]", "optimizer.reset()", "the active part of W"),
    # Adding up the pairwise overlaps, which counts a row once for each task that reuses it.
    ("exposed", "(1 - (1 - alpha) ** later)", "alpha * later", "(3, 0.3, 2) is 0.54"),
    # Dealing the rows in order.
    ("dealt", " + rng.random(width)", "", "1 of the 6 pairs"),
    # Dropping the last, short batch.
    ("experiment", "range(0, len(x), b", "range(0, len(x) - batch_size + 1, b", "number of steps"),
]
