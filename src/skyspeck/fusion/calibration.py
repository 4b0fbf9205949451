"""Each camera's heading, tilt, roll and clock offset, from a flight that the cameras saw.

The clocks are matched roughly first. Every track is then tried against every other that is seen
with it, and against the log, by a loss that grows stricter until only the drone's tracks count. A
bundle adjustment of those gives the answer and its uncertainty.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.core.geometry import Pose, dot, length, unit
from skyspeck.fusion.cameras import Camera, SiteFrame
from skyspeck.fusion.flight_log import FlightLog
from skyspeck.fusion.flight_samples import (
    NEAR_CLOCKS_S,
    STEP_S,
    LoggedPath,
    Samples,
    TrackSampler,
    rough_clocks,
    rough_log_clock,
    turning,
)
from skyspeck.fusion.rays import across, sums, times, triangulate
from skyspeck.fusion.recordings import Recording
from skyspeck.fusion.rough_aims import aims_by_rays, heading_by_log

TOLERANCES = tuple(np.radians([8, 5, 3, 2, 1.2, 0.7, 0.4, 0.25]))
"""How far the drone's rays may miss, in each round of the search."""
LOG_ERROR_M, LEAST_LOG_ERROR_M = 1.5, 0.7
LINKS_A_ROUND = 3000
UNLIKE = 0.25
"""Two tracks whose movements differ by this share of their sum are not of one object."""
FEWEST_SAMPLES = 25
INDEPENDENT_POINTS = 100
"""A lens's faults do not average out, however long the flight."""
LEAST_MISS = math.radians(0.02)
LARGEST_DOUBT, LARGEST_DOUBT_WITH_LOG, LARGEST_CLOCK_DOUBT_S = 0.5, 1.0, 0.1
SAME_CLOCK_S = 5.0
"""A log that is further off than this has a clock of its own."""
HOW_TO_FLY = (
    "Fly for two minutes or more, so that each camera sees the drone while another does: cross "
    "each picture from side to side, low and high, near and far, turning and changing speed"
)


class Calibrated(NamedTuple):
    camera: Camera
    """The camera with its new pose and clock offset."""
    seconds: float
    """How much of the flight it was fitted to."""
    miss: float
    """The median angle by which its rays still miss the drone, in degrees."""
    miss_px: float
    doubt: float
    """The standard deviation of its aim, in degrees."""
    clock_doubt: float


