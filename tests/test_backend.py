import platform
import re
import sys
from importlib import metadata

import numpy as np
import pytest

from minicl import InputError, array_module, select_backend, to_host
from minicl.backend import gpu_problem, to_backend
from minicl.cli import main
from tests.helpers import ROOT, python


def test_the_array_chooses_the_back_end(xp):
    array = to_backend(np.arange(3), xp)
    assert array_module(array) is xp
    assert to_host(array).tolist() == [0, 1, 2]


def test_auto_takes_a_working_gpu(cupy):
    assert select_backend("auto") is select_backend("cupy") is cupy
    assert select_backend("numpy") is np


@pytest.fixture
def computer(stand_in, monkeypatch, tmp_path):
    """Makes a computer with these `packages`, on which CuPy's first array raises `error`."""

    def make(packages, error=None, version="14.2.0", driver=0, system="Linux"):
        def allocate(*args, **kwargs):
            raise RuntimeError(error)

        for name in [*packages, "cupy-xarray"]:  # which is not a CuPy
            folder = tmp_path / f"{name.replace('-', '_')}-{version}.dist-info"
            folder.mkdir()
            (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        found = list(metadata.distributions(path=[str(tmp_path)]))
        monkeypatch.setattr(metadata, "distributions", lambda: found)
        monkeypatch.setattr(platform, "system", lambda: system)
        monkeypatch.setattr(stand_in, "__version__", version)
        runtime = stand_in.cuda.runtime
        monkeypatch.setattr(runtime, "driverGetVersion", lambda: driver, raising=False)
        if error:
            monkeypatch.setattr(stand_in, "ones", allocate)
        if not packages:
            monkeypatch.setitem(sys.modules, "cupy", None)

    return make


@pytest.mark.filterwarnings("error")
def test_without_cupy(computer):
    computer([])
    assert select_backend("auto") is np
    with pytest.warns(UserWarning, match="not installed.* run pip install .*or cupy-cuda12x") as w:
        assert select_backend("cupy") is np
    assert len(w) == 1
    with pytest.raises(InputError, match="pip install"):
        select_backend("cupy", fallback=False)


def test_a_mac_is_not_told_to_install_cupy(computer):
    computer([], system="Darwin")
    assert "macOS has no CUDA" in gpu_problem() and "install" not in gpu_problem()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("version", ["13.6.0", "14.2.0"])
@pytest.mark.parametrize(
    ("error", "advice"),
    [
        ("cudaErrorInsufficientDriver", "Colab.*update the NVIDIA driver"),
        ("libcuda.so.1: cannot open shared object file", "Colab.*update the NVIDIA driver"),
        ("cudaErrorNoDevice", "CUDA_VISIBLE_DEVICES.*Colab"),
        ("cudaErrorDevicesUnavailable", "busy"),
    ],
)
def test_with_cupy_but_no_gpu_nobody_is_told_to_install_another(computer, version, error, advice):
    computer(["cupy-cuda12x"], error, version)
    assert select_backend("auto") is np
    with pytest.warns(UserWarning, match=f"{error}.*{advice}"):
        assert select_backend("cupy") is np
    assert "pip" not in gpu_problem()


@pytest.mark.parametrize(
    ("old", "error", "driver", "reason", "new"),
    [
        ("cupy-cuda13x", "cudaErrorInsufficientDriver", 12040, "driver is too old", 12),
        ("cupy-cuda13x", "invalid value for --gpu-architecture", 13000, "GPU is too old", 12),
        ("cupy-cuda12x", "CUDA_ERROR_NO_BINARY_FOR_GPU", 12080, "newer CUDA", 13),
        ("cupy-cuda13x", 'Failure finding "libnvrtc.so.13"', 13000, "incomplete", 13),
        ("cupy-cuda12x", "libcudart.so.12: cannot open shared object", 12040, "incomplete", 12),
        ("cupy-cuda12x cupy-cuda13x", "cudaErrorInsufficientDriver", 12040, "Several", 12),
        ("cupy cupy-cuda12x", "undefined symbol", 13000, "Several", 13),
    ],
)
def test_the_wrong_package_is_removed_first(computer, old, error, driver, reason, new):
    computer(old.split(), error, driver=driver)
    commands = f'pip uninstall -y {old}, and then pip install "cupy-cuda{new}x[ctk]>=14,<15"'
    assert reason in gpu_problem() and gpu_problem().endswith(commands)


def test_a_package_whose_files_are_gone_is_removed_first(computer, monkeypatch):
    computer(["cupy-cuda12x"])  # as after removing one of two. pip would say "already satisfied".
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert "pip uninstall -y cupy-cuda12x, and then pip install" in gpu_problem()


def test_cupy_13_is_not_used_and_the_user_is_told(computer):
    computer(["cupy-cuda12x"], version="13.6.0", driver=12040)
    advice = '13.6.0 is too old.*uninstall -y cupy-cuda12x, and then pip install "cupy-cuda12x'
    with pytest.warns(UserWarning, match=advice):
        assert select_backend("auto", fallback=False) is np
    with pytest.raises(InputError, match=advice):
        select_backend("cupy", fallback=False)


@pytest.mark.parametrize("packages", [["cupy-cuda13x"], ["cupy-cuda12x", "cupy-cuda13x"]])
def test_a_cupy_14_that_works_is_used(computer, stand_in, packages):
    computer(packages)  # CuPy itself warns of two packages
    assert select_backend("auto") is stand_in


def test_the_doctor_gives_the_advice_once(computer, capsys):
    computer(["cupy-cuda12x"], version="13.6.0")
    main(["doctor"])
    out, err = capsys.readouterr()
    assert re.search("back end +numpy", out) and (out + err).count("too old") == 1


def test_importing_minicl_is_light():
    heavy = {"matplotlib", "scipy", "cupy", "torch"}
    done = python("-c", f"import sys, minicl; print({heavy} & set(sys.modules))", cwd=ROOT)
    assert done.stdout.strip() == "set()"
