"""The stand-in is only useful if it is strict. With a GPU, real CuPy gets the same checks."""

import json

import numpy as np
import pytest

REFUSED = [
    lambda cp, a: np.asarray(a),
    lambda cp, a: a + np.ones(3),
    lambda cp, a: np.ones(3) * a,
    lambda cp, a: a * np.array(2.0),
    lambda cp, a: a + [1, 2, 3],  # noqa: RUF005
    lambda cp, a: cp.sum([1, 2]),
    lambda cp, a: cp.stack([a, np.ones(3)]),
    lambda cp, a: cp.exp(a, where=a > 0),
    lambda cp, a: cp.exp(a, order="C"),
    lambda cp, a: a.max(initial=0),
    lambda cp, a: cp.maximum.reduce(a),
    lambda cp, a: a.take(cp.arange(2), mode="clip"),
    lambda cp, a: a.__setitem__(slice(None), np.ones(3)),
    lambda cp, a: range(a.argmax()),
    lambda cp, a: round(a.sum()),
    lambda cp, a: hash(a.sum()),
    lambda cp, a: json.dumps(a.sum()),
    lambda cp, a: cp.errstate,
    lambda cp, a: a.flags.writeable,
]


@pytest.mark.parametrize("misuse", REFUSED)
def test_refuses_what_cupy_refuses(cupy, misuse):
    with pytest.raises((TypeError, AttributeError, ValueError, NotImplementedError)):
        misuse(cupy, cupy.ones(3))


@pytest.mark.parametrize(
    "read",
    [
        lambda cp, a: float(a.sum()),
        lambda cp, a: bool(a.any()),
        lambda cp, a: a.tolist(),
        lambda cp, a: f"{a.sum():.1f}",
        lambda cp, a: a[a > 0],
        lambda cp, a: a.__setitem__(a > 0, 1),
        lambda cp, a: a[[0, 1]],
        lambda cp, a: cp.where(a > 0),
        lambda cp, a: cp.unique(a),
        lambda cp, a: cp.asarray(np.ones(2)),
    ],
)
def test_counts_and_forbids_synchronisation(stand_in, read):
    read(stand_in, stand_in.ones(3))
    assert stand_in.COUNTS["synchronisations"] == 1
    with stand_in.no_synchronisation(), pytest.raises(AssertionError, match="wait for the device"):
        read(stand_in, stand_in.ones(3))
