"""Image files of any size and mode, as one array."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from tqdm import tqdm

from minicl.backend import Array
from minicl.data.formats.limits import MOST_PIXELS, require_size
from minicl.data.formats.listing import File
from minicl.errors import InputError, require, require_count

EXTENSIONS = re.compile(r"\.(png|jpe?g|jfif|bmp|gif|tiff?|webp|p[pgb]m)$")
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
LARGEST_KEPT = 64
USUAL_SIZE = 32


def is_image(file: File) -> bool:
    return EXTENSIONS.search(file.name) is not None


def are_deep(files: Sequence[File]) -> bool:
    """Tell whether all are 16-bit files that use at most 14 bits, as many scientific cameras write.

    Other 16-bit files are cut to their top 8 bits. That would leave these nearly black.
    """
    return all(im.mode == "I" and np.max(np.asarray(im)) < 2**14 for im in map(_decode, files))


def read_images(
    files: Sequence[File],
    size: int | None = None,
    deep: bool = False,
    said: dict[str, str] | None = None,
) -> Array:
    """(N, height, width) if every image is grey, and otherwise (N, height, width, 3).

    The pixels are bytes, unless the files are `deep`. Without a `size`, images that share one size
    of at most 64 pixels keep it. Others become 32x32, which is then noted in `said`.
    """
    if size is not None:
        require_count("the image size", size)
    images, resized = [], False
    for file in tqdm(files, "reading images", leave=False, delay=2, disable=None, unit="image"):
        image = _read(file, deep)
        if size is None and max(image.size) > LARGEST_KEPT:
            image, resized = _resized(image, USUAL_SIZE), True  # now, so that photos never pile up
        shape = (size, size) if size else image.size
        require_size((len(files), *shape, len(image.getbands())), f"the set with {file}")
        images.append(_resized(image, size) if size else image)

    if resized or len({image.size for image in images}) > 1:
        note_resizing({} if said is None else said)
        images = [_resized(image, USUAL_SIZE) for image in images]
    mode = "RGB" if any(image.mode == "RGB" for image in images) else images[0].mode
    return np.array([np.asarray(image.convert(mode)) for image in images])


def note_resizing(said: dict[str, str]) -> None:
    said["size"] = f"resized to {USUAL_SIZE}x{USUAL_SIZE}, since they are large or differ in size"
    warnings.warn(f"the images are {said['size']}; --image-size chooses another", stacklevel=3)


def read_images_as(files: Sequence[File], shape: tuple[int, ...], deep: bool = False) -> Array:
    """Read images, each of the `shape` (height, width) or (height, width, 3)."""
    require_size((len(files), *shape), f"the set with {files[0]}")
    return np.array([_in_shape(_read(file, deep), shape) for file in files])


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
    return np.asarray(image.convert("RGB" if shape[2:] else "I" if image.mode == "I" else "L"))


def _resized(image: Image.Image, size: int) -> Image.Image:
    return image.resize((size, size), Image.Resampling.BILINEAR)


def _read(file: File, deep: bool) -> Image.Image:
    image = _decode(file)
    require(image.mode == "I" or not deep, f"{file} must be a 16-bit grey image, as in training")
    if image.mode == "I" and not deep:  # Pillow would clip the values instead of scaling them
        return Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    return image


def _decode(file: File) -> Image.Image:
    """Return it upright and opaque, in mode L (grey), RGB, or I (grey with 16 bits)."""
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
    if image.mode.startswith("I"):
        return Image.fromarray(np.asarray(image).astype(np.int32))
    require(image.mode != "F", f"{file} has floating-point pixels; put such images in an .npz file")
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:  # a drawing on nothing is a drawing on white
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert(mode)
