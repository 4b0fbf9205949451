"""Every camera's tracks, brought to common moments whatever the cameras' rates and clocks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skyspeck.core.detections import NO_TRACK, Detections
from skyspeck.core.frames import Array
from skyspeck.core.geometry import Pose, unit
from skyspeck.core.tracks import TOO_FAR
from skyspeck.fusion.cameras import Camera, SiteFrame
from skyspeck.fusion.rays import Smoothed, smooth

WINDOW_S = 0.8
"""Samples count from this long before a moment to this long after it."""
UNAIMED = Pose(0, 0, 40)
"""Gives a camera without an aim directions in which to compare its own tracks."""


@dataclass(slots=True, eq=False)
class CameraTrack:
    """Times are on the site's clock."""

    camera: int
    number: int
    first_time: float
    last_time: float = -math.inf
    label: str = "unknown"
    certainty: str = ""
    is_speck: bool = False
    """Whether its camera finds it too far to tell."""
    alert: str | None = None
    has_bearing: bool = False
    first_direction: Array = field(default_factory=lambda: np.zeros(3))
    direction: Array = field(default_factory=lambda: np.zeros(3))
    """The direction at `last_time`."""
    smoothed_time: float = -math.inf
    smoothed: Array = field(default_factory=lambda: np.zeros(3))
    rate: Array = field(default_factory=lambda: np.zeros(3))
    """The direction and its change in a second, at the last moment for which it was in view."""
    place: int = -1
    """Its index in `TrackBuffer.tracks`."""


class Waiting(NamedTuple):
    tracks: list[CameraTrack]
    times: Array
    xyxy: Array


class TrackBuffer:
    """Taking a frame is cheap: its boxes become directions later, many frames at a time."""

    def __init__(self, cameras: Sequence[Camera], frame: SiteFrame) -> None:
        self.tracks: list[CameraTrack] = []
        self.by_number: list[dict[int, CameraTrack]] = [{} for _ in cameras]
        self.newest: dict[int, float] = {}
        """The time of each camera's latest track, since this was last cleared."""
        self.field_of_view = np.ones(len(cameras))
        self.pixel_angle = np.ones(len(cameras))
        """Both are in radians, and rough."""
        self._cameras, self._places = cameras, frame.places
        self._reach_xy = np.zeros((len(cameras), 2))
        poses = (camera.pose or UNAIMED for camera in cameras)
        self._rotations = frame.levels @ np.reshape([pose.rotation for pose in poses], (-1, 3, 3))
        self._waiting: dict[tuple[int, tuple[int, int]], list[Waiting]] = {}
        self._place, self._time, self._direction = np.zeros(0, int), np.zeros(0), np.zeros((0, 3))

    def add(
        self, camera: int, time: ArrayLike, found: Detections, size_wh: tuple[int, int], aimed: bool
    ) -> None:
        times = np.full(len(found), time, float) + self._cameras[camera].clock_offset
        known, tracks = self.by_number[camera], []
        has_bearing = aimed and self._cameras[camera].pose is not None
        columns = found.track, times, found.label, found.certainty, found.reason
        rows = zip(*(column.tolist() for column in columns), strict=True)
        for number, when, label, certainty, reason in rows:
            if number == NO_TRACK:
                continue
            if (track := known.get(number)) is None:
                track = known[number] = CameraTrack(camera, number, when, place=len(self.tracks))
                self.tracks.append(track)
            track.last_time, track.label, track.certainty = when, label, certainty
            track.has_bearing, track.is_speck = has_bearing, reason == TOO_FAR
            tracks.append(track)
        if tracks:
            kept = found.track != NO_TRACK if len(tracks) < len(found) else slice(None)
            waiting = Waiting(tracks, times[kept], found.xyxy[kept].copy())
            self.newest[camera] = tracks[-1].last_time
            self._waiting.setdefault((camera, size_wh), []).append(waiting)

    def convert(self) -> None:
        """Brings each track's `direction` up to date."""
        for (camera, size_wh), frames in self._waiting.items():
            tracks = [track for frame in frames for track in frame.tracks]
            xyxy = np.concatenate([frame.xyxy for frame in frames])
            lens = (self._cameras[camera].pose or UNAIMED).lens_for(size_wh)
            self.field_of_view[camera] = 2 * math.atan(lens.size_wh[0] / 2 / lens.fx)
            self.pixel_angle[camera] = self.field_of_view[camera] / size_wh[0]
            self._reach_xy[camera] = np.divide(lens.size_wh, (2 * lens.fx, 2 * lens.fy))
            rays = lens.rays((xyxy[:, :2] + xyxy[:, 2:]) / 2, size_wh)
            directions = unit(rays @ self._rotations[camera].T)
            for track, row in {track: row for row, track in enumerate(tracks)}.items():
                if not track.direction.any():
                    track.first_direction = directions[tracks.index(track)]
                track.direction = directions[row]
            self._place = np.concatenate([self._place, [track.place for track in tracks]])
            self._time = np.concatenate([self._time, *(frame.times for frame in frames)])
            self._direction = np.concatenate([self._direction, directions])
        self._waiting.clear()

    def at(self, time: float) -> Smoothed:
        """Moments are asked for in order, so older samples are dropped."""
        self.convert()
        self._keep_samples(self._time > time - WINDOW_S)
        near = self._time < time + WINDOW_S
        since = self._time[near] - time
        seen = smooth(self._place[near], since, self._direction[near], len(self.tracks))
        for place in np.flatnonzero(seen.is_seen).tolist():
            track = self.tracks[place]
            track.smoothed_time = time
            track.smoothed, track.rate = seen.direction[place], seen.rate[place]
        return seen

    def earliest(self, default: float) -> float:
        """The time of the oldest sample that is kept."""
        self.convert()
        return float(self._time.min(initial=default))

    def shows(self, points: Array) -> Array:
        """Whether each point lies well inside each camera's picture."""
        rays = np.einsum("pci,cij->pcj", points[:, None] - self._places, self._rotations)
        return np.asarray(
            (np.abs(rays[..., :2]) < 0.9 * self._reach_xy * rays[..., 2:]).all(axis=2)
        )

    def drop(self, ended: Sequence[CameraTrack]) -> Array:
        """Returns the former places of the tracks that remain."""
        self.convert()
        is_kept = np.ones(len(self.tracks), bool)
        for track in ended:
            is_kept[track.place] = False
            if self.by_number[track.camera].get(track.number) is track:
                del self.by_number[track.camera][track.number]
        self._keep_samples(is_kept[self._place])
        self._place = (np.cumsum(is_kept) - 1)[self._place]
        self.tracks = [track for track in self.tracks if is_kept[track.place]]
        for place, track in enumerate(self.tracks):
            track.place = place
        return np.flatnonzero(is_kept)

    def _keep_samples(self, is_kept: Array) -> None:
        self._place, self._time = self._place[is_kept], self._time[is_kept]
        self._direction = self._direction[is_kept]
