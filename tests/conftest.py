import os
import sys
from functools import cache

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from minicl import Dataset, load_dataset
from minicl.backend import gpu_problem
from minicl.fast.choice import passes_self_check
from minicl.machine import THREAD_VARIABLES, hide_false_matmul_warnings
from tests import stand_in as stand_in_module
from tests.isolation import isolated, server  # noqa: F401

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")
real_gpu_problem = cache(gpu_problem)

if "PYTEST_XDIST_WORKER" in os.environ:  # the other workers have the other cores
    os.environ |= dict.fromkeys(THREAD_VARIABLES, "1")
    threadpool_limits(1)


@pytest.fixture(autouse=True)
def measured_memory(monkeypatch):
    """Keeps a figure that the user has set in the shell out of the tests."""
    monkeypatch.delenv("MINICL_MEMORY_GB", raising=False)


@pytest.fixture(autouse=True)
def quiet_matmul():
    """pytest sets the warning filters anew for each test, which drops the one that minicl adds."""
    hide_false_matmul_warnings()


@pytest.fixture
def stand_in(monkeypatch):
    """While a test runs, `import cupy` gives the stand-in."""
    monkeypatch.setitem(sys.modules, "cupy", stand_in_module)
    monkeypatch.setattr(stand_in_module, "__name__", "cupy")
    stand_in_module.COUNTS.clear()
    passes_self_check.cache_clear()
    return stand_in_module


@pytest.fixture
def gpu():
    if real_gpu_problem():
        pytest.skip("needs a working GPU")
    return sys.modules["cupy"]


@pytest.fixture(params=["stand_in", pytest.param("gpu", marks=pytest.mark.gpu)])
def cupy(request):
    """The CuPy code path: on the stand-in, and on real CuPy if there is a GPU."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["numpy", "stand_in", pytest.param("gpu", marks=pytest.mark.gpu)])
def xp(request):
    """Every back end."""
    return np if request.param == "numpy" else request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def mnist():
    return load_dataset("mnist")


@pytest.fixture(scope="session")
def digits(mnist):
    """A small part of MNIST, whose size leaves a short last batch."""
    return Dataset(mnist.x_train[:500], mnist.y_train[:500], mnist.x_test[:300], mnist.y_test[:300])
