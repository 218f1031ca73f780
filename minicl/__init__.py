"""minicl: continual learning with hand-written backprop, on NumPy and CuPy."""

from minicl import moved  # noqa: F401
from minicl.backend import Array, array_module, select_backend, to_host
from minicl.continual import Hook, Result, Task, permuted, rotated, split, stream
from minicl.data import Dataset, from_arrays, load_dataset
from minicl.errors import DivergenceError, InputError
from minicl.growth import Grower, grow
from minicl.nn import (
    SGD,
    Adam,
    Model,
    check_gradients,
    load_model,
    mlp,
    residual_mlp,
    resnet,
    save_model,
)
from minicl.strategies import Strategy
from minicl.training import train_continually, train_jointly

__version__ = "0.2.0"

__all__ = [
    "SGD",
    "Adam",
    "Array",
    "Dataset",
    "DivergenceError",
    "Grower",
    "Hook",
    "InputError",
    "Model",
    "Result",
    "Strategy",
    "Task",
    "array_module",
    "check_gradients",
    "from_arrays",
    "grow",
    "load_dataset",
    "load_model",
    "mlp",
    "permuted",
    "residual_mlp",
    "resnet",
    "rotated",
    "save_model",
    "select_backend",
    "split",
    "stream",
    "to_host",
    "train_continually",
    "train_jointly",
]
