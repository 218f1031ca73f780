"""Parameterisations: how the learning rates and the initial weights depend on the width.

With k = width / 64, each layer's rate is multiplied by this factor under SGD:

                first layer   hidden to hidden   head    the head's initial weights
    standard         1               1             1     as usual
    ntk              1              1/k           1/k    as usual
    mup              k               1            1/k    divided by √k

So all three are the same at width 64. The factor 1/k is there because a unit with k times as many
inputs would otherwise change k times as much in a step.

NTK stands for neural tangent kernel (Jacot et al., 2018). There, a wider network changes each
feature less, by 1/√k: it becomes "lazy". Under μP, the maximal update parameterisation (Yang and
Hu, 2021), a step changes each feature equally much at every width.
"""

from collections.abc import Mapping

from minicl.backend import Array
from minicl.errors import require, require_choice, require_positive
from minicl.nn.layers import Grads, Sequential
from minicl.nn.optimizers import SGD, Adam, Optimizer

BASE_WIDTH = 64
# The powers of k for the three kinds of layer. Adam's step does not depend on the size of the
# gradient, which falls with the width, so it needs other powers.
POWERS: dict[str, dict[type[Optimizer], tuple[float, float, float]]] = {
    "standard": {},
    "ntk": {SGD: (0, -1, -1), Adam: (-0.5, -1.5, -1)},
    "mup": {SGD: (1, 0, -1), Adam: (0, -1, -1)},
}


class LayerRates(Optimizer):
    """An optimiser that gives each layer a learning rate of its own, and otherwise acts as `rule`.

    A layer's rate is `lr` times its entry in `factors`, such as {"head": 0.25}, or else `lr`.
    """

    def __init__(self, rule: Optimizer, factors: Mapping[str, float]) -> None:
        super().__init__(rule.lr)
        for name, factor in factors.items():
            require_positive(f"the factor for {name}", factor)
        self.rule, self.factors = rule, dict(factors)

    def rate(self, name: str) -> float:
        """Return the rate for a layer or a parameter, such as "head" or "head.task2.W"."""
        return self.lr * self.factors.get(name.partition(".")[0], 1.0)

    def acting(self) -> Optimizer:
        """Return the `rule`, working on this optimiser's state."""
        self.rule.state = self.state
        return self.rule

    def step(self, params: Mapping[str, Array], grads: Grads) -> None:
        rule = self.acting()
        for name, grad in grads.items():
            rule.lr = self.rate(name)
            rule.step(params, {name: grad})


def parameterise(model: Sequential, optimizer: Optimizer, name: str) -> Optimizer:
    """Put a new `mlp` into the parameterisation `name`: "standard", "ntk" or "mup".

    This changes the head's weights, so call it once. It returns the optimiser to train with.
    """
    layers = [key for key, layer in model.children.items() if layer.parameters()]
    depth = len(layers) - 1
    require(depth > 0 and layers == _layer_names(depth), "a parameterisation is for an mlp")
    width = len(next(iter(model.parameters().values())))
    optimizer = rates_for(optimizer, name, width, depth)
    scale_head(model, name, width)
    return optimizer


def rates_for(optimizer: Optimizer, name: str, width: int, depth: int) -> Optimizer:
    """Return `optimizer` with the rates of the parameterisation `name`, for an mlp of that size."""
    require_choice("the parameterisation", name, POWERS)
    if name == "standard":
        return optimizer
    known = [powers for kind, powers in POWERS[name].items() if isinstance(optimizer, kind)]
    require(known, f"the rates of {name} are known for SGD and Adam only")
    first, hidden, head = ((width / BASE_WIDTH) ** power for power in known[0])
    factors = [first, *[hidden] * (depth - 1), head]
    return LayerRates(optimizer, dict(zip(_layer_names(depth), factors, strict=True)))


def scale_head(model: Sequential, name: str, width: int) -> None:
    """Under μP, divide the weights of every head by √k."""
    for key, W in model.children["head"].parameters().items():
        if name == "mup" and key.endswith("W"):
            W /= (width / BASE_WIDTH) ** 0.5


def _layer_names(depth: int) -> list[str]:
    return [*(f"hidden{i}" for i in range(1, depth + 1)), "head"]
