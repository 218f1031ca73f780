"""What can be known about the GPU path without a GPU."""

import numpy as np
import pytest

from minicl import SGD, Adam, mlp
from minicl.fast.fused import fused_epoch
from minicl.fast.gpu import kernel_source
from tests.helpers import blobs


@pytest.mark.parametrize("width", [32, 4096])
def test_an_sgd_step_takes_at_most_ten_launches(stand_in, width):
    x, y = blobs(9, 10, size=32 * 64).train_data(stand_in)
    model, order = mlp(9, width).to(stand_in), stand_in.arange(len(x))
    stand_in.COUNTS.clear()
    fused_epoch(model, SGD(), x, y, order, 32)
    assert 4 <= stand_in.COUNTS["launches"] / 64 <= 10


@pytest.mark.parametrize("make", [SGD, Adam])
def test_a_fused_epoch_never_synchronises(stand_in, make):
    x, y = blobs(9, 10, size=700).train_data(stand_in)
    model, order = mlp(9, 60, 2).to(stand_in), stand_in.arange(len(x))
    stand_in.COUNTS.clear()
    fused_epoch(model, make(), x, y, order, 32)
    assert stand_in.COUNTS["synchronisations"] == 0


def test_momentum_uploads_its_factors_only_in_the_first_blocks(stand_in):
    counts = []
    for size in (4096, 8192):
        x, y = blobs(9, 10, size=size).train_data(stand_in)
        model, order = mlp(9, 6).to(stand_in), stand_in.arange(len(x))
        stand_in.COUNTS.clear()
        fused_epoch(model, SGD(0.01, 0.9, 0.01), x, y, order, 32)
        counts.append(stand_in.COUNTS["synchronisations"])
    assert counts[0] == counts[1] < 10


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
@pytest.mark.parametrize(("dtype", "rows"), [(np.float32, 10), (np.float32, 200), (np.float64, 43)])
def test_nvrtc_compiles_every_kernel(architecture, dtype, rows):
    nvrtc = pytest.importorskip("cupy").cuda.nvrtc
    program = nvrtc.createProgram(kernel_source(dtype, rows), "kernels.cu", (), ())
    nvrtc.compileProgram(program, (f"-arch={architecture}", "--std=c++17", "-ftz=true"))
    binary = nvrtc.getCUBIN(program)
    for name in ("bias_relu", "loss_gradient", "relu_backward", "short_backward", "adam"):
        assert f".text.{name}".encode() in binary
