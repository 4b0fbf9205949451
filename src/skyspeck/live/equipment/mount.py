"""What a pan-tilt-zoom head's numbers mean in the world, and where the site lets it look."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array
from skyspeck.core.geometry import Lens, Pose
from skyspeck.live.config.ptz import PtzConfig

TALLEST_SHARE = 0.8
"""A thermal picture's height over its width, which is the most that the limits must allow for."""
LONGEST_TURN = 150.0
"""A head takes the shorter way, which for a turn under 180° is the one that is meant."""


class Setting(NamedTuple):
    """A head's position in ONVIF's generic spaces: -1 to 1, and for the zoom 0 to 1."""

    pan: float
    tilt: float
    zoom: float


class Mount(NamedTuple):
    """A head that stands level."""

    config: PtzConfig
    heading: float
    """Where it looks at a pan of 0°."""
    widest: float
    """The field of view when it is zoomed out."""

    @property
    def home(self) -> Pose | None:
        return Pose(*self.config.home, self.widest) if self.config.home else None

    def pose_at(self, setting: Setting) -> Pose:
        zoom = self.config.zoom
        pan = np.interp(setting.pan, (-1, 1), self.config.pan_range)
        tilt = np.interp(setting.tilt, (-1, 1), self.config.tilt_range)
        magnification = np.interp(setting.zoom, np.linspace(0, 1, len(zoom)), zoom)
        width = 2 * math.degrees(math.atan(_half_tangent(self.widest) / magnification))
        return Pose(float(self.heading + pan) % 360, float(tilt), width)

    def setting_for(self, pose: Pose) -> Setting:
        """The setting nearest to that pose which the head can reach."""
        (left, right), (first, last) = self.config.pan_range, self.config.tilt_range
        pan = turn(self.heading + (left + right) / 2, pose.heading) / (right - left) * 2
        tilt = (pose.tilt - first) / (last - first) * 2 - 1
        magnification = _half_tangent(self.widest) / _half_tangent(width_of(pose))
        zoom = np.interp(magnification, self.config.zoom, np.linspace(0, 1, len(self.config.zoom)))
        return Setting(*np.clip([pan, tilt, zoom], -1, 1).round(5).tolist())

    def may_see(self, pose: Pose) -> bool:
        """Whether the middle of that view is within the limits, and the head can show it."""
        (start, span), (lowest, highest) = self.config.sector, self.config.tilts
        reached = self.pose_at(self.setting_for(pose))
        is_allowed = (pose.heading - start) % 360 <= span and lowest <= pose.tilt <= highest
        return is_allowed and angle_between(pose, reached) < width_of(pose) / 2

    def within_limits(self, wanted: Pose, now: Pose) -> Pose:
        """The next place on the way to `wanted` at which the whole picture is within the limits.

        The zoom lags behind the turn, so it allows for the wider of the two views.
        """
        (start, span), (lowest, highest) = self.config.sector, self.config.tilts
        lowest, highest = (limit * 2 if abs(limit) == 90 else limit for limit in (lowest, highest))
        width = min(width_of(wanted), span, (highest - lowest) / TALLEST_SHARE)
        half = max(width, width_of(now)) / 2
        tilt = _clamp(wanted.tilt, lowest + half * TALLEST_SHARE, highest - half * TALLEST_SHARE)
        if span == 360:
            return Pose(wanted.heading, tilt, width)
        middle, margin = start + span / 2, half / max(math.cos(math.radians(tilt)), 0.1)
        offset = _clamp(turn(middle, wanted.heading), margin - span / 2, span / 2 - margin)
        present = _clamp(turn(middle, now.heading), -span / 2, span / 2)
        offset = _clamp(offset, present - LONGEST_TURN, present + LONGEST_TURN)
        return Pose((middle + offset) % 360, tilt, width)


class Panorama(Lens):
    """A lens whose pixels are degrees of azimuth and of descent from the zenith.

    Fusion takes cameras that stand still. Through this, one that turns is such a camera.
    """

    __slots__ = ()

    def rays(self, xy: ArrayLike, size_wh: tuple[int, int]) -> Array:
        azimuth, descent = np.radians(np.reshape(np.asarray(xy, float), (-1, 2))).T
        level = np.sin(descent)
        return np.stack([level * np.sin(azimuth), -np.cos(descent), level * np.cos(azimuth)], 1)


PANORAMA_WH = 360, 180
ALL_ROUND = Pose(0, 0, lens=Panorama(PANORAMA_WH, 312, math.inf, 0, 0))
"""`fx` rejoins tracks as a 60° view would. With `fy` infinite, no point counts as in view."""


def on_panorama(found: Detections, size_wh: tuple[int, int], pose: Pose) -> Detections:
    """The same rows, with each box shrunk to the point of `ALL_ROUND` that it shows."""
    east, north, up = pose.directions(found.centre_xy, size_wh).T
    xy = np.degrees([np.arctan2(east, north), np.arccos(np.clip(up, -1, 1))]).T
    return replace(found, xyxy=np.tile(xy, 2))


def turn(start: float, end: float) -> float:
    """The degrees clockwise, by the shorter way."""
    return (end - start + 180) % 360 - 180


def angle_between(first: Pose, second: Pose) -> float:
    """The degrees between the middles of two views."""
    cosine = float(first.rotation[:, 2] @ second.rotation[:, 2])
    return math.degrees(math.acos(min(max(cosine, -1), 1)))


def width_of(pose: Pose) -> float:
    assert pose.field_of_view
    return pose.field_of_view


def _half_tangent(degrees: float) -> float:
    return math.tan(math.radians(degrees) / 2)


def _clamp(value: float, least: float, most: float) -> float:
    """If the limits have crossed, it gives the value half way between them."""
    return min(max(value, least), most) if least <= most else (least + most) / 2
