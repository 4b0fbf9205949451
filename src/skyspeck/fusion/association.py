"""Which tracks of different cameras show one object, and where it is.

Any two rays in one plane cross, so a crossing proves little. Each pair of tracks gathers evidence
over time, from how nearly its rays meet and whether they turn together. A crossing then counts for
as much as the rays that support it, a ray serves one object only, and a crossing that has a rival
nearly as good is withheld.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.core.geometry import dot, length, unit
from skyspeck.fusion.rays import Smoothed, across, sums, times, triangulate

NEAREST_M, FARTHEST_M = 5.0, 20_000.0
LEAST_PARALLAX = math.radians(2)
LARGEST_ERROR_SHARE = 0.3
"""A position whose error is more than this share of its range is only a bearing."""

ASSUMED_ERROR = math.radians(0.5)
"""The error of a camera's bearings, until its misses have shown how good it is."""
LEAST_ERROR, MOST_ERROR = math.radians(0.015), math.radians(2)
CALIBRATED_ERROR = math.radians(0.25)
GATE_SLACK = math.radians(0.1)
CLOCK_ERROR_S, CLOCK_SLACK_S = 0.01, 0.05
RATE_SLACK, RATE_SLACK_SHARE = math.radians(0.15), 0.12
GATE = 16.0
"""The largest miss that is allowed, in squared standard deviations."""

CHANCE_MISS = math.radians(15)
"""By how much the rays to two different objects typically miss each other."""
EVIDENCE_A_STEP = 0.3
"""Successive steps share their errors, so each counts for only a part of its log odds."""
MOST_EVIDENCE, ENOUGH_EVIDENCE, CONTINUITY, RIVAL_MARGIN = 10.0, 4.0, 3.0, 2.5
UNSEEN = 1.5
"""The evidence against a crossing from each camera that should see it and does not."""
STEP_S = 0.2
PARTNERS_TRIED = 3
FIRST_UPDATES = 50


class Fix(NamedTuple):
    """An object's position and velocity in the site's frame."""

    point: Array
    velocity: Array
    error: float
    """The radius that holds the object 95 times in 100."""


class Group(NamedTuple):
    """Tracks of one object, one from each of two or more cameras."""

    tracks: list[int]
    fix: Fix | None
    """None if the rays are too nearly parallel."""


class Rays(NamedTuple):
    camera: Array
    origin: Array
    direction: Array
    rate: Array
    variance: Array
    gate_variance: Array
    """A wider variance, for the faults that a calibration leaves in one corner of a picture."""
    rate_variance: Array


class RayPairs(NamedTuple):
    """Matrices, with an entry for each two rays."""

    meet: Array
    odds: Array
    """The logarithm of the odds that they show one object."""
    novelty: Array
    """From 0 to 1: how far the plane of the two has turned since the last step."""
    ranges: Array
    """How far along the first ray they meet."""
    parallax: Array
    """The sine of the angle between them."""


