"""Synthetic drones, birds and aircraft, flown through real footage.

Real drones come in few models and were filmed at few places. With synthetic ones in every scene,
neither the scene nor the camera gives the class away, and a speck can always be a drone.
"""

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.classification.belief import CLASSES
from skyspeck.core.frames import Array
from skyspeck.training.sprites import OVERSAMPLING, draw_glow, draw_sprite, log_uniform, with_halo
from skyspeck.training.tracks.airframes import airliner, draw_airframe, helicopter, multirotor

SLOWEST_STEADY = 12.0
"""In pixels a second. A drone that seems slower is hovering, and the wind shows in its path."""


class SyntheticTarget:
    """It starts somewhere in the picture, and flies for a few seconds."""

    def __init__(self, rng: Generator, pixels: Array, *, other_share: float = 0) -> None:
        self._rng, (height, width) = rng, pixels.shape[:2]
        shares = 1 - 2 * other_share, other_share, other_share
        self.label = str(rng.choice(CLASSES, p=shares))
        self._poses, self.size, lean = _shape(rng, self.label, largest=min(height, width) / 6)
        self._beats = rng.uniform(2.5, 8)
        self.xy = rng.uniform((0.1, 0.05), (0.9, 0.6 if other_share else 0.95)) * (width, height)
        speed, heading = log_uniform(rng, 4, 130), rng.uniform(0, 2 * np.pi)
        self._velocity = speed * np.array([np.cos(heading), rng.uniform(0.2, 1) * np.sin(heading)])
        is_steady = rng.random() < (0.6 if speed > SLOWEST_STEADY else 0.15)
        is_steady |= self.label == "aircraft"
        self._gusts = 0 if is_steady else log_uniform(rng, 3, 25) + 0.2 * speed * rng.random()
        self._weave = rng.uniform(0, 0.8 * speed + 5) * (
            rng.random() < 0.3 and self.label == "drone"
        )
        self._turning, self._period = rng.normal(0, 0.4) * (not is_steady), rng.uniform(1.5, 6)
        # On a bare sky the camera's own shaking cannot be taken out.
        self._shake = log_uniform(rng, 0.1, 1.2) * (rng.random() < 0.2)
        self._shimmer = log_uniform(rng, 0.02, 0.2) * (rng.random() < 0.6)
        self._tilt, self._sway = rng.normal(0, lean), rng.uniform(0, 6) * (self.label == "drone")
        self._halo = rng.uniform(0.8, 2) * (rng.random() < 0.15 and pixels.ndim == 2)
        self._is_opaque = rng.random() < (0.75 if pixels.ndim == 3 else 0.4)
        self._level, self._contrast = _paint(rng, pixels, self.xy)
        self._stops_at = np.inf
        if self.label == "drone" and rng.random() < 0.3:
            self._stops_at = max(rng.uniform(-1.5, 2.5), 0)
        self._velocity *= self._stops_at > 0
        self._wind = log_uniform(rng, 0.3, 8)
        self._seconds_left, self._time = rng.uniform(2.5, 5), 0.0

    def fly(self, seconds: float, size_wh: tuple[int, int]) -> bool:
        """Whether it is still there."""
        rng, angle = self._rng, self._turning * seconds
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        self._time += seconds
        if self._time < self._stops_at:
            self._velocity = turn @ self._velocity + rng.normal(0, self._gusts * seconds**0.5, 2)
        else:
            held = self._velocity * np.exp(-2 * seconds)
            self._velocity = held + rng.normal(0, self._wind * seconds**0.5, 2)
            self._weave = min(self._weave, self._wind)
        weave = 0, self._weave * np.cos(2 * np.pi * self._time / self._period)
        self.xy = self.xy + (self._velocity + weave) * seconds
        self.xy += rng.normal(0, self._shake, 2)
        self._tilt += rng.normal(0, self._sway * seconds**0.5)
        return self._time < self._seconds_left and bool(((self.xy > 0) & (self.xy < size_wh)).all())

    def draw(self, canvas: Array) -> None:
        """Onto a picture of floats."""
        sprite = self._poses[int(self._time * self._beats * len(self._poses)) % len(self._poses)]
        side = len(sprite)
        left, top = np.maximum(self.xy - side // 2, 0).astype(int)
        patch = canvas[top : top + side, left : left + side]
        pose: Array = cv2.getRotationMatrix2D(((side - 1) / 2,) * 2, self._tilt, 1)
        pose[:, 2] += self.xy - (left, top) - side / 2
        cover: Array = cv2.warpAffine(sprite, pose, patch.shape[1::-1])
        cover = cover * self._rng.normal(1, self._shimmer, cover.shape)
        cover = np.minimum(with_halo(cover, self._halo) if self._halo else cover, 1.1)
        cover = cover.reshape(cover.shape + (1,) * (canvas.ndim - 2))
        patch += cover * (
            self._level + self._contrast - patch if self._is_opaque else self._contrast
        )


def _shape(rng: Generator, label: str, largest: float) -> tuple[list[Array], float, float]:
    """Its sprites through one wing beat, its length, and how far it may lean in degrees."""
    if label == "bird":
        size = log_uniform(rng, 4, 36)
        return _wing_beat(rng, size), size, 15
    if label == "aircraft":  # Near enough to have a shape. Head on, a helicopter has none.
        build, most_yaw = (airliner, np.pi / 2) if rng.random() < 0.6 else (helicopter, 1.0)
        size, yaw = (
            log_uniform(rng, 14, 40),
            rng.uniform(-most_yaw, most_yaw) + np.pi * rng.integers(2),
        )
        return [draw_airframe(rng, build(rng), size, yaw)], size, 5
    kind = rng.random()
    if kind < 0.4:
        size = log_uniform(rng, 2, 12)
        glow = draw_glow(size)
        flat = cv2.resize(glow, None, fx=1, fy=rng.choice([1, rng.uniform(0.5, 1)]))
        spare = len(glow) - len(flat)
        return [np.pad(flat, ((spare // 2, spare - spare // 2), (0, 0)))], size, 10
    if kind < 0.65:  # Loose clusters of limbs stand for the designs that were not thought of.
        size = log_uniform(rng, 3, min(22, largest))
        return [draw_sprite(rng, size)], size, 40
    size = log_uniform(rng, 5, min(40, largest))
    sprite = draw_airframe(rng, multirotor(rng), size, rng.uniform(0, np.pi))
    return [np.minimum(sprite * rng.uniform(1, 3), 1)], size, 10


def _wing_beat(rng: Generator, size: float) -> list[Array]:
    """A body with two wings that rise and fall, seen from any side."""
    side, reach = 2 * int(size * 0.75 + 4) + 1, OVERSAMPLING * size / 2
    yaw, stroke, wing = rng.uniform(0, np.pi / 2), rng.uniform(0.5, 1.1), rng.uniform(0.4, 1)
    centre, poses = side * OVERSAMPLING // 2, []
    for angle in stroke * np.sin(np.linspace(0, 2 * np.pi, 10, endpoint=False)):
        canvas = np.zeros((side * OVERSAMPLING,) * 2, np.float32)
        across, up = reach * np.cos(angle) * np.sin(yaw), reach * np.sin(angle)
        for x in -across, across:
            tip = round(centre + x), round(centre - up)
            cv2.line(canvas, (centre, centre), tip, wing, max(round(0.25 * reach), 1))
        axes = round(reach * (0.2 + 0.4 * np.cos(yaw))), round(0.2 * reach)
        cv2.ellipse(canvas, (centre, centre), axes, 0, 0, 360, 1.0, cv2.FILLED)
        blurred = cv2.GaussianBlur(canvas, (0, 0), 0.6 * OVERSAMPLING)
        poses.append(cv2.resize(blurred, (side, side), interpolation=cv2.INTER_AREA))
    peak = max(float(pose.max()) for pose in poses)
    return [pose / peak for pose in poses]


def _paint(rng: Generator, pixels: Array, xy: Array) -> tuple[float, float]:
    """The level of the picture at this place, and a contrast for which there is room."""
    x, y = xy.astype(int)
    level = float(np.median(pixels[max(y - 8, 0) : y + 8, max(x - 8, 0) : x + 8]))
    if pixels.dtype != np.uint8:
        return level, float(np.ptp(np.percentile(pixels, (1, 99)))) * log_uniform(rng, 0.2, 1.5)
    is_dark = level > rng.uniform(50, 130) if pixels.ndim == 3 else level > rng.uniform(90, 230)
    return level, log_uniform(rng, 0.3, 1) * (-level if is_dark else 255 - level)
