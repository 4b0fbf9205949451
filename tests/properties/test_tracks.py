"""The tracker on any flights, among any clutter."""

from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from skyspeck import Detections, Frame
from skyspeck.core.detections import NO_TRACK
from skyspeck.core.frames import CameraMotion
from skyspeck.tracking import Tracker

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=40)
SIDE, FRAMES = 512, 40
SKY = np.zeros((SIDE, SIDE), np.uint8)
velocities = st.builds(
    lambda speed, angle: speed * np.array([np.cos(angle), np.sin(angle)]),
    st.floats(1, 5),
    st.floats(0, 2 * np.pi),
)
seeds = st.integers(0, 2**16)


def candidates(centres_xy, scores, side=4, motion=(0, 0)):
    xyxy = np.hstack([np.subtract(centres_xy, side / 2), np.add(centres_xy, side / 2)])
    return replace(Detections.of(xyxy.clip(0, SIDE), scores), motion=CameraMotion(*motion))


def tracked(steps, times=None, sensor="thermal"):
    tracker = Tracker(sensor)
    times = np.arange(len(steps)) / 30 if times is None else times
    return [tracker.update(Frame(SKY, n, times[n]), found) for n, found in enumerate(steps)]


def crowd(seed):
    """Flights that cross, fade and leave, among clutter, as a camera shakes and cuts."""
    random = np.random.default_rng(seed)
    start, velocity = random.uniform(0, SIDE, (6, 2)), random.uniform(-6, 6, (6, 2))
    steps = []
    for index in range(FRAMES):
        centres = np.vstack([start + index * velocity, random.uniform(0, SIDE, (4, 2))])
        scores = np.append(1 - random.random(6) ** 8, random.random(4))
        seen = (random.random(10) < 0.9) & ((centres > 0) & (centres < SIDE)).all(1)
        motion = *random.normal(0, 0.3, 2), random.random() < 0.02
        steps.append(candidates(centres[seen], scores[seen], motion=motion))
    return steps


@seeded
@given(velocities, st.floats(3, 30), seeds)
def test_a_clear_target_gets_one_track_whatever_its_course_and_the_frames_lost(
    velocity, side, seed
):
    numbers = np.sort(np.random.default_rng(seed).permutation(FRAMES + 8)[:FRAMES])
    path = SIDE / 2 + numbers[:, None] * velocity
    rows = tracked([candidates([xy], [0.995], side) for xy in path], numbers / 30)
    assert [found.track.tolist() for found in rows[-15:]] == [[1]] * 15
    np.testing.assert_allclose([found.centre_xy[0] for found in rows], path, atol=1e-3)


@seeded
@given(seeds, st.sampled_from(["thermal", "visible"]), st.data())
def test_rows_are_well_formed_whatever_the_clock_does(seed, sensor, data):
    pause = st.just(1 / 30) | st.sampled_from([0, 1e-6, 0.5, 3600])
    times = np.cumsum(data.draw(st.lists(pause, min_size=FRAMES, max_size=FRAMES)))
    steps = crowd(seed)
    for given_boxes, found in zip(steps, tracked(steps, times, sensor), strict=True):
        numbers = found.track[found.track != NO_TRACK]
        assert len(set(numbers)) == len(numbers)
        assert np.array_equal(found.xyxy[: len(given_boxes)], given_boxes.xyxy)
        assert ((found.xyxy >= 0) & (found.xyxy <= SIDE)).all()
        assert ((found.score >= 0) & (found.score <= 1)).all()
        assert set(found.label[found.track == NO_TRACK]) <= {"unknown"}


@seeded
@given(seeds, st.sampled_from([0, 64, 2**20]))
def test_neither_the_order_of_candidates_nor_the_time_of_day_matters(seed, start):
    def paths(rows):
        """Tracks that are confirmed in one frame may swap numbers."""
        found = {}
        for index, row in enumerate(rows):
            for number, xyxy in zip(row.track.tolist(), row.xyxy.round(2).tolist(), strict=True):
                found.setdefault(number, []).append((index, *xyxy))
        return sorted(map(sorted, found.values()))

    steps, times = crowd(seed), np.arange(FRAMES) / 32
    reordered = [found[np.arange(len(found))[::-1]] for found in steps]
    assert paths(tracked(reordered, start + times)) == paths(tracked(steps, times))
