"""What the panels of both figures share."""

from typing import Any

from matplotlib.axes import Axes

from skyspeck.core.frames import Array

HEAT = "inferno"
MARK = "#2fe6ff"


def show(axes: Axes, picture: Array, title: str, **style: Any) -> None:
    """In the coordinates of boxes, in which pixel 0 spans 0 to 1."""
    height, width = picture.shape[:2]
    axes.imshow(picture, extent=(0, width, height, 0), **style)
    axes.set_title(title, fontsize=10, parse_math=False)
    axes.set_axis_off()


def close_in(axes: Axes, centre_xy: Array, side: float, size_wh: tuple[int, int]) -> None:
    """On a square, which slides to stay inside the picture."""
    side = min(side, *size_wh)
    left, top = (
        min(max(centre - side / 2, 0), length - side)
        for centre, length in zip(centre_xy, size_wh, strict=True)
    )
    axes.set(xlim=(left, left + side), ylim=(top + side, top))
