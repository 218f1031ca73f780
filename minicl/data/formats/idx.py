"""MNIST's file format: 0, 0, a type code, the number of axes, each axis's size, then the values."""

import math
import re

import numpy as np

from minicl.backend import Array
from minicl.data.formats.limits import require_size
from minicl.data.formats.listing import File
from minicl.errors import require

TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx(file: File) -> bool:
    return re.search(r"ubyte$|[-._]idx\d?(-\w+)?$", file.name) is not None


def read_idx(file: File) -> Array:
    with file.open() as stream:
        magic = stream.read(4)
        valid = len(magic) == 4 and magic[:2] == b"\0\0" and magic[2] in TYPES and 0 < magic[3] < 5
        require(valid, f"{file} is not an IDX file: it starts with {magic!r}")
        header = stream.read(4 * magic[3])
        require(len(header) == 4 * magic[3], f"{file} is cut short within its header")
        shape, dtype = np.frombuffer(header, ">u4").tolist(), np.dtype(TYPES[magic[2]])
        require_size(shape, file, dtype.itemsize)
        expected = math.prod(shape) * dtype.itemsize
        data = stream.read(expected + 1)
    require(
        len(data) >= expected, f"{file} is cut short: it has {len(data):,} of {expected:,} bytes"
    )
    require(len(data) == expected, f"{file} is longer than its header says")
    return np.frombuffer(data, dtype).reshape(shape)
