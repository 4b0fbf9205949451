"""Where a site's cameras would alert and give positions, worked out from their geometry alone."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from contourpy import contour_generator
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.path import Path as Polygon
from matplotlib.ticker import MaxNLocator

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.core.geometry import length, unit
from skyspeck.core.settings import Sensor
from skyspeck.fusion.association import LARGEST_ERROR_SHARE
from skyspeck.fusion.rays import across
from skyspeck.live.capacity import SPARE_SHARE
from skyspeck.live.config.coordinates import WIDEST_GAP_M
from skyspeck.live.siting.drawing import BAD, FAIR, around, draw_site, embedded
from skyspeck.live.siting.layout import Layout, Viewshed
from skyspeck.live.siting.reach import INBOUND_SPEED
from skyspeck.outputs.reports.page import write_page

GEOJSON_VERSION = 1
CELLS = 400
"""The number of cells along each side of the map."""
AIM_ERROR = math.radians(0.2)
"""The error of a camera that has been calibrated by a flight."""
FRAME_MS: dict[Sensor, dict[float, float]] = {
    "thermal": {0.33: 4.0},
    "visible": {0.1: 9, 0.92: 19, 2.07: 24, 8.3: 67},
}
"""What a frame of so many megapixels costs, as docs/figures.md has it."""


class CoverageGrid(NamedTuple):
    """Each array has a value for each cell of a grid."""

    alerts: Array
    error: Array
    """The radius in metres that holds the drone 95 times in 100, or NaN without a position."""


def coverage_at(viewsheds: list[Viewshed], points: Array, span: float) -> CoverageGrid:
    """A position needs one camera that alerts, and another that at least tracks the drone."""
    alerts, views = np.zeros(len(points), bool), np.zeros(len(points))
    information, summed_range = np.zeros((len(points), 3, 3)), np.zeros(len(points))
    for viewshed in viewsheds:
        tracks, does_alert = viewshed.reaches(points, span)
        offset = points[tracks] - viewshed.place
        metres = np.maximum(length(offset), 1)
        blur = np.hypot(AIM_ERROR, 1 / viewshed.range_model.focal_px) * metres
        information[tracks] += across(unit(offset)) / blur[:, None, None] ** 2
        summed_range[tracks] += metres
        alerts, views = alerts | does_alert, views + tracks
    error, is_crossed = np.full(len(points), np.nan), alerts & (views > 1)
    covariance = np.linalg.inv(information[is_crossed] + 1e-12 * np.eye(3))
    spread = np.sqrt(np.einsum("nii->n", covariance))
    is_sure = 3 * spread < LARGEST_ERROR_SHARE * summed_range[is_crossed] / views[is_crossed]
    error[is_crossed] = np.where(is_sure, 2 * spread, np.nan)
    return CoverageGrid(alerts, error)


class CoveragePlan:
    def __init__(self, layout: Layout, span: float, height: float) -> None:
        self.layout, self.span, self.height = layout, span, height
        places, areas = layout.frame.places[:, :2], layout.protected
        for number, area in enumerate(areas, 1):
            if length(area[:, None] - places).min(axis=1).max() > WIDEST_GAP_M:
                raise InputError(
                    f"area[{number}].corners: one lies over {WIDEST_GAP_M // 1000} km from every "
                    "camera; each is a latitude and then a longitude"
                )
        edges = np.mgrid[0:1:9j, 0:1:9j].reshape(2, -1).T
        ends = [x.place + x.reach(span).alert * x.directions(edges) for x in layout.viewsheds]
        shown = [places, *(x[:, :2] for x in ends), *areas]
        self._corners = corners = around(np.vstack(shown))
        self._east, self._north = np.meshgrid(*np.linspace(corners[0], corners[1], CELLS).T)
        points = np.dstack([self._east, self._north, np.full((CELLS, CELLS), height)])
        points = points.reshape(-1, 3)
        self.alerts, self.error = coverage_at(layout.viewsheds, points, span)
        self.is_located = np.isfinite(self.error)
        self.is_protected = np.zeros(len(points), bool)
        for area in areas:
            self.is_protected |= Polygon(area).contains_points(points[:, :2])
        self.is_gap = self.is_protected & ~self.alerts

    @property
    def cores(self) -> float:
        load = 0.0
        for viewshed in self.layout.viewsheds:
            sizes, costs = zip(*FRAME_MS[viewshed.range_model.sensor].items(), strict=True)
            megapixels = math.prod(viewshed.size_wh) / 1e6
            frame_ms = np.interp(megapixels, sizes, costs) * max(megapixels / sizes[-1], 1)
            load += viewshed.fps * float(frame_ms) / 1000
        return load / (1 - SPARE_SHARE)

    @property
    def findings(self) -> list[str]:
        """The results, as sentences."""
        cell_ha = np.prod(np.ptp(self._corners, axis=0) / (CELLS - 1)) / 10_000
        has_area = self.is_protected.any()

        def extent(cells: Array) -> str:
            if not has_area:
                return f"{cells.sum() * cell_ha:,.1f} ha"
            share = cells[self.is_protected].mean()  # Rounded down, so that 100% has no gap.
            percent = "under 1" if 0 < share < 0.01 else math.floor(100 * share)
            return f"{percent}% of the protected area"

        drone = f"A drone of {self.span:g} m, {self.height:g} m above the lowest camera,"
        findings = [f"{drone} would alert over {extent(self.alerts)}."]
        if len(errors := self.error[self.is_located & (self.is_protected | ~has_area)]):
            findings.append(
                f"It would have a position over {extent(self.is_located)}, to "
                f"{np.median(errors):.1f} m at the median and {errors.max():.1f} m at worst."
            )
        else:
            findings.append("No two cameras would give it a position there.")
        if self.is_gap.any():
            findings.append(f"The gaps come to {self.is_gap.sum() * cell_ha:,.2f} ha.")
        cores = math.ceil(self.cores)
        return [*findings, f"The cameras need about {cores} core{'s' * (cores > 1)}."]

    def as_geojson(self) -> dict[str, Any]:
        features = []
        kinds = {"alert": self.alerts, "position": self.is_located, "gap": self.is_gap}
        for kind, cells in kinds.items():
            shape = {"type": "MultiPolygon", "coordinates": self._polygons(cells)}
            features.append(_feature(shape if cells.any() else None, kind=kind))
        for viewshed in self.layout.viewsheds:
            place = [viewshed.config.longitude, viewshed.config.latitude]
            ranges = {key: round(x) for key, x in viewshed.reach(self.span)._asdict().items()}
            point = {"type": "Point", "coordinates": place}
            features.append(_feature(point, kind="camera", name=viewshed.name, **ranges))
        about = {"version": GEOJSON_VERSION, "span": self.span, "height": self.height}
        return {"type": "FeatureCollection", **about, "simulated": True, "features": features}

    def write_html(self, path: Path) -> None:
        write_page(path, "live/siting/plan.html", plan=self, map=self._map(), speed=INBOUND_SPEED)

    def _polygons(self, cells: Array) -> list[list[list[list[float]]]]:
        """Each is its outer ring and then its holes, in longitudes and latitudes."""
        tracer = contour_generator(self._east, self._north, self._grid(cells))
        polygons = []
        for points, starts in zip(*tracer.filled(0.5, 2), strict=True):
            on_ground = np.column_stack([points, np.zeros(len(points))])
            places = self.layout.frame.geodetic(on_ground)[:, 1::-1].round(7)
            polygons.append([ring.tolist() for ring in np.split(places, starts[1:-1])])
        return polygons

    def _map(self) -> str:
        figure, grid = Figure((8, 6.2)), (self._east, self._north)
        axes, key = figure.subplots(), []
        for cells, colour, words in (
            (self.alerts & ~self.is_located, FAIR, "alert, with a bearing"),
            (self.is_gap, BAD, "gap"),
        ):
            if cells.any():
                axes.contourf(*grid, self._grid(cells), [0.5, 2], colors=colour, alpha=0.6)
                key.append(Patch(color=colour, alpha=0.6, label=words))
        if self.is_located.any():
            levels = MaxNLocator(6).tick_values(0, np.nanpercentile(self.error, 95))
            shades = axes.contourf(
                *grid, self._grid(self.error), levels, cmap="viridis", alpha=0.8, extend="max"
            )
            label = "alert, with a position: its error in metres"
            figure.colorbar(shades, shrink=0.55, label=label)
        draw_site(axes, self.layout, self._corners)
        axes.legend(handles=key, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
        return embedded(figure)

    @staticmethod
    def _grid(cells: Array) -> Array:
        return cells.reshape(CELLS, CELLS).astype(float)


def _feature(geometry: dict[str, Any] | None, **properties: object) -> dict[str, Any]:
    return {"type": "Feature", "geometry": geometry, "properties": properties}
