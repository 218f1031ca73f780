"""How much a dataset may hold. Tiny-ImageNet, the largest that the papers use, is well inside."""

import math
from collections.abc import Sequence

from minicl.errors import require

MOST_VALUES = 2**31  # examples times features: 8.6 GB as float32
MOST_BYTES = 2**33  # in one file or array, once it is unpacked
MOST_FILES = 2_000_000
MOST_CLASSES = 1000
MOST_PIXELS = 64_000_000  # in one image file
MOST_LINE = 2**24  # characters in one line of a table
MOST_RATIO = 256  # of a file's unpacked size to its packed size. MNIST's is 5.
ANY_RATIO = 2**27  # a file that unpacks to at most so many bytes may have any ratio


def require_size(shape: Sequence[int], where: object, itemsize: int = 1) -> None:
    """Refuse an array of this `shape`, with `itemsize` bytes in each value, if it is too large."""
    values = math.prod(int(size) for size in shape)
    require(
        values <= MOST_VALUES and values * itemsize <= MOST_BYTES,
        f"{where} holds {values:,} values, and the limit is {MOST_VALUES:,} values or "
        f"{MOST_BYTES:,} bytes; use fewer or smaller examples",
    )


def require_ratio(unpacked: int, packed: int, where: object) -> None:
    """Refuse a small file that would fill the memory when it is unpacked."""
    require(
        unpacked <= max(ANY_RATIO, MOST_RATIO * packed),
        f"{where} unpacks to over {ANY_RATIO:,} bytes, and to more than the limit of {MOST_RATIO} "
        "times its size; if it really holds so much data, save it without compression",
    )