class Associator:
    """Call `step` at an even pace."""

    def __init__(self, places: Array, shows: Callable[[Array], Array]) -> None:
        """`shows` tells, of each point and camera, whether the point lies in the picture."""
        self._places, self._shows = places, shows
        between = places[None] - places[:, None]
        self._baseline = length(between)
        # Cameras in one place need some line between them, which runs the other way back.
        order = np.arange(len(places))
        self._axis = unit(between + np.sign(order[:, None] - order)[..., None] * (0, 0, 1e-6))
        self._variance = np.full(len(places), ASSUMED_ERROR**2)
        self._updates = np.zeros(len(places))
        self._evidence = np.zeros((0, 0), np.float32)
        self._last_group = np.zeros(0, int)

    @property
    def bearing_errors(self) -> dict[int, float]:
        """The error in degrees of each camera whose misses have shown it."""
        known = np.flatnonzero(self._updates >= FIRST_UPDATES).tolist()
        return {camera: math.degrees(math.sqrt(self._variance[camera])) for camera in known}

    def renumber(self, kept: Array, count: int) -> None:
        """The tracks at the places `kept` come first, and new ones follow, up to `count`."""
        new = 0, count - len(kept)
        self._evidence = np.pad(self._evidence[np.ix_(kept, kept)], new)
        self._last_group = np.pad(self._last_group[kept], new, constant_values=-1)

    def disagree(self, track: int, other: int) -> bool:
        return bool(self._evidence[track, other] < -ENOUGH_EVIDENCE)

    def step(
        self, tracks: Array, camera: Array, is_drone: Array, seen: Smoothed, expected: Sequence[Fix]
    ) -> list[Group]:
        """Groups the `tracks`, which are places in the arrays. `expected` are known objects."""
        last_group = self._last_group[tracks]
        self._last_group[:] = -1
        if len(set(camera[tracks].tolist())) < 2:
            return []
        rays = self._rays(camera[tracks], Smoothed(*(column[tracks] for column in seen)))
        pairs, cells = self._compare(rays), np.ix_(tracks, tracks)
        chance = _chance(self._evidence[cells], pairs, rays.camera, is_drone[tracks])
        evidence = _weigh(self._evidence[cells], pairs, rays.camera, chance)
        self._evidence[cells] = evidence
        were_together = (last_group[:, None] == last_group) & (last_group >= 0)
        favour = evidence + np.float32(CONTINUITY) * were_together
        rank = np.where(pairs.meet & (favour > 0), favour + 2 * pairs.parallax, 0)
        crossings = _crossings(rays, rank, pairs.ranges, were_together.sum(axis=1) > 2)
        support = _support(rays, crossings, favour)
        first, second = crossings.pair.T
        prior = np.where(_is_expected(crossings, expected), CONTINUITY, -chance[first, second])
        score = favour[first, second] + support.sum(axis=1) + prior
        score -= UNSEEN * np.minimum(self._count_missing_views(rays, crossings, support), 2)
        chosen = _choose(crossings, support, score)
        groups = self._locate(rays, chosen, pairs.parallax, evidence)
        for number, group in enumerate(groups):
            self._last_group[tracks[group.tracks]] = number
        return [Group(tracks[group.tracks].tolist(), group.fix) for group in groups]

    def _rays(self, camera: Array, seen: Smoothed) -> Rays:
        turning = dot(seen.rate, seen.rate)
        variance = self._variance[camera] + seen.variance + turning * CLOCK_ERROR_S**2
        return Rays(
            camera,
            self._places[camera],
            seen.direction,
            seen.rate,
            variance,
            variance + GATE_SLACK**2 + turning * CLOCK_SLACK_S**2,
            seen.rate_variance + RATE_SLACK**2 + turning * RATE_SLACK_SHARE**2,
        )

    def _compare(self, rays: Rays) -> RayPairs:
        """This is most of the work, so it is in single precision, and by camera where it can be."""
        camera, axis = rays.camera, self._axis[rays.camera]
        direction, rate, gate_variance, rate_variance = (
            column.astype(np.float32)
            for column in (rays.direction, rays.rate, rays.gate_variance, rays.rate_variance)
        )

        def for_pairs(by_camera: Array) -> Array:
            return by_camera.astype(np.float32).take(camera, axis=1)

        # Each ray's angle from the line to another camera, and the normal of their plane.
        slant = np.arccos(np.clip(dot(axis, rays.direction[:, None]), -1, 1))
        normal = np.cross(axis, rays.direction[:, None]).reshape(len(camera), -1).astype(np.float32)
        own = np.eye(len(self._places), dtype=np.float32)[camera, :, None]
        miss, turn = (normal @ (own * x[:, None]).reshape(len(x), -1).T for x in (direction, rate))
        sine, baseline = for_pairs(np.sin(slant) + 1e-5), for_pairs(self._baseline[camera])
        other_sine = sine.T.copy()
        lever = sine**2 + other_sine**2
        share = other_sine**2 / lever

        def pooled(values: Array) -> Array:
            return np.asarray(values + (values[:, None] - values) * share)

        # Within their plane, the rays must meet ahead of both cameras and not too near.
        between, least_sine = direction @ direction.T, np.minimum(sine, other_sine)
        angle, cosine = for_pairs(np.pi / 2 - slant), for_pairs(np.cos(slant))
        angle = angle + angle.T
        widest = np.where(
            baseline > NEAREST_M, np.float32(np.pi), baseline / NEAREST_M * least_sine
        )
        excess = (angle - np.minimum(np.maximum(angle, 0), widest)) ** 2
        excess += (between < -cosine * cosine.T) * least_sine**2  # On either side of the line.
        variance, drift_variance = pooled(gate_variance), pooled(rate_variance)
        squared = (miss**2 / lever + excess / 2) / variance

        drift = (turn + turn.T) ** 2 / lever / drift_variance
        odds = np.log(CHANCE_MISS**2 / variance * (1 + pooled(dot(rate, rate)) / drift_variance))
        novelty = np.abs(turn) / sine - 2 * np.sqrt(rate_variance)
        novelty = np.clip(np.minimum(novelty, novelty.T) * STEP_S / np.sqrt(variance), 0, 1)
        ranges = np.maximum(baseline, 0.5) * other_sine / np.maximum(np.sin(angle), 1e-6)
        is_other = camera[:, None] != camera
        return RayPairs(
            is_other & (squared < GATE),
            (odds - squared - drift) / 2 * is_other,
            novelty,
            np.where(baseline > 0.5, np.clip(ranges, NEAREST_M, FARTHEST_M), FARTHEST_M),
            np.sqrt(np.maximum(1 - between**2, 0)) * (baseline > 0.5),
        )

    def _count_missing_views(self, rays: Rays, crossings: "Crossings", support: Array) -> Array:
        """The cameras that follow other things, and have nothing where a crossing should show."""
        count, rows = len(self._places), np.arange(len(support))[:, None]
        distance = length(crossings.point[:, None] - self._places)
        seeds = rays.camera[crossings.pair]
        is_near = distance < 1.5 * distance[rows, seeds].max(axis=1, keepdims=True)
        owner = np.eye(count, dtype=np.float32)[rays.camera]
        is_silent = owner.any(axis=0) & (support @ owner == 0)
        is_silent[rows, seeds] = False
        return np.asarray((self._shows(crossings.point) & is_near & is_silent).sum(axis=1))

    def _locate(
        self, rays: Rays, chosen: list[Array], parallax: Array, evidence: Array
    ) -> list[Group]:
        is_wide = [parallax[np.ix_(x, x)].max() > math.sin(LEAST_PARALLAX) for x in chosen]
        groups = [Group(x.tolist(), None) for x, w in zip(chosen, is_wide, strict=True) if not w]
        wide = [members for members, w in zip(chosen, is_wide, strict=True) if w]
        if not wide:
            self._widen_gates(np.unique(rays.camera))
            return groups
        count, sizes = len(wide), np.array([len(members) for members in wide])
        group, members = np.repeat(np.arange(count), sizes), np.concatenate(wide)
        used = Rays(*(column[members] for column in rays))
        point, covariance = triangulate(group, used.origin, used.direction, used.variance, count)
        offset = point[group] - used.origin
        distance = np.maximum(length(offset), 1.0)
        miss = offset / distance[:, None] - used.direction
        squared = dot(miss, miss) / used.variance
        weight = 1 / (used.variance * distance**2)
        velocity = times(covariance, sums(group, (weight * distance)[:, None] * used.rate, count))
        leverage = np.einsum("nij,nji->n", across(used.direction), covariance[group]) * weight
        # Only firm groups teach a camera's error, since a ghost's misses would widen the gate that
        # should reject it.
        is_firm = np.array([evidence[np.ix_(x, x)].sum() > 1.8 * MOST_EVIDENCE for x in wide])
        teaches = is_firm[group] | (self._updates[used.camera] < FIRST_UPDATES)
        if teaches.any():
            redundancy = np.maximum(2 - leverage, 0.01)
            self._learn(used.camera[teaches], squared[teaches], redundancy[teaches])
        self._widen_gates(np.setdiff1d(rays.camera, used.camera))

        freedom = 2 * sizes - 3
        scale = np.maximum(1, (2 + np.bincount(group, squared)) / (2 + freedom))
        spread = scale * np.einsum("nii->n", covariance)
        is_sure = 3 * np.sqrt(spread) < LARGEST_ERROR_SHARE * np.bincount(group, distance) / sizes
        # Large misses come from a wrong aim, which shows as the same few misses at every step. An
        # error that is estimated from so few needs a wider radius, as in Student's t.
        typical = np.bincount(group, self._variance[used.camera]) / sizes
        spread *= 1 + (1 + 10 * typical / (typical + CALIBRATED_ERROR**2)) / freedom
        error = 2 * np.sqrt(spread + dot(velocity, velocity) * CLOCK_ERROR_S**2)
        return groups + [
            Group(tracks.tolist(), Fix(point[n], velocity[n], error[n]) if is_sure[n] else None)
            for n, tracks in enumerate(wide)
        ]

    def _learn(self, camera: Array, squared: Array, redundancy: Array) -> None:
        """Variance component estimation: scales each camera's variance to fit its misses."""
        count = len(self._variance)
        freedom = np.bincount(camera, redundancy, count)
        is_used = freedom > 0
        ratio = np.bincount(camera, squared, count)[is_used] / freedom[is_used]
        variance = self._variance[is_used]
        shown = variance * np.minimum(ratio, GATE)
        # Mix in the cameras' mean, or one could take all the weight and seem to have no error.
        shown = 0.8 * shown + 0.2 * np.exp(np.log(shown + LEAST_ERROR**2).mean())
        self._updates += is_used
        variance += (shown - variance) * np.maximum(2 / (self._updates[is_used] + 9), 0.02)
        self._variance[is_used] = np.clip(variance, LEAST_ERROR**2, MOST_ERROR**2)

    def _widen_gates(self, cameras: Array) -> None:
        """A camera that agrees with no other may have slipped, so its gate opens slowly."""
        variance = self._variance[cameras]
        self._variance[cameras] = np.where(variance < ASSUMED_ERROR**2, variance * 1.005, variance)


