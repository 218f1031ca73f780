"""Typical mistakes: (exercise, right text, wrong text, part of the message)."""

MISTAKES = [
    # Choosing the row by its sum, in which entries of opposite signs cancel.
    ("norm", "np.abs(A).sum(axis=1).argmax()", "A.sum(axis=1).argmax()", "is 2, but should be 4"),
    # Stretching the earlier layers' error by the old weights, not the new.
    ("drift", "np.abs(W_new) @ error", "np.abs(W) @ error", "positive, growing layers"),
    # Pairing the least weight with the least input, even when the weight is negative.
    ("intervals", "high @ np.minimum(W_low", "low @ np.minimum(W_low", "the lower end"),
    # Finding the wrong rival, but still certifying a tie.
    ("certified", "labels] > others.max", "labels] >= others.max", "should not be certified"),
    # Masking a whole row, for which the statement is true.
    ("counterexamples", "U, U > 0", "U, np.array([[1, 1], [0, 0]])", "should raise it"),
    # Stepping down the gradient, as in training.
    ("experiment", "param += eps", "param -= eps", "the survivors are"),
]
