"""Neural networks with hand-written backprop. Read in this order: layers, activations, losses,
optimizers, masks, model."""

from minicl.nn.activations import Activation, LeakyReLU, ReLU, Sigmoid, Tanh
from minicl.nn.gradcheck import GradientError, check_gradients, numerical_gradient
from minicl.nn.layers import Layer, Linear, Sequential
from minicl.nn.losses import cross_entropy, log_softmax, mean_squared_error
from minicl.nn.masks import RowMasks
from minicl.nn.model import Model, PerTask, mlp
from minicl.nn.optimizers import SGD, Adam, Optimizer
from minicl.nn.saving import load_model, load_notes, load_parameters, save_model

__all__ = [
    "SGD",
    "Activation",
    "Adam",
    "GradientError",
    "Layer",
    "LeakyReLU",
    "Linear",
    "Model",
    "Optimizer",
    "PerTask",
    "ReLU",
    "RowMasks",
    "Sequential",
    "Sigmoid",
    "Tanh",
    "check_gradients",
    "cross_entropy",
    "load_model",
    "load_notes",
    "load_parameters",
    "log_softmax",
    "mean_squared_error",
    "mlp",
    "numerical_gradient",
    "save_model",
]