def _chance(evidence: Array, pairs: RayPairs, camera: Array, is_drone: Array) -> Array:
    """The logarithm of how many unmatched tracks could have met by chance, as each pair has."""
    is_lone = ~(pairs.meet & (evidence > 0) & (pairs.odds > 0)).any(axis=1)
    lone, lone_drones = (np.bincount(camera, x)[camera] for x in (is_lone, is_lone & is_drone))
    others = np.log1p(np.where(is_drone, lone_drones, lone) - is_lone).astype(np.float32)
    return np.asarray(others[:, None] + others)


def _weigh(evidence: Array, pairs: RayPairs, camera: Array, chance: Array) -> Array:
    """The evidence after this step.

    Two things that stand still meet for ever if they meet once, so only movement takes the evidence
    past the odds of a single look.
    """
    crowd = np.log(np.bincount(camera)[camera], dtype=np.float32) / 2
    odds = pairs.odds - np.maximum(crowd[:, None], crowd) * (camera[:, None] != camera)
    single_look = odds + 1.5 - chance
    change = np.maximum(EVIDENCE_A_STEP * odds, -2)
    allowed = np.maximum(single_look - evidence, change * pairs.novelty)
    weighed: Array = np.clip(evidence + np.minimum(change, allowed), -MOST_EVIDENCE, MOST_EVIDENCE)
    return weighed


