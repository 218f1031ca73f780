"""How a change of the weights reaches the output, from the norms of the weights alone."""

import math

from minicl.theory.bound import Bound, unmet
from minicl.theory.comparison import Comparison


def lemma_c3(c: Comparison, sharp: bool = False) -> Bound:
    """The inequality inside Lemma C.3: drift ≤ 2^L χ Π(k s) Σρ.

    The paper leaves out its hypotheses, among them ρ ≤ 1. With `sharp`, 2^L becomes the smallest
    constant that works, (2^L - 1) / L.
    """
    L = len(c.layers)
    constant = (2**L - 1) / L if sharp else 2**L
    stretch = math.prod(layer.k * layer.s.upper for layer in c.layers)
    value = constant * c.chi * stretch * sum(layer.rho for layer in c.layers)
    small = {"ρ ≤ 1 in every layer": all(layer.rho <= 1 + 1e-12 for layer in c.layers)}
    return Bound("Lemma C.3", value, c.drift.max(), unmet(c.homogeneous | small))


def perturbation_bound(c: Comparison) -> Bound:
    """(P): drift ≤ χ Πk (Π(s + |U|) - Πs), for changes of any size.

    The difference is built up layer by layer, since subtracting two products would lose a small
    change to rounding.
    """
    size, error = c.chi, 0.0  # bounds on |a| and on |a' - a|
    for layer in c.layers:
        error = layer.k * (layer.s.upper * error + layer.U.upper * (size + error))
        size *= layer.k * layer.s.upper
    return Bound("(P)", error, c.drift.max(), unmet(c.homogeneous))
