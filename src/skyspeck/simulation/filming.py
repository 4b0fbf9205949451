"""Flies things through footage, and says where they truly are."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from skyspeck.core.detections import Detections, Result
from skyspeck.core.frames import Array, Frame
from skyspeck.simulation.camera import Camera, Imager
from skyspeck.simulation.fliers import Flier
from skyspeck.simulation.scenery import Scenery


@dataclass(frozen=True, slots=True, eq=False)
class Scene:
    camera: Camera
    fliers: Sequence[Flier] = ()
    """In the truth, `track` is the place in this list, from 1."""
    backdrop: Sequence[Scenery] = ()
    """What lies behind every flier, as stars and cloud do."""
    foreground: Sequence[Scenery] = ()
    sky: Array | None = None
    """The share of each pixel that is sky. Without it, nothing hides a flier."""
    skyline_range: float = 150.0
    """A flier that is more metres away than this passes behind all that is not sky."""

    def film(
        self, footage: Iterable[Frame], imager: Imager | None = None, seed: int = 0
    ) -> Iterator[Result]:
        """The footage with all this in it, and the boxes of the fliers that are in sight."""
        return (imager or Imager()).record(self._painted(footage), np.random.default_rng(seed))

    def paint(self, levels: Array, time: float) -> Detections:
        """Paints one moment onto a picture of floats, and gives the true boxes."""
        for scenery in self.backdrop:
            scenery(levels, time)
        ranges = {
            index: flier.range(self.camera, time)
            for index, flier in enumerate(self.fliers)
            if flier.during[0] <= time < flier.during[1]
        }
        boxes = {}
        for index in sorted(ranges, key=lambda index: -ranges[index]):
            if not (sprite := self.fliers[index].sprite(self.camera, time)):
                continue
            x, y = np.floor((sprite.xyxy[:2] + sprite.xyxy[2:]) / 2).astype(int)
            is_in_sight = 0 <= x < levels.shape[1] and 0 <= y < levels.shape[0]
            mask = self.sky if ranges[index] > self.skyline_range else None
            sprite.paste(levels, self.camera.clearness_at(ranges[index]), mask)
            if is_in_sight and (mask is None or mask[y, x] > 0.5):
                boxes[index] = sprite.xyxy
        for scenery in self.foreground:
            scenery(levels, time)
        seen = sorted(boxes)
        labels = [self.fliers[index].thing.label for index in seen]
        return Detections.of([boxes[i] for i in seen], [1] * len(seen), labels, np.add(seen, 1))

    def _painted(self, footage: Iterable[Frame]) -> Iterator[tuple[Array, Result]]:
        for frame in footage:
            levels = frame.pixels.astype(np.float32)
            yield levels, Result(frame, self.paint(levels, frame.time))


def held(picture: Array, frames: int, fps: float, source: str = "simulated") -> Iterator[Frame]:
    """Repeats a still as footage."""
    return (Frame(picture, index, index / fps, source) for index in range(frames))


def find_sky(picture: Array, roughest: float = 3.0) -> Array:
    """The sky of an 8-bit picture: all that is reached from the top by steps under `roughest`."""
    soft = cv2.GaussianBlur(picture, (0, 0), 1)
    steps = cv2.morphologyEx(soft, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) / 2
    is_smooth = (np.atleast_3d(steps).max(2) < roughest).astype(np.uint8)
    wide = cv2.morphologyEx(is_smooth, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    _, regions = cv2.connectedComponents(wide, connectivity=4)
    is_sky = np.isin(regions, regions[3][regions[3] > 0])
    # Whatever lies above sky is sky too, as a cloud's edge is.
    is_sky = np.maximum.accumulate(is_sky[::-1])[::-1]
    up_to_the_edge = cv2.dilate(is_sky.astype(np.uint8), np.ones((3, 3), np.uint8))
    return cv2.GaussianBlur(up_to_the_edge.astype(np.float32), (0, 0), 0.7)
