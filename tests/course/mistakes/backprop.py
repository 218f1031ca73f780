"""Typical mistakes: (exercise, right text, wrong text, part of the message)."""

MISTAKES = [
    # Differentiating x³ without its factor of 3.
    ("gelu", "1 + 3 * 0.044715", "1 + 0.044715", "dx has the right shape, but"),
    # Treating the variance as a constant.
    ("layernorm", " - through_variance) / scale", ") / scale", "dx has the right shape, but"),
    # Following only one of the two paths from x.
    ("gated", ' + dz @ self.params["V"]', "", "dx has the right shape, but"),
    # Averaging the loss over the batch, but not its gradient.
    ("smoothing", "(np.exp(log_p) - target) / n", "np.exp(log_p) - target", "6 times too large"),
    # Fixing the order of the caches, but still overwriting the shared parameters' gradients.
    ("repeat", 'grads.get(f"f.{name}", 0) + grad', "grad", "with times=2, d(f.0.W)"),
    # Training the caller's model, so that Adam starts where SGD stopped.
    ("experiment", "(model.copy(), [task]", "(model, [task]", "work on a copy"),
]
