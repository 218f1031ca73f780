"""Neural networks with hand-written backprop.

Read in this order: layers, activations, losses, optimizers, mlp, masks, model. Then mode and
dropout for random layers; and convolution, batchnorm, pooling, residual and resnets.
parameterisation is about very wide networks.
"""

from minicl.nn.activations import Activation, LeakyReLU, ReLU, Sigmoid, Tanh
from minicl.nn.batchnorm import BatchNorm
from minicl.nn.convolution import Conv2d
from minicl.nn.dropout import Dropout
from minicl.nn.gradcheck import GradientError, check_gradients, numerical_gradient
from minicl.nn.layers import Cache, Grads, Layer, Linear, Sequential
from minicl.nn.losses import Loss, cross_entropy, log_softmax, mean_squared_error
from minicl.nn.masks import RowMasks
from minicl.nn.mlp import mlp
from minicl.nn.mode import is_training, may_update_buffers, predicting, random_like, seeded, trial
from minicl.nn.model import Model, PerTask
from minicl.nn.optimizers import SGD, Adam, Optimizer
from minicl.nn.parameterisation import LayerRates, parameterise
from minicl.nn.pooling import AveragePool, GlobalAveragePool, MaxPool, Reshape
from minicl.nn.residual import Residual, Stage, stages
from minicl.nn.resnets import conv_branch, dense_branch, residual_mlp, resnet
from minicl.nn.saving import load_model, load_notes, load_parameters, load_state, save_model
from minicl.nn.vae import VAE

__all__ = [
    "SGD",
    "VAE",
    "Activation",
    "Adam",
    "AveragePool",
    "BatchNorm",
    "Cache",
    "Conv2d",
    "Dropout",
    "GlobalAveragePool",
    "GradientError",
    "Grads",
    "Layer",
    "LayerRates",
    "LeakyReLU",
    "Linear",
    "Loss",
    "MaxPool",
    "Model",
    "Optimizer",
    "PerTask",
    "ReLU",
    "Reshape",
    "Residual",
    "RowMasks",
    "Sequential",
    "Sigmoid",
    "Stage",
    "Tanh",
    "check_gradients",
    "conv_branch",
    "cross_entropy",
    "dense_branch",
    "is_training",
    "load_model",
    "load_notes",
    "load_parameters",
    "load_state",
    "log_softmax",
    "may_update_buffers",
    "mean_squared_error",
    "mlp",
    "numerical_gradient",
    "parameterise",
    "predicting",
    "random_like",
    "residual_mlp",
    "resnet",
    "save_model",
    "seeded",
    "stages",
    "trial",
]
