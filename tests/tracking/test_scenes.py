"""Detector and tracker together, on simulated thermal scenes."""

from dataclasses import replace

import cv2
import motmetrics
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from skyspeck.core.detections import NO_TRACK
from skyspeck.simulation import Target, straight, thermal_scene, weaving
from skyspeck.thermal import ThermalDetector
from skyspeck.tracking import Tracker

SMALL = 160, 128


def tracked(frames):
    tracker = Tracker("thermal")
    rows = (tracker.update(*result) for result in ThermalDetector().scan(frames))
    return [found[found.track != NO_TRACK] for found in rows]


def frames_of(*targets, **options):
    return [frame for frame, _ in thermal_scene(targets, **options)]


def numbers(rows):
    return {number for found in rows for number in found.track.tolist()}


def test_a_swarm_of_fifty_crossing_targets_keeps_its_identities():
    rng = np.random.default_rng(0)
    ends = rng.uniform(20, (620, 490), (2, 50, 2))
    swarm = [
        Target(straight(a, (b - a) / 8), size=3, contrast=70) for a, b in zip(*ends, strict=True)
    ]
    scene = list(thermal_scene(swarm, frames=240, size_wh=(640, 512)))
    accumulator = motmetrics.MOTAccumulator(auto_id=True)
    for found, (_, truth) in zip(tracked(frame for frame, _ in scene), scene, strict=True):
        distances = cdist(truth.centre_xy, found.centre_xy)
        accumulator.update(truth.track, found.track, np.where(distances <= 5, distances, np.nan))
    idf1 = motmetrics.metrics.create().compute(accumulator, metrics=["idf1"])["idf1"].item()
    assert idf1 >= 0.9


@pytest.mark.parametrize("height", [30, 112], ids=["sky", "ground"])
def test_a_drone_that_stops_for_a_minute_keeps_its_track(height):
    def flight(time):
        return 20 + 30 * (min(time, 2) + max(time - 62, 0)), height

    rows = tracked(frames_of(Target(flight, 3, 60), frames=64 * 15, size_wh=SMALL, fps=15))
    assert numbers(rows) == {1}
    assert np.mean([len(found) for found in rows[15:]]) > 0.97
    assert rows[-1].centre_xy[0] == pytest.approx(flight(64 - 1 / 15), abs=2)


def test_a_hovering_drone_that_vanishes_loses_its_track():
    target = Target(lambda time: (20 + 30 * min(time, 2), 112 if time < 6 else -99), 3, 60)
    rows = tracked(frames_of(target, frames=120, size_wh=SMALL, fps=15))
    assert numbers(rows[80:90]) == {1}
    assert numbers(rows[100:]) == set()


@pytest.mark.parametrize("noise", [1.2, 0])
def test_a_drone_that_hovers_against_the_sky_from_the_start_raises_an_alert(noise):
    in_the_wind = weaving((150, 60), (0.3, 0), swing=1.5, period=3)
    rows = tracked(frames_of(Target(in_the_wind, 5, 90), frames=120, noise=noise))
    assert numbers(rows) == {1}
    assert rows[-1].label.tolist() == ["drone"]


def test_a_track_survives_a_shutter_freeze_and_a_step_in_level():
    frames = frames_of(Target(straight((20, 200), (40, -3)), 3, 60), frames=150)
    frames[46:106] = [replace(frame, pixels=frames[45].pixels) for frame in frames[46:106]]
    frames[106:] = [replace(frame, pixels=cv2.add(frame.pixels, 25)) for frame in frames[106:]]
    rows = tracked(frames)
    assert numbers(rows) == numbers(rows[-1:]) == {1}


def test_a_burnt_in_clock_gain_flicker_and_an_insect_raise_no_alert():
    insect = Target(straight((-900, 40), (700, 20)), size=14, contrast=50)
    frames, rng = frames_of(insect, frames=150), np.random.default_rng(0)
    for frame in frames:
        cv2.convertScaleAbs(frame.pixels, frame.pixels, rng.normal(1, 0.03))
        cv2.putText(frame.pixels, f"23:14:{frame.time:02.0f}", (8, 20), 0, 0.5, 255)
        cv2.drawMarker(frame.pixels, (160, 128), 255, markerSize=30)
    assert not any("drone" in found.label for found in tracked(frames))


@pytest.mark.parametrize(("velocity_xy", "alerts"), [((0, 60), False), ((60, 0), True)])
def test_a_round_blob_that_runs_down_the_lens_raises_no_alert(velocity_xy, alerts):
    blob = Target(straight((60, 20), velocity_xy), size=16, contrast=70)
    rows = tracked(frames_of(blob, frames=100))
    assert numbers(rows)
    assert any("drone" in found.label for found in rows) == alerts


@pytest.mark.parametrize("blinks", [False, True], ids=["stars", "beacons"])
def test_fixed_lights_raise_no_alert(blinks):
    frames = frames_of(frames=120)
    places = np.random.default_rng(0).integers((5, 5), (310, 100), (40, 2))
    for frame in frames:
        for x, y in places if frame.time % 1 < 0.5 or not blinks else ():
            frame.pixels[y : y + 3, x : x + 3] = 255
    rows = tracked(frames)
    assert numbers(rows)
    assert not any("drone" in found.label for found in rows)


def test_snow_raises_no_alert_but_a_drone_that_flies_through_it_does():
    rng = np.random.default_rng(0)
    flakes = [
        Target(weaving(start, (rng.uniform(5, 20), rng.uniform(35, 60)), 2, 1.5), 3, 70)
        for start in rng.uniform((0, -250), (300, 60), (40, 2))
    ]
    drone = Target(straight((20, 50), (50, 0)), 4, 90)
    alerts = [x[x.label == "drone"] for x in tracked(frames_of(drone, *flakes, frames=120))]
    assert len(numbers(alerts)) == 1
    assert alerts[-1].centre_xy[0] == pytest.approx(drone.flight(119 / 30), abs=3)
