"""Image files, upright and at full depth. Pillow is imported only when one is opened."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from typing import TYPE_CHECKING

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.core.pixels import TOO_LARGE, check_size
from skyspeck.prepare.heat import HeatReader
from skyspeck.sources.image_pixels import pixels_of

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF")
NEW_SUBFILE_TYPE, REDUCED_COPY = 254, 1

# Pillow warns from 89 megapixels; `check_size` holds our own limit.
warnings.filterwarnings("ignore", "Image size .* could be decompression bomb")
# Odd EXIF does no harm, and damage that does is raised.
warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")


def read_image(path: Path | str, colour: bool = True) -> Array:
    """RGB in 8 bits or, without `colour`, grey at the file's full depth."""
    with open_image(Path(path)) as image:
        return pixels_of(image, Path(path), colour, HeatReader())


def read_pages(path: Path, colour: bool = True, heat: HeatReader | None = None) -> Iterator[Array]:
    """Every page of a TIFF or an animation, or the one picture of another file."""
    heat = heat or HeatReader()
    with open_image(path) as image:
        if getattr(image, "is_animated", False):
            yield from (pixels_of(page, path, colour, heat) for page in _pages(image))
            return
        pixels = pixels_of(image, path, colour, heat)
        image.close()  # Frees Pillow's copy, which for a panorama is large.
    yield pixels


def count_pages(path: Path, at_most: int | None = None) -> int:
    with open_image(path) as image:
        return sum(1 for _ in islice(_pages(image), at_most))


def is_deep_grey(path: Path) -> bool:
    """From the header alone."""
    with open_image(path) as image:
        return image.mode.startswith(("I", "F"))


@contextmanager
def open_image(path: Path) -> Iterator["ImageFile"]:
    """Not yet decoded, and within the limit on size. Pillow's errors become `InputError`."""
    from PIL import Image, TiffImagePlugin, UnidentifiedImageError

    # NumPy's usual type. Pillow can unpack it, but does not know it in a TIFF.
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
    """The image at each in turn, less the previews and depth maps that cameras add."""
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
