"""A variational autoencoder, or VAE (Kingma and Welling, 2014): it learns to make up examples.

    x -> encoder -> μ, log σ² -> z = μ + σ ε -> decoder -> sigmoid -> x̂        ε is normal noise

The loss of an example with D pixels is (BCE + KL) / D:

    BCE = -Σ (x log x̂ + (1 - x) log(1 - x̂))    asks x̂ to look like x
    KL  = ½ Σ (μ² + σ² - 1 - log σ²)           asks the codes z to look like normal noise

Because of the second term, the decoder can turn plain noise into a new example.
"""

import math

import numpy as np

from minicl.backend import Array, array_module
from minicl.nn.activations import ReLU, sigmoid
from minicl.nn.layers import Grads, Layer, Linear, Sequential
from minicl.nn.losses import binary_cross_entropy
from minicl.nn.mode import random_like
from minicl.nn.parameters import prefixed


class VAE(Layer):
    """A VAE for examples of `inputs` values from 0 to 1, with codes of size `code`.

    Its encoder and decoder each have two hidden layers of `width` units, drawn from `rng`.
    """

    def __init__(self, inputs: int, width: int, code: int, rng: np.random.Generator) -> None:
        def chain(first: int, last: int) -> Sequential:
            a, b = Linear.random(first, width, rng), Linear.random(width, width, rng)
            return Sequential([a, ReLU(), b, ReLU(), Linear.random(width, last, rng)])

        self.code = code
        self.children = {"encoder": chain(inputs, 2 * code), "decoder": chain(code, inputs)}

    def loss_and_grads(self, x: Array, weights: Array) -> tuple[Array, Grads]:
        """Return the loss on the examples `x`, (N, D), and its gradient for each parameter.

        The loss is a sum in which each example has its own weight. `weights` is (N, 1).
        """
        encoder, decoder, xp = self.children["encoder"], self.children["decoder"], array_module(x)
        weights = weights / x.shape[1]

        both, encoder_cache = encoder.forward(x)
        mu, log_var = both[:, : self.code], both[:, self.code :]  # each (N, code)
        sigma, noise = xp.exp(log_var / 2), normal_like(mu)
        logits, decoder_cache = decoder.forward(mu + sigma * noise)
        bce, dlogits = binary_cross_entropy(logits, x)
        kl = (mu * mu + sigma * sigma - 1 - log_var) / 2
        loss = (weights * bce).sum() + (weights * kl).sum()

        # The noise is only an input here, so the gradient passes through z to μ and σ.
        dz, decoder_grads = decoder.backward(weights * dlogits, decoder_cache)
        dmu = dz + weights * mu  # from z, and from KL
        dlog_var = dz * noise * sigma / 2 + weights * (sigma * sigma - 1) / 2
        encoder_grads = encoder.param_grads(xp.concatenate([dmu, dlog_var], axis=1), encoder_cache)
        return loss, prefixed("encoder", encoder_grads) | prefixed("decoder", decoder_grads)


def generate(decoder: Layer, count: int) -> Array:
    """Make up `count` examples, by giving random codes to the `decoder` of a VAE."""
    W = next(iter(decoder.parameters().values()))  # (width, code)
    codes = normal_like(array_module(W).zeros((count, W.shape[1]), dtype=W.dtype))
    return sigmoid(decoder(codes))


def normal_like(x: Array) -> Array:
    """Draw standard normal numbers in the shape of `x`, from uniform ones (Box and Muller)."""
    xp, u, v = array_module(x), random_like(x), random_like(x)
    return xp.sqrt(-2 * xp.log(1 - u)) * xp.cos(2 * math.pi * v)