class SiteModel:
    """The unknowns are one vector: each camera's heading, tilt, roll and clock offset, and then the
    log's clock offset and the error of its altitudes."""

    def __init__(self, recordings: Sequence[Recording], log: FlightLog | None) -> None:
        self.frame = SiteFrame([recording.camera for recording in recordings])
        self.path = LoggedPath(log, self.frame) if log else None
        self.count, self._sampler = len(recordings), TrackSampler(recordings)
        poses = [(x.camera.pose or Pose(0, 0), x.camera.clock_offset) for x in recordings]
        rows = [(pose.heading, pose.tilt, pose.roll, offset) for pose, offset in poses]
        self.unknowns = np.append(rows, (0.0, 0.0))
        self.resample()

    @property
    def clocks(self) -> Array:
        return np.asarray(self.unknowns[3:-2:4])

    def resample(self) -> None:
        self._sampled_clocks = self.clocks.copy()
        self.samples: Samples = self._sampler.at(self.clocks)

    def rotations(self, unknowns: Array) -> Array:
        rows = unknowns[:-2].reshape(-1, 4)
        rotations: Array = self.frame.levels @ [Pose(h, t, roll=r).rotation for h, t, r, _ in rows]
        return rotations

    def directions(self, unknowns: Array, chosen: Array | slice) -> Array:
        camera, _, _, ray, rate = (column[chosen] for column in self.samples)
        late = unknowns[3:-2:4] - self._sampled_clocks
        return unit(times(self.rotations(unknowns)[camera], ray - rate * late[camera, None]))

    def logged(self, unknowns: Array, steps: Array) -> Array:
        assert self.path
        return np.asarray(self.path.at(steps * STEP_S + unknowns[-2]) + np.eye(3)[2] * unknowns[-1])

    def fit(self, misses: Callable[[Array], Array], steps: int) -> Array:
        """Misses are in standard deviations. Returns the information about the unknowns."""
        # What the flight leaves open stays as it was. The first clock is the others' reference.
        freedom = np.append(np.tile([30.0, 30, 30, 3], self.count), (3, 100))
        freedom[3] = 1e-3

        def with_prior(change: Array) -> Array:
            return np.append(misses(self.unknowns + change).ravel(), change / freedom)

        start = np.zeros(len(freedom))
        answer = least_squares(
            with_prior, start, self._slopes(with_prior), max_nfev=steps, method="lm"
        )
        self.unknowns += answer.x
        information: Array = answer.jac.T @ answer.jac
        return information

    @staticmethod
    def _slopes(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
        """The Jacobian by finite differences. SciPy's own steps vanish beside a Unix time."""

        def slopes(at: Array) -> Array:
            here = function(at)
            return np.transpose([(function(at + x) - here) * 1e3 for x in np.eye(len(at)) / 1e3])

        return slopes


def calibrate(recordings: Sequence[Recording], log: FlightLog | None = None) -> list[Calibrated]:
    """Every camera needs a place. Its heading may be NaN, if it is not known even roughly.

    A flight that leaves any aim open is refused.
    """
    try:
        return _calibrate(recordings, log)
    except InputError:  # The stated headings may be mere placeholders.
        with suppress(InputError):
            return _calibrate([_without_heading(x) for x in recordings], log)
        raise


def _without_heading(recording: Recording) -> Recording:
    camera = recording.camera
    pose = camera.pose and camera.pose._replace(heading=math.nan)
    return recording._replace(camera=camera._replace(pose=pose))


def _calibrate(recordings: Sequence[Recording], log: FlightLog | None) -> list[Calibrated]:
    cameras = [recording.camera for recording in recordings]
    model = SiteModel(recordings, log)
    _check_layout(model)
    _check_seen(cameras, model.samples.camera, "has too few rows")
    _guess_aims(model)
    model = _best_start(model)
    for _ in range(2):
        model.resample()
        links = Links(model)
        agrees = links.agreeing(model)
        members, group, has_log = _gather(model, links.pair[agrees])
        camera = model.samples.camera[members]
        _check_seen(cameras, camera, _no_match(model))
        miss, covariance = _adjust(model, members, group, has_log)
    if links.worth[agrees].sum() < links.worth.sum() / 2:
        raise InputError(
            "this flight does not fix the answer: no aims make most of the tracks agree (are the "
            f"places and lenses right, and the rows all of one flight?). {HOW_TO_FLY}"
        )

    # Only the differences between clocks are known, so most are taken to have been right.
    changes = model.clocks - [x.clock_offset for x in cameras]
    reference = changes[0] if model.count < 3 else np.median(changes)
    if log and abs(model.unknowns[-2] + reference) < SAME_CLOCK_S:
        reference = -model.unknowns[-2]
    results = []
    for number, (given, _, size_wh) in enumerate(recordings):
        assert given.pose
        heading, tilt, roll, clock = model.unknowns[4 * number : 4 * number + 4].tolist()
        pose = given.pose._replace(
            heading=round(heading % 360, 3), tilt=round(tilt, 3), roll=round(roll, 3)
        )
        lens, median = pose.lens_for(size_wh), float(np.median(miss[camera == number]))
        # A roll moves the rays by less in a narrow picture.
        lever = math.cos(math.radians(tilt)), 1, min(lens.size_wh[0] / 2 / lens.fx, 1)
        doubts = np.sqrt(np.diag(covariance))[4 * number : 4 * number + 4]
        results.append(
            Calibrated(
                given._replace(pose=pose, clock_offset=round(float(clock - reference), 3) + 0.0),
                np.count_nonzero(camera == number) * STEP_S,
                math.degrees(median),
                median * lens.fx,
                float(max(doubts[:3] * lever)),
                float(doubts[3]),
            )
        )
    _check_answer(results, LARGEST_DOUBT_WITH_LOG if log else LARGEST_DOUBT)
    return results


def _check_layout(model: SiteModel) -> None:
    places = model.frame.places
    if model.path:
        if (nearest := length(model.path.points[:, None, :2] - places[:, :2]).min()) > 20_000:
            raise InputError(
                f"the log's flight is {nearest / 1000:.0f} km from the cameras; "
                "check the latitudes and longitudes of both"
            )
        return
    extent = np.append(np.linalg.svd(places - places.mean(axis=0), compute_uv=False), 0)
    if extent[1] <= 0.01 * extent[0] + 0.2:
        which = "one camera" if model.count == 1 else "two cameras, or cameras in one line,"
        raise InputError(
            f"no flight fixes the aim of {which} without the drone's own log: give it with --log, "
            f"or calibrate three cameras that stand in a triangle. {HOW_TO_FLY}"
        )


def _no_match(model: SiteModel) -> str:
    partner = "the log" if model.path else "another camera's track"
    return f"has too few rows that match {partner} (are its place and lens right?)"


def _check_seen(cameras: Sequence[Camera], camera: Array, fault: str) -> None:
    counts = np.bincount(camera, minlength=len(cameras))
    if counts.min() < FEWEST_SAMPLES:
        name = cameras[int(counts.argmin())].name
        raise InputError(f"this flight does not fix the answer: {name} {fault}. {HOW_TO_FLY}")


def _check_answer(results: Sequence[Calibrated], largest_doubt: float) -> None:
    for camera, _, _, _, doubt, clock_doubt in sorted(results, key=lambda x: -x.doubt):
        if not doubt <= largest_doubt:
            fault = f"the aim of {camera.name} stays uncertain by {doubt:.1f}°"
        elif not clock_doubt <= LARGEST_CLOCK_DOUBT_S:
            fault = f"the clock of {camera.name} stays uncertain by {clock_doubt:.1f} s"
        else:
            continue
        raise InputError(f"this flight does not fix the answer: {fault}. {HOW_TO_FLY}")


def _guess_aims(model: SiteModel) -> None:
    rows, samples, places = model.unknowns[:-2].reshape(-1, 4), model.samples, model.frame.places
    is_open = np.isnan(rows[:, 0])
    if model.path:
        for camera in np.flatnonzero(is_open):
            own = Samples(*(column[samples.camera == camera] for column in samples))
            pose = Pose(0, rows[camera, 1], roll=rows[camera, 2])
            rows[camera, 0] = heading_by_log(own, pose, places[camera], model.path)
    elif is_open.any():
        rows[is_open, :2] = aims_by_rays(samples, places)[is_open]


def _best_start(stated: SiteModel) -> SiteModel:
    """Searches from the clocks as they seem and, if those differ much, as they are stated."""
    matched = deepcopy(stated)
    _match_clocks(matched)
    shifts = np.append(matched.clocks - stated.clocks, matched.unknowns[-2])
    models = [matched, stated] if np.abs(shifts).max() > NEAR_CLOCKS_S else [matched]
    for model in models:
        _match_log_height(model)
        _search(model)
    return max(models, key=lambda model: Links(model).agreeing(model).sum())


def _match_clocks(model: SiteModel) -> None:
    def in_world() -> tuple[Samples, Array, Array, Array]:
        samples = model.samples
        rotation = model.rotations(model.unknowns)[samples.camera]
        return (
            samples,
            times(rotation, samples.ray),
            times(rotation, samples.rate),
            model.frame.places,
        )

    model.clocks[:] += rough_clocks(*in_world())
    model.resample()
    if model.path:
        model.unknowns[-2] = rough_log_clock(*in_world(), model.path)


def _match_log_height(model: SiteModel) -> None:
    """The log's altitudes may count from the sea, the ellipsoid or the take-off."""
    if model.path:
        samples, places = model.samples, model.frame.places
        direction = model.directions(model.unknowns, slice(None))
        offset = model.logged(model.unknowns, samples.step) - places[samples.camera]
        level, logged_level = unit(direction[:, :2]), unit(offset[:, :2])
        is_near = dot(level, logged_level) > math.cos(math.radians(15))
        is_near &= model.path.covers(samples.step * STEP_S + model.unknowns[-2])
        height = length(offset[:, :2]) * direction[:, 2] / (length(direction[:, :2]) + 1e-6)
        if is_near.any():
            model.unknowns[-1] = np.median((height - offset[:, 2])[is_near])


class Links:
    """Samples that may show one object: two cameras' at one step, or a camera's and the log."""

    def __init__(self, model: SiteModel) -> None:
        camera, track, step, _, _ = model.samples
        order = np.argsort(step, kind="stable")
        pairs = [np.zeros((0, 2), int)]
        for apart in range(1, len(order)):
            pair = np.stack([order[:-apart], order[apart:]], axis=1)
            if not len(pair := pair[step[pair[:, 0]] == step[pair[:, 1]]]):
                break
            ends = model.frame.places[camera[pair]]
            pairs.append(pair[length(ends[:, 0] - ends[:, 1]) > 1])
        if model.path:  # A sample that is linked to itself stands for a link to the log.
            logged = np.flatnonzero(model.path.covers(step * STEP_S + model.unknowns[-2]))
            pairs.append(np.stack([logged, logged], axis=1))
        self.pair = np.concatenate(pairs)
        self.tracks = np.unique(track[self.pair] @ [track.max() + 1, 1], return_inverse=True)[1]
        """Which pair of tracks each link belongs to."""
        self.worth = self._worth(model)

    def _worth(self, model: SiteModel) -> Array:
        """From 0 to 1: whether the two move alike, which shows before the aims are right."""
        camera, _, step, ray, rate = model.samples
        rotation, ends = model.rotations(model.unknowns)[camera], self.pair.T
        direction, rate = times(rotation, ray)[ends], times(rotation, rate)[ends]
        origin = model.frame.places[camera[ends]]
        motion = np.zeros_like(rate)
        motion[..., 0] = turning(unit(origin[1] - origin[0]), direction, rate)
        if model.path and (is_log := ends[0] == ends[1]).any():
            steps = step[ends[0, is_log]]
            offset = model.logged(model.unknowns, steps) - origin[0, is_log]
            velocity = model.path.at(steps * STEP_S + model.unknowns[-2], 1)
            motion[0, is_log] = rate[0, is_log]
            motion[1, is_log] = times(across(unit(offset)), velocity) / length(offset)[:, None]
        size = length(motion).sum(axis=0) + 1e-9
        difference = np.bincount(self.tracks, length(motion[0] - motion[1]))
        unlike = difference / np.bincount(self.tracks, size)
        # Still or brief tracks weigh less, since they add little that is new.
        moves = np.minimum(size / np.percentile(size, 75), 1) if len(size) else size
        lasts = np.minimum(np.bincount(self.tracks, moves) / FEWEST_SAMPLES, 1)
        return np.asarray(moves * (lasts / (1 + (unlike / UNLIKE) ** 4))[self.tracks])

    def misses(
        self,
        model: SiteModel,
        unknowns: Array,
        chosen: Array | slice = slice(None),
        scale: Array | float = 1,
    ) -> Array:
        """The angle by which each link misses, as a vector."""
        pair, samples = self.pair[chosen], model.samples
        first, second = (model.directions(unknowns, end) for end in pair.T)
        origin, other = (model.frame.places[samples.camera[end]] for end in pair.T)
        axis = unit(other - origin)
        normal = np.cross(axis, first)
        lever = np.sqrt(2 - dot(axis, first) ** 2 - dot(axis, second) ** 2 + 1e-6)
        misses = np.zeros_like(first)
        misses[:, 0] = dot(normal, second) / lever
        if (is_log := pair[:, 0] == pair[:, 1]).any():
            offset = model.logged(unknowns, samples.step[pair[is_log, 0]]) - origin[is_log]
            misses[is_log] = unit(offset) - first[is_log]
        return misses * scale

    def judged(self, model: SiteModel, tolerance: float) -> tuple[Array, Array, Array]:
        """Each link's tolerance, and in units of that its miss and its tracks' mean miss."""
        allowed = np.full(len(self.pair), tolerance)
        if (is_log := self.pair[:, 0] == self.pair[:, 1]).any():
            camera, _, step, _, _ = (column[self.pair[is_log, 0]] for column in model.samples)
            distance = length(model.logged(model.unknowns, step) - model.frame.places[camera])
            allowed[is_log] = np.hypot(tolerance, LOG_ERROR_M / np.maximum(distance, 5))
        miss = length(self.misses(model, model.unknowns)) / allowed
        mean = np.bincount(self.tracks, miss) / np.bincount(self.tracks)
        return allowed, miss, mean[self.tracks]

    def agreeing(self, model: SiteModel) -> Array:
        """Which links show the drone. A lens that is poorly known needs a wider tolerance."""
        _, miss, mean = self.judged(model, TOLERANCES[-1])
        is_long = np.bincount(self.tracks)[self.tracks] * STEP_S >= 3
        is_moving = np.bincount(self.tracks, self.worth)[self.tracks] > 0.5
        choices = [(mean < 1.5 * x) & (miss < 4 * x) & is_long & is_moving for x in (1, 2, 3)]
        return np.asarray(next(x for x in choices if x.sum() >= 0.6 * choices[-1].sum()))


def _search(model: SiteModel) -> None:
    """Iteratively reweighted least squares, with a weight for each pair of tracks."""
    links, random = Links(model), np.random.default_rng(0)
    for tolerance in TOLERANCES:
        for _ in range(2 if len(links.pair) else 0):
            allowed, miss, mean = links.judged(model, tolerance)
            weight = links.worth / (1 + mean**2) ** 2 / (1 + miss**2 / 4) + 1e-12
            chance = np.minimum(weight * LINKS_A_ROUND / weight.sum(), 1)
            chosen = np.flatnonzero(random.random(len(weight)) < chance)
            scale = (np.sqrt(weight / chance) / allowed)[chosen, None]
            model.fit(partial(links.misses, model, chosen=chosen, scale=scale), steps=2)
        if tolerance in TOLERANCES[2::3]:
            model.resample()
            links = Links(model)


def _gather(model: SiteModel, pair: Array) -> tuple[Array, Array, Array]:
    """The samples of the drone, the point that each shows, and which points the log has too."""
    camera, count = model.samples.camera, len(model.samples.camera)
    is_log = pair[:, 0] == pair[:, 1]
    steps = np.unique(model.samples.step, return_inverse=True)[1]
    ends = pair[:, 0], np.where(is_log, count + steps[pair[:, 0]], pair[:, 1])
    graph = coo_array((np.ones(len(pair)), ends), shape=(2 * count, 2 * count))
    point = connected_components(graph, directed=False)[1]
    members = np.unique(pair)
    views, repeats = np.unique(point[members] * model.count + camera[members], return_counts=True)
    points = np.setdiff1d(point[members], views[repeats > 1] // model.count)
    members = members[np.isin(point[members], points)]
    return members, points.searchsorted(point[members]), np.isin(points, point[count:])


def _adjust(model: SiteModel, members: Array, group: Array, has_log: Array) -> tuple[Array, Array]:
    """Bundle adjustment, in which the points follow from the unknowns and so need none.

    Returns each sample's miss, and the unknowns' covariance.
    """
    camera, count = model.samples.camera[members], len(has_log)
    origin, steps = model.frame.places[camera], np.zeros(count, int)
    steps[group] = model.samples.step[members]
    variance, log_variance = np.full(len(members), math.radians(0.2) ** 2), LOG_ERROR_M**2

    def misses(unknowns: Array) -> tuple[Array, Array]:
        direction = model.directions(unknowns, members)
        point, _ = triangulate(group, origin, direction, variance, count)
        if not has_log.any():
            return unit(point[group] - origin) - direction, np.zeros((0, 3))
        logged = model.logged(unknowns, steps)
        near = np.where(has_log[:, None], logged, point)
        weight = 1 / (variance * np.maximum(length(near[group] - origin), 1) ** 2)
        information = across(direction) * weight[:, None, None]
        pull = has_log / log_variance + 1e-9
        total = sums(group, information, count) + pull[:, None, None] * np.eye(3)
        wanted = sums(group, times(information, origin), count) + pull[:, None] * near
        point = np.linalg.solve(total, wanted[..., None])[..., 0]
        return unit(point[group] - origin) - direction, (point - logged)[has_log]

    def weighted(unknowns: Array) -> Array:
        rays, logs = misses(unknowns)
        share = math.sqrt(min(INDEPENDENT_POINTS / count, 1))
        return np.concatenate(
            [rays * share / variance[:, None] ** 0.5, logs * share / log_variance**0.5]
        )

    is_crossed = np.bincount(group)[group] > 1
    for _ in range(2):
        miss, log_miss = map(length, misses(model.unknowns))
        if len(log_miss):
            log_variance = max(float(np.median(log_miss)), LEAST_LOG_ERROR_M) ** 2
        if is_crossed.any():
            typical = max(float(np.median(miss[is_crossed])), LEAST_MISS)
            variance = typical**2 + miss**2 / 4  # Cauchy's weights.
        information = model.fit(weighted, steps=3)
    miss = length(misses(model.unknowns)[0])
    if model.path:  # A lone ray drags its point along, so only the log shows how far it misses.
        offset = model.logged(model.unknowns, steps[group]) - origin
        from_log = length(unit(offset) - model.directions(model.unknowns, members))
        miss = np.where(is_crossed, miss, from_log)
    return miss, np.linalg.inv(information)
