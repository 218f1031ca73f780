"""Datasets by name."""

import os
from pathlib import Path

from minicl.data.dataset import Dataset
from minicl.data.idx import read_idx
from minicl.errors import require_choice

BUNDLED_MNIST = Path(__file__).parent / "mnist"


def data_folder(data_dir: str | Path | None = None) -> Path:
    """Where datasets are kept: `data_dir`, else $MINICL_DATA, else the user's cache folder."""
    import pooch

    return Path(data_dir or os.environ.get("MINICL_DATA") or pooch.os_cache("minicl")).expanduser()


def load_dataset(name: str = "mnist") -> Dataset:
    """MNIST comes with the package, so nothing is downloaded."""
    require_choice("dataset", name.lower(), ["mnist"])
    x_train, y_train, x_test, y_test = (
        read_idx(BUNDLED_MNIST / f"{part}-{kind}-ubyte.gz")
        for part in ("train", "t10k")
        for kind in ("images-idx3", "labels-idx1")
    )
    return Dataset(x_train, y_train, x_test, y_test, name="mnist")
