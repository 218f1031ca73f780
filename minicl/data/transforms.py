"""Image transforms, for whole arrays of images on either back end."""

import math

import numpy as np
from PIL import Image

from minicl.backend import Array, array_module
from minicl.errors import require, require_count


def rotate(images: Array, degrees: float) -> Array:
    """Turn (N, height, width) or (N, height, width, channels) images counter-clockwise.

    Each pixel takes the value of its nearest neighbour, or 0 if that lies outside the image.
    A rotation only moves pixels, and moves them alike in every image. So one picture is rotated,
    whose pixels are their own numbers, and that says where each pixel of each image comes from.
    """
    require(math.isfinite(degrees), f"an angle must be a finite number, not {degrees}")
    xp = array_module(images)
    n, height, width = images.shape[:3]
    numbers = np.arange(1, height * width + 1, dtype=np.int32).reshape(height, width)
    source = xp.asarray(np.array(Image.fromarray(numbers).rotate(degrees)).ravel())  # 0: outside
    pixels = images.reshape(n, height * width, -1)
    turned: Array = pixels.take(xp.maximum(source - 1, 0), axis=1)
    turned *= (source > 0)[:, None]
    return turned.reshape(images.shape)


def permute(x: Array, order: Array) -> Array:
    """Put the pixels or features of every example in the given order."""
    shuffled: Array = x.reshape(len(x), len(order), -1).take(array_module(x).asarray(order), axis=1)
    return shuffled.reshape(x.shape)


def crop_and_flip(
    images: Array, rng: np.random.Generator, padding: int = 4, flip: bool = True
) -> Array:
    """Pad each image with zeros, crop it back to its size at a random place, and with `flip`
    mirror half of them from left to right. Images are (N, height, width, ...)."""
    require_count("padding", padding, least=0, most=min(images.shape[1:3]))
    xp, (n, height, width) = array_module(images), images.shape[:3]
    rows = np.arange(height) + rng.integers(2 * padding + 1, size=(n, 1))  # (N, height)
    columns = np.arange(width) + rng.integers(2 * padding + 1, size=(n, 1))
    columns = np.where(flip & (rng.random((n, 1)) < 0.5), columns[:, ::-1], columns)
    rows, columns = xp.asarray(rows[:, :, None]), xp.asarray(columns[:, None, :])
    size = (height + 2 * padding, width + 2 * padding, *images.shape[3:])
    cropped: Array = xp.empty(images.shape, dtype=images.dtype)
    for start in range(0, n, 1000):  # a padded copy of a whole dataset might not fit
        some = slice(start, start + 1000)
        padded = xp.zeros((len(images[some]), *size), dtype=images.dtype)
        padded[:, padding : padding + height, padding : padding + width] = images[some]
        cropped[some] = padded[xp.arange(len(padded))[:, None, None], rows[some], columns[some]]
    return cropped
