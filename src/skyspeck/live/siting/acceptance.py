"""Compares what a site made of a test flight with the drone's own log."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.optimize import least_squares

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.core.geometry import length, unit
from skyspeck.fusion.association import LARGEST_ERROR_SHARE
from skyspeck.fusion.flight_log import FlightLog
from skyspeck.fusion.flight_samples import LoggedPath
from skyspeck.live.siting.drawing import BAD, GOOD, INK, QUIET, around, draw_site, embedded
from skyspeck.live.siting.flight_record import AlertSpan, FlightRecord
from skyspeck.live.siting.layout import Layout, Viewshed
from skyspeck.outputs.reports.page import write_page

STEP_S = 0.2
AIM_SLACK, LOG_SLACK_M = math.radians(1.5), 3.0
"""By how much an alert's bearing may miss the logged place, and still be on the drone."""
MOST_SAMPLES, LAGS_AT_ONCE = 300, 2000
LAG_STEP_S, SURE_WITHIN_S, AS_GOOD = 0.5, 3.0, 0.9
"""The log's clock is known if every lag that fits nearly as well as the best lies near that."""
LEAST_FIT = 0.2
"""Of the alerts during the flight, the share that must follow the log."""
TAKE_OFF_M = 3.0
BRIDGED_S, LONG_MISS_S = 0.5, 2.0
UP = np.array([0.0, 0.0, 1.0])


class Miss(NamedTuple):
    """A stretch of the flight, in seconds from the log's start and in metres from the camera."""

    start: float
    seconds: float
    nearest: float
    farthest: float


class CameraScore(NamedTuple):
    """How one camera did. The arrays have a value for each step of the flight."""

    viewshed: Viewshed
    seconds: Array
    metres: Array
    is_in_view: Array
    is_alerted: Array
    is_predicted: Array
    other_alerts: int

    @property
    def alerted_metres(self) -> list[float]:
        return list(self.metres[self.is_alerted].tolist())

    def share_alerted(self, steps: Array) -> str:
        if not steps.any():
            return "never there"
        return f"{self.is_alerted[steps].mean():.0%} of {steps.sum() * STEP_S:.0f} s"

    @property
    def misses(self) -> list[Miss]:
        """When the drone was in view without an alert, the longest first."""
        edges = np.diff(self.is_in_view & ~self.is_alerted, prepend=False, append=False)
        found = [
            Miss(self.seconds[a], (b - a) * STEP_S, self.metres[a:b].min(), self.metres[a:b].max())
            for a, b in np.flatnonzero(edges).reshape(-1, 2)
        ]
        return sorted((x for x in found if x.seconds >= LONG_MISS_S), key=lambda x: -x.seconds)


