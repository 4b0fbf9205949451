"""An opened image as an upright array."""

from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.core.pixels import as_grey, as_rgb, check_size
from skyspeck.prepare.heat import HeatReader

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageFile import ImageFile

MODES_READ_AS_THEY_ARE = {"L", "RGB", "I", "I;16", "I;16B", "I;16L", "F"}
SAMPLE_FORMAT, SIGNED = 339, 2
STRIP_PIXELS = 4_000_000


def pixels_of(image: "ImageFile", path: Path, colour: bool, heat: HeatReader) -> Array:
    check_size(path, *image.size)
    pixels = _read_by_opencv(image, path) if _is_narrowed(image) else _read_by_pillow(image)
    if colour:
        return as_rgb(pixels)
    grey = as_grey(pixels)
    return heat.levels(pixels[..., :3], grey) if pixels.ndim == 3 else grey


def _is_narrowed(image: "ImageFile") -> bool:
    """Pillow would keep only the top 8 bits of 16-bit colour, and rescale a 14-bit PGM."""
    if image.format == "PPM":
        return image.tile[0].codec_name == "ppm"
    is_deep = any(";16" in str(tile.args) for tile in image.tile)
    return is_deep and image.mode in ("RGB", "RGBA") and image.format in ("PNG", "TIFF")


def _read_by_opencv(image: "ImageFile", path: Path) -> Array:
    # From memory, since on Windows OpenCV opens no path with an accent.
    page, flags = image.tell(), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    _, pages = cv2.imdecodemulti(np.memmap(path, mode="r"), flags, range=(page, page + 1))
    if not pages:
        raise InputError(f"{path}: cut short or damaged")
    return pages[0][..., ::-1] if pages[0].ndim == 3 else pages[0]


def _read_by_pillow(image: "ImageFile") -> Array:
    from PIL import ImageOps

    is_signed = image.mode == "L" and image.format == "TIFF" and _sample_format(image) == SIGNED
    ImageOps.exif_transpose(image, in_place=True)
    pixels = _as_array(image if image.mode in MODES_READ_AS_THEY_ARE else image.convert("RGBA"))
    return pixels ^ 128 if is_signed else pixels


def _sample_format(tiff: "ImageFile") -> int:
    return int(np.ravel(tiff.getexif().get(SAMPLE_FORMAT, 1))[0])


def _as_array(image: "Image") -> Array:
    """A large one in strips, since NumPy's own conversion makes two more copies on the way."""
    width, height = image.size
    if width * height <= STRIP_PIXELS:
        return np.array(image)
    corner = np.asarray(image.crop((0, 0, 1, 1)))
    pixels = np.empty((height, width, *corner.shape[2:]), corner.dtype.newbyteorder("="))
    rows = max(STRIP_PIXELS // width, 1)
    for top in range(0, height, rows):
        pixels[top : top + rows] = image.crop((0, top, width, min(top + rows, height)))
    return pixels
