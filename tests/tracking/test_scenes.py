"""Detector and tracker together, on simulated thermal scenes."""

from dataclasses import replace

import cv2
import motmetrics
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from skyspeck.core.detections import NO_TRACK
from skyspeck.core.frames import Frame
from skyspeck.core.tracks import TOO_FAR
from skyspeck.simulation import Target, straight, thermal_scene, weaving
from skyspeck.thermal import ThermalDetector
from skyspeck.thermal.slow_pass import SlowProposer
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


def verdicts(frames):
    """Every label and reason that a row was given, in the order of their first showing."""
    return list(
        dict.fromkeys(told for x in tracked(frames) for told in zip(x.label, x.reason, strict=True))
    )


@pytest.mark.parametrize("speed", [0, 0.5, 6])
def test_a_speck_that_stands_or_creeps_in_the_sky_keeps_its_rows_and_is_never_dismissed(speed):
    rows = tracked(
        frames_of(Target(straight((60, 40), (speed, 0)), 2, 60), frames=240, size_wh=SMALL)
    )
    assert all(len(found) == 1 for found in rows[30:])
    assert {(found.label[0], found.reason[0]) for found in rows[30:]} == {("unknown", TOO_FAR)}


def test_a_speck_that_comes_straight_in_alerts_as_it_brightens():
    def frame_at(index):
        speck = Target(straight((80, 40)), 2, 25 * 2 ** (index / 150))
        (frame,) = frames_of(speck, frames=1, size_wh=SMALL, noise=0)
        grain = np.random.default_rng(index).normal(0, 1, frame.pixels.shape)
        return Frame((frame.pixels + grain).round().astype(np.uint8), index, index / 15)

    told = verdicts(map(frame_at, range(180)))
    assert told[-2:] == [("unknown", TOO_FAR), ("drone", "keeps growing")]


def test_the_slow_pass_tracks_a_speck_that_no_single_frame_shows(monkeypatch):
    frames = frames_of(
        Target(straight((60, 40), (0.5, 0)), 2, 14), frames=300, size_wh=SMALL, noise=4
    )
    assert np.mean([len(found) for found in tracked(frames)[150:]]) > 0.8
    monkeypatch.setattr(SlowProposer, "update", lambda *_: None)
    assert not numbers(tracked(frames))


@pytest.mark.parametrize("hertz", [1, 2])
def test_a_drone_that_shows_only_as_a_flash_raises_one_alert(hertz):
    lit, dark = (
        frames_of(*x, frames=240) for x in ([Target(weaving((20, 60), (30, 0)), 3, 120)], [])
    )
    rows = tracked(
        on if on.time * hertz % 1 < 0.12 * hertz else off for on, off in zip(lit, dark, strict=True)
    )
    assert numbers(found[found.label == "drone"] for found in rows) == {1}


def test_four_drones_that_descend_together_all_alert():
    four = [Target(straight((100 + 30 * n, 10), (0, 25)), 5, 90) for n in range(4)]
    assert tracked(frames_of(*four, frames=90))[-1].label.tolist() == ["drone"] * 4


def test_a_swarm_that_flies_one_way_at_many_speeds_is_not_taken_for_snow():
    speeds = np.linspace(24, 44, 8)
    swarm = [Target(straight((10, 15 + 16 * n), (x, 0)), 4, 90) for n, x in enumerate(speeds)]
    assert tracked(frames_of(*swarm, frames=120))[-1].label.tolist() == ["drone"] * len(swarm)


@pytest.mark.parametrize("degrees", [0, 45, 75])
def test_snow_in_any_wind_raises_no_alert(degrees):
    rng, way = np.random.default_rng(0), np.sin(np.radians([degrees, 90 - degrees]))

    def flake(start, speed):
        return Target(lambda time: tuple((start + speed * time * way) % (320, 256)), 3, 70)

    flakes = map(flake, rng.uniform(0, 320, (25, 2)), rng.uniform(60, 160, 25))
    told = verdicts(frames_of(*flakes, frames=120))
    assert ("unknown", "one of a stream, like rain or snow") in told
    assert "drone" not in dict(told)


def test_a_fast_speck_alerts_at_sixty_frames_a_second():
    rows = tracked(frames_of(Target(straight((5, 40), (150, 0)), 3, 90), frames=120, fps=60))
    assert rows[-1].label.tolist() == ["drone"]


def test_a_faint_speck_that_was_always_there_makes_no_track():
    flaw = Target(straight((60, 40)), 2, 14)
    assert not numbers(tracked(frames_of(flaw, frames=300, size_wh=SMALL, noise=4)))
