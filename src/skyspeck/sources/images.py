"""Image files, upright and at full depth."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.ImageFile import ImageFile
from PIL.TiffImagePlugin import TiffImageFile

from skyspeck.errors import InputError
from skyspeck.frames import Array
from skyspeck.pixels import TOO_LARGE, as_grey, as_rgb, check_size
from skyspeck.sources.palettes import rainbow_levels

FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "PPM")
MODES_READ_AS_THEY_ARE = {"L", "RGB", "I", "I;16", "I;16B", "I;16L", "F"}
NEW_SUBFILE_TYPE, REDUCED_COPY = 254, 1

# Pillow warns from 89 megapixels; `check_size` holds our own limit.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def read_image(path: Path | str, colour: bool = True) -> Array:
    """RGB in 8 bits or, without `colour`, grey at the file's full depth."""
    with _opened(Path(path)) as image:
        return _decode(image, Path(path), colour)


def read_pages(path: Path, colour: bool = True) -> Iterator[Array]:
    """Every page of a TIFF, or the one picture of another format."""
    with _opened(path) as image:
        for page in _page_numbers(image):
            image.seek(page)
            yield _decode(image, path, colour)


def count_pages(path: Path) -> int:
    with _opened(path) as image:
        return len(_page_numbers(image))


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile]:
    try:
        with Image.open(path, formats=FORMATS) as image:
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"{path}: {TOO_LARGE}") from error
    except UnidentifiedImageError as error:
        cause = "not a readable image" if path.stat().st_size else "the file is empty"
        raise InputError(f"{path}: {cause}") from error
    except (OSError, EOFError, SyntaxError, TypeError, ValueError) as error:
        cause = getattr(error, "strerror", None) or f"cut short or damaged: {error}"
        raise InputError(f"{path}: {cause}") from error


def _page_numbers(image: ImageFile) -> list[int]:
    if not isinstance(image, TiffImageFile):
        return [0]
    pages = [0]
    for page in range(1, image.n_frames):
        image.seek(page)
        if not image.tag_v2.get(NEW_SUBFILE_TYPE, 0) & REDUCED_COPY:
            pages.append(page)
    return pages


def _decode(image: ImageFile, path: Path, colour: bool) -> Array:
    check_size(path, *image.size)
    deep_colour = image.mode in ("RGB", "RGBA") and any(";16" in str(t.args) for t in image.tile)
    image.load()
    if deep_colour and image.format in ("PNG", "TIFF"):  # Pillow keeps only the top 8 bits.
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR
        _, (page,) = cv2.imreadmulti(str(path), image.tell(), 1, flags=flags)
        pixels = page[..., ::-1]
    else:
        upright = ImageOps.exif_transpose(image)
        plain = upright if upright.mode in MODES_READ_AS_THEY_ARE else upright.convert("RGBA")
        pixels = np.array(plain)
    if colour:
        return as_rgb(pixels)
    levels = rainbow_levels(pixels[..., :3]) if pixels.ndim == 3 else None
    return as_grey(pixels) if levels is None else levels
