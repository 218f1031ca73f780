"""All randomness comes from here: from one seed, with one stream for each purpose."""

from __future__ import annotations

import hashlib
import zlib

import numpy as np

from minicl.backend import Array, array_module
from minicl.errors import require_count


def random_stream(seed: int, purpose: str, *index: int) -> np.random.Generator:
    """The generator for one purpose, such as ``random_stream(seed, "masks", task, layer)``.

    Streams are independent. Drawing masks therefore takes no numbers from the weights or from
    the batch order, and a run that resumes at task 3 needs no generator state from tasks 0 to 2.
    """
    require_count("seed", seed, least=0)
    key = (zlib.crc32(purpose.encode()), *index)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


class DeviceStream:
    """Random numbers that are computed on the back end that needs them, the same on each.

    Dropout needs new numbers in every step. Sending them to a GPU would make the step wait, and
    CuPy's own generators do not give NumPy's numbers. This is the generator SplitMix64: its i-th
    number is a scrambled `state + i · GAP`, so all can be computed at once, with integer arrays.
    """

    GAP = 0x9E3779B97F4A7C15

    def __init__(self, state: int) -> None:
        self.state = state % 2**64

    @classmethod
    def of(cls, seed: int, purpose: str, *index: int) -> DeviceStream:
        """The stream for one purpose, with the arguments of `random_stream`."""
        require_count("seed", seed, least=0)
        key = f"{seed} {purpose} {' '.join(map(str, index))}"
        return cls(int.from_bytes(hashlib.sha256(key.encode()).digest(), "little"))

    def branch(self) -> DeviceStream:
        """Another stream, which depends only on how far this one has come."""
        return DeviceStream(self.state + 2**62)

    def uniform_like(self, x: Array) -> Array:
        """The next numbers, uniform in [0, 1), with the shape, precision and back end of `x`."""
        z = array_module(x).arange(1, x.size + 1, dtype=np.uint64)
        z *= np.uint64(self.GAP)  # all arithmetic here is modulo 2⁶⁴
        z += np.uint64(self.state)
        for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
            z ^= z >> np.uint64(shift)
            z *= np.uint64(factor)
        self.state = (self.state + x.size * self.GAP) % 2**64
        # The top 24 bits fit a float32 exactly. SplitMix64's last step changes only lower ones.
        return ((z >> np.uint64(40)).astype(x.dtype) * 2.0**-24).reshape(x.shape)
