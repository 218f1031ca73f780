MISTAKES = [
    # f is used twice, but one use's gradient overwrites the other's.
    ("heun", "early[name] + late[name]", "early[name]", "the gradient of f.0.W"),
    # The natural logarithm, although the step is halved.
    ("order", "math.log2(", "math.log(", "is 0.693147, but should be 1"),
    # The blocks stand at the starts of their steps, not at the middles.
    (
        "interpolate",
        "(j + 0.5) * len(old) / blocks - 0.5",
        "j * len(old) / blocks",
        "from blocks with weights [4, 8]",
    ),
    # Two bugs are found, but the halves still share their weights.
    ("split", "blocks[n].f.copy()", "blocks[n].f", "moved the other"),
    # The count starts again after growing, but the old best loss stays.
    (
        "plateau",
        "self.best, self.waited = math.inf, 0  # the deeper",
        "self.waited = 0  # the deeper",
        "should grow after epochs [3, 6], not [3, 5, 7]",
    ),
    # A stage that does nothing: it is calm, but stays so.
    ("counterexamples", "[-2.0, -4.0]", "[0.0]", "the second change must be at least 0.01"),
    # The changes work on the model itself, and pile up.
    ("experiment", "twin = model.copy()", "twin = model", "the model has changed"),
]
