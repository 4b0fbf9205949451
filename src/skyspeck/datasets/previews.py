"""A picture's size and a rough view of it, for a fraction of the cost of decoding it."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from skyspeck.core.frames import Array
from skyspeck.sources.images import open_image

TURNED_ON_ITS_SIDE = (5, 6, 7, 8)
ROUGH_SIDE = 128


def upright_size(path: Path) -> tuple[int, int]:
    with open_image(path) as image:
        # PNG's own method decodes the picture, in case the tag comes last. TIFF is upright already.
        turn = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
        on_its_side = turn in TURNED_ON_ITS_SIDE and image.format != "TIFF"
        return (image.height, image.width) if on_its_side else image.size


def rough_grey(path: Path) -> Array:
    """A JPEG comes at up to an eighth of its size."""
    with open_image(path) as image:
        image.draft("L", (ROUGH_SIDE, ROUGH_SIDE))
        upright = ImageOps.exif_transpose(image)
        return np.asarray(upright if upright.mode[0] in "IF" else upright.convert("L"))
