"""Image files of any size and mode, as one array."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from tqdm import tqdm

from minicl.backend import Array
from minicl.data.limits import MOST_PIXELS, require_size
from minicl.data.listing import File
from minicl.errors import InputError, require, require_count

EXTENSIONS = re.compile(r"\.(png|jpe?g|jfif|bmp|gif|tiff?|webp|p[pgb]m)$")
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
LARGEST_KEPT = 64
USUAL_SIZE = 32


def is_image(file: File) -> bool:
    return EXTENSIONS.search(file.name) is not None


def read_images(files: Sequence[File], size: int | None = None) -> Array:
    """(N, height, width) bytes if every image is grey, and otherwise (N, height, width, 3).

    Without a `size`, images that share one size of at most 64 pixels keep it; others become 32x32.
    """
    if size is not None:
        require_count("the image size", size)
    images, resized = [], False
    for file in tqdm(files, "reading images", leave=False, delay=2, disable=None, unit="image"):
        image = _decode(file)
        if size is None and max(image.size) > LARGEST_KEPT:
            image, resized = _resized(image, USUAL_SIZE), True  # now, so that photos never pile up
        shape = (size, size) if size else image.size
        require_size((len(files), *shape, len(image.getbands())), f"the set with {file}")
        images.append(_resized(image, size) if size else image)

    if resized or len({image.size for image in images}) > 1:
        warnings.warn(
            f"the images are large or differ in size, so they are resized to {USUAL_SIZE}x"
            f"{USUAL_SIZE}; --image-size chooses another size",
            stacklevel=2,
        )
        images = [_resized(image, USUAL_SIZE) for image in images]
    mode = "L" if all(image.mode == "L" for image in images) else "RGB"
    return np.array([np.asarray(image.convert(mode)) for image in images])


def read_images_as(files: Sequence[File], shape: tuple[int, ...]) -> Array:
    """Read images as bytes, each of the `shape` (height, width) or (height, width, 3)."""
    require_size((len(files), *shape), f"the set with {files[0]}")
    return np.array([_in_shape(_decode(file), shape) for file in files])


def reshaped(x: Array, shape: tuple[int, ...], where: str) -> Array:
    """Give images that are already bytes the `shape`, just as `read_images_as` would."""
    if x.shape[1:] == shape:
        return x
    require(
        {x.shape[3:], shape[2:]} <= {(), (3,)},
        f"the images in {where} have shape {x.shape[1:]} and cannot be given the shape {shape}; "
        "only grey and RGB images can be converted",
    )
    require_size((len(x), *shape), where)
    return np.array([_in_shape(Image.fromarray(image), shape) for image in x])


def _in_shape(image: Image.Image, shape: tuple[int, ...]) -> Array:
    image = image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR)
    return np.asarray(image.convert("RGB" if shape[2:] else "L"))


def _resized(image: Image.Image, size: int) -> Image.Image:
    return image.resize((size, size), Image.Resampling.BILINEAR)


def _decode(file: File) -> Image.Image:
    """Upright, opaque, with 8 bits a channel, and in mode L or RGB."""
    too_large = f"{file} has more than the limit of {MOST_PIXELS:,} pixels"
    with file.open() as stream:
        try:
            image: Image.Image = Image.open(stream, formats=FORMATS)
            require(image.width * image.height <= MOST_PIXELS, too_large)
            image = ImageOps.exif_transpose(image)
        except Image.DecompressionBombError as error:
            raise InputError(too_large) from error
        except (SyntaxError, UnidentifiedImageError) as error:
            raise InputError(f"{file} is damaged, or not an image; remove or replace it") from error
    if image.mode.startswith("I"):  # 16 bits, which Pillow would clip instead of scaling
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    require(image.mode != "F", f"{file} has floating-point pixels; put such images in an .npz file")
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:  # a drawing on nothing is a drawing on white
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert(mode)
