"""NumPy's files. An .npy file is one array, and an .npz file is a zip archive of .npy files."""

import math

from numpy.lib import format as npy

from minicl.backend import Array
from minicl.data.formats.limits import require_size
from minicl.data.formats.listing import File
from minicl.errors import require


def read_npy(file: File) -> Array:
    """The header is checked first. It gives the size and the type before any memory is taken."""
    with file.open() as stream:
        first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        require(
            not dtype.hasobject,
            f"{file} is a pickle, which minicl never opens; save numbers or strings",
        )
        require_size(shape, file, dtype.itemsize)
        require(math.prod(shape) * dtype.itemsize <= file.size, f"{file} is cut short")
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)
