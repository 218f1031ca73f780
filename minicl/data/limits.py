"""How much a dataset may hold. Tiny-ImageNet, the largest that the papers use, is well inside."""

import math
from collections.abc import Sequence

from minicl.errors import require

MOST_VALUES = 2**31  # examples times features: 8.6 GB as float32
MOST_BYTES = 2**33  # in one file, once it is decompressed
MOST_FILES = 2_000_000
MOST_CLASSES = 1000
MOST_PIXELS = 64_000_000  # in one image file


def require_size(shape: Sequence[int], where: object) -> None:
    values = math.prod(int(size) for size in shape)
    require(
        values <= MOST_VALUES,
        f"{where} holds {values:,} values, and the limit is {MOST_VALUES:,}; "
        "use fewer or smaller examples",
    )
