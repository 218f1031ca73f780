"""Finding the usual slips in a layer of your own, before they turn into a confusing error."""

import inspect
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from minicl.backend import Array, array_module
from minicl.edits import is_original
from minicl.errors import InputError, LayerError, require, require_choice, require_type
from minicl.nn.activations import ACTIVATIONS
from minicl.nn.layers import Grads, Layer, WithoutDx
from minicl.nn.losses import Loss
from minicl.nn.mode import trial
from minicl.nn.parameters import keeping_buffers


def activation_maker(activation: Any) -> Callable[[int], Layer]:
    """Turn a name, a layer, a class or a function into a function from the width to a layer."""
    if not callable(activation):
        require_choice("activation", activation, ACTIVATIONS)
        return lambda width: ACTIVATIONS[activation]()
    if isinstance(activation, Layer):
        return lambda width: activation.copy()
    # A first argument such as `slope=0.01` is a setting of the layer, and not meant for the width.
    first = next(iter(inspect.signature(activation).parameters.values()), None)
    no_init = inspect.isclass(activation) and activation.__init__ is object.__init__
    wants_width = first is not None and not no_init and not isinstance(first.default, float)

    def make(width: int) -> Layer:
        layer = activation(width) if wants_width else activation()
        require_type("what `activation` makes", layer, Layer)
        return layer

    return make


def check_layers(network: Layer, x: Array, strict: bool = False) -> None:
    """Try a copy of each layer of your own in `network` on the batch `x`, forward and backward.

    Raises `LayerError` if one returns the wrong kind of thing. A parameter without a gradient is
    an error if `strict`, and otherwise a warning, since it may be frozen on purpose.
    """
    for name, layer in _own_layers(network):
        state = np.random.get_state()  # in case the layer draws from it
        try:
            with keeping_buffers(network):
                inputs = network.inputs_of(name, x) if name else x
            with trial(), np.errstate(all="ignore"):
                _check_layer(layer.copy(), inputs, strict or inputs is not x, strict)
        except LayerError:
            raise
        except Exception:  # perhaps only this made-up batch does not suit it; a real one will show
            continue
        finally:
            np.random.set_state(state)


def layer_behind(error: Exception) -> str:
    """Return the class name of the innermost layer in which `error` was raised."""
    selves = [frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__)]
    return next((type(s).__name__ for s in reversed(selves) if isinstance(s, Layer)), "a layer")


def checked_loss(loss: Loss) -> Loss:
    """Return the same `loss`, but with a message if it returns the wrong kind of thing."""
    require(callable(loss), f"the loss must be a function, not {loss!r}")

    def checked(logits: Array, y: Array) -> tuple[Array, Array]:
        output = loss(logits, y)
        shapes = (
            [getattr(part, "shape", ()) for part in output] if isinstance(output, Sequence) else []
        )
        if shapes != [(), logits.shape]:
            raise InputError(
                "a loss function must return (loss, dlogits): one number for the whole batch, "
                f"and an array of the logits' shape {logits.shape}"
            )
        return output

    return checked


def _own_layers(layer: Layer, name: str = "") -> Iterator[tuple[str, Layer]]:
    """The outermost layers whose code is not minicl's, in the order in which they compute."""
    if not (is_original(layer, "forward") and is_original(layer, "backward")):
        yield name, layer
        return
    for key, child in layer.children.items():
        yield from _own_layers(child, f"{name}.{key}" if name else key)


def _check_layer(layer: Layer, x: Array, needs_dx: bool, strict: bool) -> None:
    who, xp = type(layer).__name__, array_module(x)
    y, cache = _pair(layer.forward(x), f"{who}.forward must return (y, cache)")
    if not (isinstance(x, xp.ndarray) and isinstance(y, xp.ndarray)):
        return  # two layers of your own may agree on something else
    returned = (layer if needs_dx else WithoutDx(layer)).backward(xp.ones_like(y), cache)
    dx, grads = _pair(returned, f"{who}.backward must return (dx, grads)")
    if needs_dx and getattr(dx, "shape", None) != x.shape:
        raise LayerError(f"in {who}.backward, dx {_shape(dx)}, but should have {x.shape}")
    _check_grads(who, grads, layer.parameters(), strict)


def _check_grads(who: str, grads: Any, params: Grads, strict: bool) -> None:
    rule = f"in {who}.backward, grads must be a dictionary with the keys {[*params]}"
    if not isinstance(grads, dict):
        raise LayerError(f"{rule}, but backward returned {type(grads).__name__}")
    if grads.keys() - params.keys() or (strict and grads.keys() != params.keys()):
        raise LayerError(
            f"{rule}, but backward returned {[*grads]}. "
            "Parameters go in self.params, and inner layers in self.children"
        )
    if missing := [name for name in params if name not in grads]:
        warnings.warn(f"{who}.backward gives {missing} no gradient, so no training", stacklevel=1)
    for name, grad in grads.items():
        param, shape = params[name], getattr(grad, "shape", ())
        if not (isinstance(param, array_module(param).ndarray) and param.dtype.kind in "fc"):
            raise LayerError(f"{who}'s parameter {name} must be an array of floats, not {param!r}")
        if shape != param.shape and (shape != () or param.size > 1):
            raise LayerError(
                f"in {who}.backward, the gradient of {name} {_shape(grad)}, but should have "
                f"{param.shape}, as {name} has"
            )


def _pair(returned: Any, rule: str) -> tuple[Any, Any]:
    if not (isinstance(returned, tuple | list) and len(returned) == 2):
        raise LayerError(rule + ("; is a `return` missing?" if returned is None else ""))
    return returned[0], returned[1]


def _shape(value: Any) -> str:
    return f"has shape {value.shape}" if hasattr(value, "shape") else f"is {value!r}, with no shape"
