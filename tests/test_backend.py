import sys

import numpy as np
import pytest

from minicl import InputError, array_module, select_backend, to_host
from minicl.backend import to_backend
from tests.helpers import ROOT, python


def test_the_array_chooses_the_back_end(xp):
    array = to_backend(np.arange(3), xp)
    assert array_module(array) is xp
    assert to_host(array).tolist() == [0, 1, 2]


def test_auto_takes_a_working_gpu(cupy):
    assert select_backend("auto") is select_backend("cupy") is cupy
    assert select_backend("numpy") is np


@pytest.mark.filterwarnings("error")
def test_without_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert select_backend("auto") is np
    with pytest.warns(UserWarning, match="ModuleNotFoundError.*pip install") as caught:
        assert select_backend("cupy") is np
    assert len(caught) == 1
    with pytest.raises(InputError, match="pip install"):
        select_backend("cupy", fallback=False)


def test_a_cupy_that_imports_but_has_no_driver_gives_the_real_cause(stand_in, monkeypatch):
    def allocate(*args, **kwargs):
        raise RuntimeError("cudaErrorInsufficientDriver: CUDA driver version is insufficient")

    monkeypatch.setattr(stand_in, "ones", allocate)
    with pytest.warns(UserWarning, match="cudaErrorInsufficientDriver.*update the NVIDIA driver"):
        assert select_backend("cupy") is np


def test_importing_minicl_is_light():
    heavy = {"matplotlib", "scipy", "cupy", "torch"}
    done = python("-c", f"import sys, minicl; print({heavy} & set(sys.modules))", cwd=ROOT)
    assert done.stdout.strip() == "set()"
