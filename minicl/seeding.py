"""All randomness comes from here: on the host, from one seed, with one stream per purpose."""

import zlib

import numpy as np

from minicl.errors import require_count


def random_stream(seed: int, purpose: str, *index: int) -> np.random.Generator:
    """The generator for one purpose, such as ``random_stream(seed, "masks", task, layer)``.

    Streams are independent. Drawing masks therefore takes no numbers from the weights or from
    the batch order, and a run that resumes at task 3 needs no generator state from tasks 0 to 2.
    """
    require_count("seed", seed, least=0)
    key = (zlib.crc32(purpose.encode()), *index)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
