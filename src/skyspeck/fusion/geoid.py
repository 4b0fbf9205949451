"""Mean sea level against the WGS 84 ellipsoid, by the EGM96 geoid of NGA and NASA.

`egm96.png` is their public-domain grid. It has a pixel each quarter degree, from 90° N and 180° W,
which holds decimetres above -120 m.
"""

from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

GRID = Path(__file__).with_name("egm96.png")
PIXELS_A_DEGREE, STEPS_A_METRE, LOWEST_M = 4, 10, -120


@lru_cache(maxsize=256)
def sea_level(latitude: float, longitude: float) -> float:
    """In metres above the ellipsoid, from -107 to 85."""
    with Image.open(GRID) as picture:
        grid = np.asarray(picture)
    rows, columns = grid.shape
    y, x = (90 - latitude) * PIXELS_A_DEGREE, (longitude + 180) * PIXELS_A_DEGREE
    meridians = grid[:, [int(x) % columns, (int(x) + 1) % columns]] @ [1 - x % 1, x % 1]
    return float(np.interp(y, np.arange(rows), meridians)) / STEPS_A_METRE + LOWEST_M
