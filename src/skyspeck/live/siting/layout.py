"""A site's cameras in one frame of reference: what each has in view, and how far it reaches."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.path import Path as Polygon

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.core.geometry import length
from skyspeck.core.pixels import window_of
from skyspeck.fusion.cameras import SiteFrame
from skyspeck.live.config.survey import PlannedCamera, first_frame, read_planned_site
from skyspeck.live.siting.reach import (
    RangeMeasurement,
    RangeModel,
    Reach,
    picture_size,
    read_measurements,
)

USUAL_FPS = 25.0
POINTS_AN_EDGE = 12
"""A lens may bend a straight edge."""


class Viewshed:
    """One camera. Points are in metres east, north and up in the site's frame."""

    def __init__(
        self,
        config: PlannedCamera,
        place: Array,
        level: Array,
        measurement: RangeMeasurement | None,
        footage: Path | None,
    ) -> None:
        assert config.pose and config.sensor
        self.config, self.name, self.place = config, config.name, place
        frame = first_frame(footage, config.source)
        if not (size_wh := frame.size_wh if frame else picture_size(config, measurement)):
            raise InputError('resolution: missing; give it as in resolution = "1920x1080"')
        self.size_wh = size_wh
        self.fps = config.fps or (measurement.fps if measurement else USUAL_FPS)
        self.range_model = RangeModel(
            config.sensor, size_wh, config.pose.focal_px(size_wh), measurement
        )
        aspect = config.pixel_aspect_of(self.name, size_wh, frame.pixel_aspect if frame else 1)
        self._lens = config.pose.lens_for((round(size_wh[0] * aspect), size_wh[1]))
        self._rotation = level @ config.pose.rotation
        rows, columns = window_of(config.crop, np.broadcast_to(0, size_wh[::-1]))
        left, right, top, bottom = columns.start, columns.stop, rows.start, rows.stop
        searched = np.divide([(left, top), (right, top), (right, bottom), (left, bottom)], size_wh)
        self._searched = self._outline(searched)
        self._ignored = [self._outline(np.array(zone)) for zone in config.ignore]

    def directions(self, shares_xy: Array) -> Array:
        """The directions through points that are given in shares of the picture."""
        directions: Array = self._lens.rays(shares_xy, (1, 1)) @ self._rotation.T
        return directions

    def shows(self, points: Array) -> Array:
        """Which points lie in the part of the picture that is searched."""
        rays = (points - self.place) @ self._rotation
        is_shown: Array = rays[:, 2] > 0
        ahead = rays[is_shown, :2] / rays[is_shown, 2:]
        is_searched = self._searched.contains_points(ahead)
        for zone in self._ignored:
            is_searched &= ~zone.contains_points(ahead)
        is_shown[is_shown] = is_searched
        return is_shown

    def reaches(self, points: Array, span: float) -> tuple[Array, Array]:
        """At which points a drone is tracked, and at which it alerts.

        Whatever lies above the camera's level is taken to have the sky behind it.
        """
        sky, ground = (np.array(self.range_model.reach(span, x)[:2]) for x in ("sky", "ground"))
        limits = np.where(points[:, 2:] > self.place[2], sky, ground)
        is_within = length(points - self.place)[:, None] <= limits
        is_near = is_within.any(axis=1)
        is_within[is_near] &= self.shows(points[is_near])[:, None]
        return is_within[:, 0], is_within[:, 1]

    def reach(self, span: float) -> Reach:
        return self.range_model.reach(span)

    @property
    def basis(self) -> str:
        return "measured" if "sky" in self.range_model.measured else "usual"

    def _outline(self, corners: Array) -> Polygon:
        edges = np.linspace(corners, np.roll(corners, -1, 0), POINTS_AN_EDGE, False, axis=1)
        rays = self._lens.rays(edges.reshape(-1, 2), (1, 1))
        return Polygon(rays[:, :2] / rays[:, 2:])


class Layout:
    def __init__(self, path: Path, footage: Mapping[str, Path | None] | None = None) -> None:
        """`footage` gives cameras' recordings, by name, from which to take their pictures' size."""
        self.site = site = read_planned_site(path)
        self.cameras = [camera.for_fusion(camera.name) for camera in site.camera]
        self.frame, self.viewsheds = SiteFrame(self.cameras), []
        measurements = read_measurements(site.protect.ranges)
        for number, camera in enumerate(site.camera):
            where = self.frame.places[number], self.frame.levels[number]
            known = measurements.get(camera.name), (footage or {}).get(camera.name)
            try:
                self.viewsheds.append(Viewshed(camera, *where, *known))
            except InputError as error:
                raise InputError(f"{path}: camera[{number + 1}]: {error}") from None

    def on_ground(self, corners: Array) -> Array:
        """From rows of latitude and longitude to metres east and north."""
        latitudes, longitudes = corners.T
        return self.frame.local(latitudes, longitudes, self.frame.lowest_altitude)[:, :2]

    @property
    def protected(self) -> list[Array]:
        """The corners of each named area."""
        return [self.on_ground(np.array(area.corners)) for area in self.site.area]
