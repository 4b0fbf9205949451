"""One picture of a source, and the camera's movement between two of them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """A picture, upright as a viewer shows it."""

    pixels: Array
    """Height × width grey at its full depth, or height × width × 3 RGB in 8 bits."""
    index: int = 0
    """The frame's number, from 0 in the order played."""
    time: float = 0.0
    """Seconds since the first frame."""
    source: str = ""
    """The video or the image file."""
    pixel_aspect: float = field(default=1.0, kw_only=True)
    """A pixel's width over its height, as the video states it."""

    @property
    def size_wh(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]


class CameraMotion(NamedTuple):
    """The transform from an earlier frame's pixels to a later one's: by default, the next."""

    dx: float = 0.0
    """Pixels that the scene moved to the right."""
    dy: float = 0.0
    cut: bool = False
    """The frames share no scene: a cut, a pan too fast to follow, or a new size."""
    repeated: bool = False
    """The frame is a copy of the one before, and so shows nothing new."""

    def then(self, later: "CameraMotion") -> "CameraMotion":
        """This movement and then the later one. Chained from the first frame, it is the total."""
        cut, repeated = self.cut or later.cut, self.repeated and later.repeated
        return CameraMotion(self.dx + later.dx, self.dy + later.dy, cut, repeated)

    def apply(self, places: Array) -> Array:
        """Where points (x, y) or boxes (x, y, x, y) of the earlier frame are in the later one."""
        moved: Array = places + (self.dx, self.dy, self.dx, self.dy)[: places.shape[-1]]
        return moved

    def undo(self, places: Array) -> Array:
        """Where points or boxes of the later frame were in the earlier one."""
        return self.scaled(-1, -1).apply(places)

    def scaled(self, across: float, down: float) -> "CameraMotion":
        """The same movement in a resized picture."""
        return CameraMotion(self.dx * across, self.dy * down, self.cut, self.repeated)