class Crossings(NamedTuple):
    pair: Array
    point: Array
    covariance: Array

    @property
    def blur(self) -> Array:
        return np.asarray(np.sqrt(np.einsum("nii->n", self.covariance)))


def _crossings(rays: Rays, rank: Array, ranges: Array, is_settled: Array) -> Crossings:
    """Crosses each ray with its likeliest few partners, or with one if it is in a group."""
    count = len(rank)
    partners = np.argpartition(-rank, min(PARTNERS_TRIED, count - 1), axis=1)[:, :PARTNERS_TRIED]
    is_tried = np.zeros((count, count), bool)
    np.put_along_axis(is_tried, partners, True, axis=1)
    is_tried[is_settled] = False
    is_tried[np.arange(count), rank.argmax(axis=1)] = True
    pair = np.argwhere(np.triu((is_tried | is_tried.T) & (rank > 0)))
    distance, direction = ranges[pair, pair[:, ::-1]].astype(float), rays.direction[pair]
    weight = 1 / (rays.gate_variance[pair] * distance**2)
    along = np.eye(3) / distance[..., None, None] ** 2
    information = across(direction) * weight[..., None, None] + along
    covariance = np.linalg.inv(information.sum(axis=1))
    ends = rays.origin[pair] + direction * distance[..., None]
    return Crossings(pair, times(covariance, times(information, ends).sum(axis=1)), covariance)


