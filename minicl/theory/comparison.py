"""One task's network before and after later training, reduced to the norms that bounds speak of.

Layer l computes z = A a + b from the previous layer's activations a, and passes on φ(z). The last
layer has no φ. A prime means "after": U = A' - A and u = b' - b. |·| is the Euclidean or spectral
norm, and the drift of an example x is |M'(x) - M(x)|, the change in its logits.
"""

import math
from dataclasses import dataclass

import numpy as np

from minicl.backend import CHUNK, Array, array_module, to_backend, to_host
from minicl.continual.evaluation import placement
from minicl.errors import InputError, require, require_type
from minicl.nn import Activation, Dropout, Layer, Linear, Model
from minicl.theory.norms import Norm, frobenius_norm, ratio, spectral_norm


@dataclass(frozen=True)
class LayerChange:
    k: float  # the Lipschitz constant of φ
    phi_0: float  # |φ(0)|, for the zero vector of this layer's width
    s: Norm  # |A|
    s_new: Norm  # |A'|
    U: Norm
    b: float  # |b|
    u: float  # |u|
    # One number per example, all from the old network's activations:
    a: Array  # |a|, this layer's input
    z: Array  # |z|
    push: Array  # |U a + u|, how far this layer's change alone moves z
    passed: Array  # |φ(z + U a + u) - φ(z)|, how much of that gets through φ

    @property
    def rho(self) -> float:
        """ρ = |U| / |A|"""
        return ratio(self.U.upper, self.s.lower)


@dataclass(frozen=True)
class Comparison:
    layers: list[LayerChange]
    old_logits: Array  # (N, K)
    new_logits: Array
    mixed_logits: Array  # of the new head on the old network's last activations
    head_gaps: Array  # (K, K): |w_i - w_j| for the new head's rows

    @property
    def drift(self) -> Array:
        """(N,)"""
        return _lengths(self.new_logits - self.old_logits)

    @property
    def chi(self) -> float:
        """χ, the largest |x|"""
        return float(self.layers[0].a.max())

    @property
    def homogeneous(self) -> dict[str, bool]:
        """The hypotheses that together give |a| ≤ |x| Π k s at every layer.

        The statement of Lemma C.3 omits φ(0) = 0, though its proof mentions it.
        """
        return {
            "no biases": all(layer.b == layer.u == 0 for layer in self.layers),
            "φ(0) = 0": all(layer.phi_0 == 0 for layer in self.layers),
        }


def compare(old: Model, new: Model, x: Array, task: int = 0) -> Comparison:
    """Measure two snapshots of one model on examples `x`, through `task`'s sub-network."""
    for model in (old, new):
        require_type("a snapshot", model, Model)
    shapes = [{name: p.shape for name, p in model.parameters().items()} for model in (old, new)]
    before, after = _stages(old, task), _stages(new, task)
    phis = [[_settings(phi) for _, phi in stages] for stages in (before, after)]
    require(
        shapes[0] == shapes[1] and old.masks == new.masks and phis[0] == phis[1],
        "compare needs two snapshots of one model, with the same shapes, masks and activations",
    )
    inputs = before[0][0].params["W"].shape[1]
    require(x.shape[1:] == (inputs,) and len(x), f"x must have shape (N, {inputs}), not {x.shape}")

    xp = placement(old)[0]
    chunks = [
        _trace(before, after, to_backend(x[i : i + CHUNK], xp).astype(np.float64))
        for i in range(0, len(x), CHUNK)
    ]
    norms, old_logits, new_logits, mixed_logits = (
        np.concatenate(parts) for parts in zip(*chunks, strict=True)
    )

    layers = []
    for i, ((linear, phi), (linear_new, _)) in enumerate(zip(before, after, strict=True)):
        A, A_new = linear.params["W"], linear_new.params["W"]
        b, b_new = (layer.params.get("b", xp.zeros(len(A))) for layer in (linear, linear_new))
        a, z, push, passed = norms[:, i].T
        change = LayerChange(
            k=phi.lipschitz,
            phi_0=math.sqrt(len(A)) * abs(float(phi(np.zeros((1, 1)))[0, 0])),
            s=spectral_norm(A),
            s_new=spectral_norm(A_new),
            U=spectral_norm(A_new - A),
            b=frobenius_norm(b),
            u=frobenius_norm(b_new - b),
            a=a,
            z=z,
            push=push,
            passed=passed,
        )
        layers.append(change)
    head = to_host(after[-1][0].params["W"])
    head_gaps = np.array([_lengths(head - row) for row in head])
    return Comparison(layers, old_logits, new_logits, mixed_logits, head_gaps)


class _Identity(Activation):
    lipschitz = 1.0

    def __call__(self, x: Array) -> Array:
        return x


TABLES = ("params", "buffers", "children")  # which a layer gets when they are first looked at
Stage = tuple[Layer, Activation]  # a Linear layer in float64, and its φ


def _stages(model: Model, task: int) -> list[Stage]:
    stages: list[Stage] = []
    for name, layer in model.subnetwork(task).children.items():
        if type(layer) is Dropout:  # which does nothing in prediction
            continue
        if type(layer) is Linear:
            stages.append((Linear(**layer.params).astype(np.float64), _Identity()))
        elif isinstance(layer, Activation) and stages and isinstance(stages[-1][1], _Identity):
            require(not layer.parameters(), f"the bounds need fixed activations, but {name} learns")
            stages[-1] = (stages[-1][0], layer)
        else:
            raise InputError(f"the bounds cover Linear layers with one activation each, not {name}")
    require(
        isinstance(stages[-1][1], _Identity),
        "the bounds need a network that ends in a Linear layer",
    )
    return stages


def _settings(phi: Activation) -> tuple[type, dict[str, object]]:
    return type(phi), {name: value for name, value in vars(phi).items() if name not in TABLES}


def _trace(before: list[Stage], after: list[Stage], x: Array) -> list[Array]:
    """`LayerChange`'s four norms, (N, layers, 4); then the old, new and mixed logits."""
    a, a_new, norms = x, x, []
    for (linear, phi), (linear_new, _) in zip(before, after, strict=True):
        z, mixed = linear(a), linear_new(a)  # mixed - z = U a + u
        norms.append([to_host(_lengths(v)) for v in (a, z, mixed - z, phi(mixed) - phi(z))])
        z_new = mixed if a_new is x else linear_new(a_new)  # both networks start from the same x
        a, a_new = phi(z), phi(z_new)
    return [np.transpose(norms, (2, 0, 1)), to_host(a), to_host(a_new), to_host(mixed)]


def _lengths(rows: Array) -> Array:
    lengths: Array = array_module(rows).sqrt((rows * rows).sum(axis=1))
    return lengths
