"""Image files, upright and at full depth. Pillow is imported only when one is opened."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.core.pixels import TOO_LARGE, as_grey, as_rgb, check_size
from skyspeck.prepare.palettes import PaletteDecoder

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageFile import ImageFile

MODES_READ_AS_THEY_ARE = {"L", "RGB", "I", "I;16", "I;16B", "I;16L", "F"}
STRIP_PIXELS = 4_000_000
FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF")
SAMPLE_FORMAT, SIGNED = 339, 2
NEW_SUBFILE_TYPE, REDUCED_COPY = 254, 1
"""Two TIFF tags, each with the value that is looked for."""

# Pillow warns from 89 megapixels; `check_size` holds our own limit.
warnings.filterwarnings("ignore", "Image size .* could be decompression bomb")
# Odd EXIF does no harm, and damage that does is raised.
warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")


def pixels_of(
    image: "ImageFile", path: Path, colour: bool | None, palette: PaletteDecoder
) -> Array:
    check_size(path, *image.size)
    pixels = _read_by_opencv(image, path) if _is_narrowed(image) else _read_by_pillow(image)
    if colour:
        return as_rgb(pixels)
    if colour is None and pixels.ndim == 3 and pixels.dtype == np.uint8:
        return as_rgb(pixels)
    grey = as_grey(pixels)
    return palette.levels(pixels[..., :3], grey) if pixels.ndim == 3 else grey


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
    """Converts a large image in strips, since NumPy's own conversion makes two more copies."""
    width, height = image.size
    if width * height <= STRIP_PIXELS:
        return np.array(image)
    corner = np.asarray(image.crop((0, 0, 1, 1)))
    pixels = np.empty((height, width, *corner.shape[2:]), corner.dtype.newbyteorder("="))
    rows = max(STRIP_PIXELS // width, 1)
    for top in range(0, height, rows):
        pixels[top : top + rows] = image.crop((0, top, width, min(top + rows, height)))
    return pixels


def read_image(path: Path | str, colour: bool = True) -> Array:
    """An image in 8-bit RGB or, without `colour`, in grey at the file's full depth."""
    with open_image(Path(path)) as image:
        return pixels_of(image, Path(path), colour, PaletteDecoder())


def read_pages(
    path: Path, colour: bool | None = True, palette: PaletteDecoder | None = None
) -> Iterator[Array]:
    """Every page of a TIFF or an animation, or the one picture of another file."""
    palette = palette or PaletteDecoder()
    with open_image(path) as image:
        if getattr(image, "is_animated", False):
            yield from (pixels_of(page, path, colour, palette) for page in _pages(image))
            return
        pixels = pixels_of(image, path, colour, palette)
        image.close()  # Frees Pillow's copy, which for a panorama is large.
    yield pixels


def count_pages(path: Path, at_most: int | None = None) -> int:
    with open_image(path) as image:
        return sum(1 for _ in islice(_pages(image), at_most))


def has_pages(path: Path, at_least: int) -> bool:
    try:
        return path.is_file() and count_pages(path, at_least) == at_least
    except InputError:  # Reading the frames will name the cause.
        return False


def is_deep_grey(path: Path) -> bool:
    """Whether the header says that it is grey in more than 8 bits."""
    with open_image(path) as image:
        return image.mode.startswith(("I", "F"))


@contextmanager
def open_image(path: Path) -> Iterator["ImageFile"]:
    """Opens an image and checks its size, without decoding. Pillow's errors become `InputError`."""
    from PIL import Image, TiffImagePlugin, UnidentifiedImageError

    # Pillow can unpack float64, NumPy's usual type, but does not know it in a TIFF.
    TiffImagePlugin.OPEN_INFO[TiffImagePlugin.II, 1, (3,), 1, (64,), ()] = "F", "F;64F"
    try:
        with Image.open(path, formats=FORMATS) as image:
            check_size(path, *image.size)
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"{path}: {TOO_LARGE}") from error
    except UnidentifiedImageError as error:
        cause = "not a readable image" if path.stat().st_size else "the file is empty"
        raise InputError(f"{path}: {cause}") from error
    except (OSError, EOFError, RuntimeError, SyntaxError, TypeError, ValueError) as error:
        cause = getattr(error, "strerror", None) or f"cut short or damaged: {error}"
        raise InputError(f"{path}: {cause}") from error


def _pages(image: "ImageFile") -> Iterator["ImageFile"]:
    """Turns the image to each page, but for the previews and depth maps that cameras add."""
    yield image
    if image.format == "MPO":
        return
    for page in count(1):
        try:
            image.seek(page)
        except EOFError:
            return
        tags = getattr(image, "tag_v2", None)
        if tags and tags.next == tags.offset:  # Pillow gave up before the link to the next page.
            raise OSError(f"the directory of page {page + 1} is incomplete")
        if not (tags and tags.get(NEW_SUBFILE_TYPE, 0) & REDUCED_COPY):
            yield image
