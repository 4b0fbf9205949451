"""What calibration fits to: the cameras' tracks and the flight log, sampled at common moments."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.interpolate import Akima1DInterpolator
from scipy.signal import correlate, correlation_lags

from skyspeck.core.frames import Array
from skyspeck.core.geometry import dot, length, unit
from skyspeck.fusion.cameras import SiteFrame
from skyspeck.fusion.flight_log import FlightLog
from skyspeck.fusion.rays import smooth
from skyspeck.fusion.recordings import Recording

STEP_S = 0.4
LONGEST_LOG_GAP_S = 3.0
FARTHEST_CLOCKS_S = 120.0
NEAR_CLOCKS_S = 1.0


class Samples(NamedTuple):
    """A sample for each track at each step, in its camera's own axes."""

    camera: Array
    track: Array
    """Tracks are numbered across all cameras."""
    step: Array
    ray: Array
    rate: Array


class TrackSampler:
    def __init__(self, recordings: Sequence[Recording]) -> None:
        self._cameras, first_track = [], 0
        for camera, (times, found, _), size_wh in recordings:
            assert camera.pose
            rays = camera.pose.lens_for(size_wh).rays(found.centre_xy, size_wh)
            track = np.unique(found.track, return_inverse=True)[1]
            self._cameras.append((times, first_track + track, rays))
            first_track += track.max() + 1

    def at(self, clock_offsets: Array) -> Samples:
        parts = []
        for camera, (times, track, rays) in enumerate(self._cameras):
            time = np.repeat(times + clock_offsets[camera], 3)
            step = np.round(time / STEP_S).astype(int) + np.tile([-1, 0, 1], len(times))
            first, span = step.min(), np.ptp(step) + 1
            keys, key = np.unique(np.repeat(track, 3) * span + step - first, return_inverse=True)
            seen = smooth(key, time - step * STEP_S, np.repeat(rays, 3, axis=0), len(keys))
            columns = np.full(len(keys), camera), keys // span, keys % span + first
            parts.append([x[seen.is_seen] for x in (*columns, seen.direction, seen.rate)])
        return Samples(*map(np.concatenate, zip(*parts, strict=True)))


class LoggedPath:
    """A flight log in the site's frame."""

    def __init__(self, log: FlightLog, frame: SiteFrame) -> None:
        self.times, self.points = log.times, frame.local(*log.places.T)
        self._curve = Akima1DInterpolator(self.times, self.points, method="makima")

    def covers(self, times: Array) -> Array:
        gaps = np.concatenate([[np.inf], np.diff(self.times), [np.inf]])
        longest = max(LONGEST_LOG_GAP_S, 1.5 * float(np.median(gaps)))
        covered: Array = gaps[self.times.searchsorted(times)] <= longest
        return covered

    def at(self, times: Array, derivative: int = 0) -> Array:
        points: Array = self._curve(np.clip(times, self.times[0], self.times[-1]), derivative)
        return points


def best_lag(
    first: tuple[Array, Array], second: tuple[Array, Array], most_s: float
) -> tuple[float, float]:
    """The seconds to add to the second signal's times to match the first, and how well it does.

    Each is its steps and the values there. Where a flight repeats itself, a small lag is preferred.
    """
    series = []
    for steps, values in (first, second):
        # Limited, so that a fast bird counts for no more than the drone.
        values = np.tanh(values / (np.percentile(np.abs(values), 75) + 1e-4))
        series.append(np.bincount(steps - steps.min(), values))
    match = correlate(*series) / np.sqrt(
        dot(series[0], series[0]) * dot(series[1], series[1]) + 1e-9
    )
    lags = (correlation_lags(*map(len, series)) + first[0].min() - second[0].min()) * STEP_S
    match = np.where(np.abs(lags) <= most_s, match, 0)
    match *= np.where(np.abs(lags) <= NEAR_CLOCKS_S, 1.25, 1)
    return float(lags[match.argmax()]), float(match.max())


def turning(axis: Array, direction: Array, rate: Array) -> Array:
    """How fast a ray turns about an axis.

    About the line between them, two cameras see a drone turn alike, even if they are badly aimed.
    """
    normal = np.cross(axis, direction)
    return np.asarray(dot(normal, rate) / np.maximum(dot(normal, normal), 0.05))


def rough_clocks(samples: Samples, direction: Array, rate: Array, places: Array) -> Array:
    """The seconds to add to each camera's clock, to within a step, with the first's unchanged."""
    count = len(places)
    lags, matches = np.zeros((count, count)), np.zeros((count, count))
    for first, second in zip(*np.triu_indices(count, 1), strict=True):
        axis, signals = unit(places[second] - places[first]), []
        for own in (samples.camera == first, samples.camera == second):
            signals.append((samples.step[own], turning(axis, direction[own], rate[own])))
        lag, match = best_lag(signals[0], signals[1], FARTHEST_CLOCKS_S)
        lags[first, second], lags[second, first] = lag, -lag
        matches[first, second] = matches[second, first] = match
    offsets, is_set = np.zeros(count), np.arange(count) == 0
    for _ in range(count - 1):  # Along the tree of the best matches.
        open_matches = np.where(is_set[:, None] & ~is_set, matches, -1)
        known, new = np.unravel_index(open_matches.argmax(), matches.shape)
        offsets[new] = offsets[known] + (lags[known, new] if matches[known, new] > 0 else 0)
        is_set[new] = True
    return offsets


def rough_log_clock(
    samples: Samples, direction: Array, rate: Array, places: Array, path: LoggedPath
) -> float:
    """The seconds to add to the site's clock to get the log's, from the turning of the azimuth."""

    def azimuth_rate(offset: Array, velocity: Array) -> Array:
        return np.asarray(np.cross(offset, velocity)[:, 2] / (length(offset[:, :2]) ** 2 + 1e-6))

    steps = np.arange(int(path.times[0] / STEP_S), int(path.times[-1] / STEP_S))
    points, velocity = path.at(steps * STEP_S), path.at(steps * STEP_S, 1)
    answers = []
    for camera, place in enumerate(places):
        own = samples.camera == camera
        logged = steps, azimuth_rate(points - place, velocity)
        seen = samples.step[own], azimuth_rate(direction[own], rate[own])
        answers.append(best_lag(logged, seen, np.inf))
    return max(answers, key=lambda answer: answer[1])[0]