def _support(rays: Rays, crossings: Crossings, evidence: Array) -> Array:
    """What each ray adds to each crossing. Of one camera's rays, only the best adds anything."""
    first, second = crossings.pair.T
    among_others = evidence * (rays.camera[:, None] != rays.camera)
    agreement = np.minimum(among_others[first], among_others[second])
    crossing, ray = np.nonzero(agreement > 0)
    offset, direction = crossings.point[crossing] - rays.origin[ray], rays.direction[ray]
    ahead, distance2 = dot(offset, direction), dot(offset, offset)
    blur = crossings.blur[crossing] ** 2
    blur -= dot(direction, times(crossings.covariance[crossing], direction))
    squared = (distance2 - ahead**2) / (rays.gate_variance[ray] * distance2 + blur / 2)
    gain = (agreement[crossing, ray] + 2 - squared / 2) * ((ahead > NEAREST_M) & (squared < GATE))
    best = np.zeros((len(first), rays.camera.max() + 1))
    np.maximum.at(best, (crossing, rays.camera[ray]), gain)
    support: Array = np.zeros_like(agreement)
    is_best = (gain > 0) & (gain == best[crossing, rays.camera[ray]])
    support[crossing[is_best], ray[is_best]] = gain[is_best]
    return support


def _is_expected(crossings: Crossings, expected: Sequence[Fix]) -> Array:
    known = np.reshape([fix.point for fix in expected], (-1, 3))
    reach = 2 * crossings.blur[:, None] + [fix.error for fix in expected]
    return np.asarray((length(crossings.point[:, None] - known) < reach).any(axis=1))


def _choose(crossings: Crossings, support: Array, score: Array) -> list[Array]:
    """The best supported crossing takes its rays, then the best of the rest, and so on."""
    pair, point, blur = crossings.pair, crossings.point, crossings.blur
    is_member = support > 0
    np.put_along_axis(is_member, pair, True, axis=1)
    chosen = []
    for _ in range(2):  # What was ambiguous may be settled by the rays that others have taken.
        is_open = score >= ENOUGH_EVIDENCE
        while is_open.any():
            best = int(np.argmax(np.where(is_open, score, -np.inf)))
            is_open[best] = False
            members = np.flatnonzero(is_member[best])
            has_first, has_second = is_member[best][pair.T]
            is_same = has_first & has_second
            rivals = np.flatnonzero((score > score[best] - RIVAL_MARGIN) & ~is_same)
            rivals = rivals[is_member[rivals[:, None], members].any(axis=1)]
            if (length(point[rivals] - point[best]) > 2 * (blur[rivals] + blur[best])).any():
                is_open &= ~is_same
                continue
            chosen.append(members)
            score -= support[:, members].sum(axis=1)
            score[has_first | has_second] = -np.inf
            is_member[:, members] = False
            is_open &= score >= ENOUGH_EVIDENCE
    return chosen
