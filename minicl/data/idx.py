"""MNIST's file format: 0, 0, a type code, the number of axes, each axis's size, then the bytes."""

import gzip
from pathlib import Path

import numpy as np

from minicl.backend import Array


def read_idx(path: Path) -> Array:
    data = gzip.decompress(path.read_bytes())
    axes = data[3]
    shape = np.frombuffer(data, ">u4", count=axes, offset=4)
    return np.frombuffer(data, np.uint8, offset=4 + 4 * axes).reshape(shape)