class Acceptance:
    def __init__(
        self,
        layout: Layout,
        names: Sequence[str],
        record: FlightRecord,
        log: FlightLog,
        span: float,
    ) -> None:
        """`names` are the cameras to be judged."""
        self.layout, self.span = layout, span
        self._places = {x.name: x.place for x in layout.viewsheds}
        self._path = path = LoggedPath(log, layout.frame)
        self.lag, self.lift = self._fit(record.alert_spans)
        """What to add to the site's times to get the log's, and to the log's heights."""
        times = np.arange(path.times[0], path.times[-1], STEP_S) - self.lag
        self.points = self._logged(times)
        # A drone that waits on the ground is not missed.
        is_away = length(self.points[:, None] - self.points[[0, -1]]) > TAKE_OFF_M
        has_left, has_not_landed = is_away[:, 0].cumsum() > 0, is_away[::-1, 1].cumsum()[::-1] > 0
        self._is_flying = path.covers(times + self.lag) & has_left & has_not_landed
        self.seconds = self._is_flying.sum() * STEP_S
        self.scores = [
            self._score(x, times, [one for one in record.alert_spans if one.camera == x.name])
            for x in layout.viewsheds
            if x.name in names
        ]
        self.errors, self.stated, self.other_trails = self._position_errors(record.trails)

    @property
    def is_alerted(self) -> Array:
        """At which steps any camera had an alert on the drone."""
        return np.asarray(np.any([x.is_alerted for x in self.scores], axis=0))

    @property
    def findings(self) -> list[str]:
        """The results, as sentences."""
        in_view = np.any([x.is_in_view for x in self.scores], axis=0)
        findings = [
            f"The drone flew for {self.seconds:.0f} s. It was in some camera's view for "
            f"{in_view.sum() * STEP_S:.0f} s, and under an alert for "
            f"{self.is_alerted.sum() * STEP_S:.0f} s."
        ]
        if len(self.errors):
            median, most = np.percentile(self.errors, (50, 95))
            findings.append(
                f"Its {len(self.errors):,} positions were {median:.1f} m from the log at the "
                f"median, and 95% within {most:.1f} m. The error that each stated held the drone "
                f"{np.mean(self.errors <= self.stated):.0%} of the time."
            )
        else:
            findings.append("It was never given a position.")
        if self.other_trails:
            findings.append(f"Incidents with positions far from the log: {self.other_trails}.")
        return findings

    def write_html(self, path: Path, log_name: str, began: str | None) -> None:
        facts = {"picture": self._picture(), "log_name": log_name, "began": began}
        write_page(path, "live/siting/acceptance.html", report=self, **facts)

    def _logged(self, times: Array) -> Array:
        return np.asarray(self._path.at(times + self.lag) + UP * self.lift)

    def _fit(self, alert_spans: Sequence[AlertSpan]) -> tuple[float, float]:
        """Fits the log's clock and the zero of its heights, but never a camera's aim."""
        if not alert_spans:
            raise InputError("no camera raised an alert during the flight, so all of it was missed")
        rows = np.vstack(
            [
                np.column_stack([x.times, x.directions, [self._places[x.camera]] * len(x.times)])
                for x in alert_spans
            ]
        )
        rows = rows[np.random.default_rng(0).permutation(len(rows))[:MOST_SAMPLES]]
        path, (times, directions, origins) = self._path, (rows[:, 0], rows[:, 1:4], rows[:, 4:])
        first, last = (path.times[[0, -1]] - (times.max(), times.min())) // LAG_STEP_S
        lags = np.arange(first, last + 1) * LAG_STEP_S
        parts = np.array_split(lags, len(lags) // LAGS_AT_ONCE + 1)
        fits, lifts = np.hstack([self._try(x, times, directions, origins) for x in parts])
        best = fits.argmax()
        if fits[best] <= LEAST_FIT * path.covers(times + lags[best]).mean():
            raise InputError(
                "hardly an alert follows the log: either the drone was missed, or the log is of "
                "another flight, or the cameras' aims are wrong, which `skyspeck calibrate` mends"
            )
        good = lags[fits >= AS_GOOD * fits[best]]
        if np.abs(good - lags[best]).max() > SURE_WITHIN_S:
            if 0 in good:
                return 0.0, float(lifts[lags == 0][0])
            raise InputError(
                "this flight does not show how the log's clock relates to the cameras', as one "
                "straight at a camera does not; say with --start when the log began"
            )

        def misses(unknowns: Array) -> Array:
            return _misses(
                path.at(times + unknowns[0] + lags[best]) + UP * unknowns[1] - origins, directions
            )

        more, lift = least_squares(misses, (0, lifts[best]), loss="cauchy", f_scale=0.1).x
        return float(lags[best] + more), float(lift)

    def _try(self, lags: Array, times: Array, directions: Array, origins: Array) -> Array:
        """For each lag, the share of the samples that it explains, and the heights' zero."""
        moments = times + lags[:, None]
        offsets, is_logged = self._path.at(moments) - origins, self._path.covers(moments)
        is_near = is_logged & (_misses(offsets[..., :2], unit(directions[:, :2])) < 1)
        is_near[:, 0] |= ~is_near.any(axis=1)  # A median needs a value, however poor.
        seen_at = length(offsets[..., :2]) * directions[:, 2] / (length(directions[:, :2]) + 1e-6)
        lifts = np.nanmedian(np.where(is_near, seen_at - offsets[..., 2], np.nan), axis=1)
        misses = _misses(offsets + UP * lifts[:, None, None], directions)
        return np.array([(is_logged * np.exp(-2 * misses**2)).mean(axis=1), lifts])

    def _score(
        self, viewshed: Viewshed, times: Array, alert_spans: Sequence[AlertSpan]
    ) -> CameraScore:
        is_alerted, on_drone = np.zeros(len(times), bool), set()
        alert_spans = [x for x in alert_spans if x.span[0] <= times[-1] and times[0] <= x.span[1]]
        for one in alert_spans:
            if np.median(_misses(self._logged(one.times) - viewshed.place, one.directions)) < 1:
                start, end = one.span[0] - STEP_S / 2, one.span[1] + BRIDGED_S
                is_alerted[times.searchsorted(start) : times.searchsorted(end)] = True
                on_drone.add(one.alert)
        is_in_view = viewshed.shows(self.points) | (is_alerted & viewshed.config.ptz)
        is_in_view &= self._is_flying
        return CameraScore(
            viewshed,
            times - times[0],
            length(self.points - viewshed.place),
            is_in_view,
            is_alerted & is_in_view,
            viewshed.reaches(self.points, self.span)[1] & self._is_flying,
            len({one.alert for one in alert_spans} - on_drone),
        )

    def _position_errors(self, trails: Sequence[Array]) -> tuple[Array, Array, int]:
        """Each position's true and stated error, and the number of trails of other things."""
        frame, kept, others = self.layout.frame, [np.zeros((2, 0))], 0
        axes = slice(3 if frame.has_altitudes else 2)
        for trail in trails:
            if len(trail := trail[self._path.covers(trail[:, 0] + self.lag)]):
                truth = self._logged(trail[:, 0])
                errors = length((frame.local(*np.nan_to_num(trail[:, 1:4]).T) - truth)[:, axes])
                nearest = length(truth[:, None] - frame.places).min(axis=1)
                if np.median(errors / nearest) < LARGEST_ERROR_SHARE:
                    kept.append(np.array([errors, trail[:, 4]]))
                else:
                    others += 1
        errors, stated = np.hstack(kept)
        return errors, stated, others

    def _picture(self) -> str:
        """The flight from above, and each camera's range to it over time."""
        rows = len(self.scores)
        figure = Figure((9.5, max(3.6, 0.62 * rows)), layout="constrained")
        left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(4, 5))[0]
        above, strips = left.subplots(), right.subplots(rows, 1, sharex=True, squeeze=False)[:, 0]
        in_view = np.any([x.is_in_view for x in self.scores], axis=0)
        curves = [(above, self.points[:, :2].T, in_view, self.is_alerted)]
        for axes, one in zip(strips, self.scores, strict=True):
            curves.append(
                (axes, np.array([one.seconds, one.metres]), one.is_in_view, one.is_alerted)
            )
            axes.set_ylim(0, 1.15 * one.metres.max())
            axes.axhline(one.viewshed.reach(self.span).alert, c=INK, ls=":", lw=1)
            axes.set_title(one.viewshed.name, fontsize=8, loc="left", pad=2, parse_math=False)
            axes.tick_params(labelsize=7)
        for axes, xy, is_in_view, is_alerted in curves:
            axes.plot(*xy, c=QUIET, lw=1)
            for steps, colour in (is_in_view & ~is_alerted, BAD), (is_alerted, GOOD):
                axes.plot(*np.where(steps, xy, np.nan), c=colour, lw=2)
        strips[-1].set_xlabel("metres from each camera, by seconds into the log", fontsize=8)
        draw_site(above, self.layout, around(np.vstack([self.points, self.layout.frame.places])))
        key = {"alert": GOOD, "in view and missed": BAD, "out of view": QUIET}
        handles = [Line2D([], [], c=colour, lw=2, label=words) for words, colour in key.items()]
        handles.append(Line2D([], [], c=INK, ls=":", label="predicted range"))
        figure.legend(handles=handles, loc="outside upper center", ncols=4, frameon=False)
        return embedded(figure)


def _misses(offsets: Array, directions: Array) -> Array:
    """By how much the bearings miss these offsets to the drone, as shares of what is allowed."""
    allowed = AIM_SLACK + LOG_SLACK_M / np.maximum(length(offsets), 1)
    misses: Array = length(unit(offsets) - directions) / allowed
    return misses
