"""How soon a simulated pan-tilt-zoom head has a crossing drone in its narrow view.

    python benchmarks/ptz.py [--runs 200]

The follower is the real one, on a simulated clock. The head, the flights and the incidents are
simulated: incidents come five times a second and 0.4 s late, as fusion gives them.
"""

import argparse
import math
from collections import deque

import numpy as np
import pymap3d

from skyspeck.core.geometry import Pose, bearing_of
from skyspeck.live.config.ptz import PtzConfig
from skyspeck.live.equipment.follower import DroneFollower
from skyspeck.live.equipment.head import PoseHistory, Reading
from skyspeck.live.equipment.mount import Mount, Setting, angle_between
from skyspeck.outputs.publishers.events import utc_text

START, TICK_S, INCIDENT_LAG_S = 1.8e9, 0.02, 0.4
HERE = {"latitude": 51.5, "longitude": -0.25, "altitude": 30.0}
PLACES = {"Dome": HERE, "Mast": HERE | {"altitude": 31.0}}
HEAD = {"url": "http://127.0.0.1", "tilt_range": [-10, 90], "zoom": 30, "home": [0, 20]}


def mount_of(**keys):
    return Mount(PtzConfig(**HEAD | {"follow": True} | keys), 0.0, 60.0)


class SimulatedHead:
    """Obeys after a delay, speeds up and brakes, and reads its position in steps of 0.1°."""

    def __init__(self, mount, pan_speed=120.0, delay_s=0.2, zoom_s=3.5, is_endless=True):
        self.mount, self.delay_s, self.is_endless = mount, delay_s, is_endless
        spans = (abs(b - a) / 2 for a, b in (mount.config.pan_range, mount.config.tilt_range))
        self._degrees = np.array([*spans, 180.0])
        self._fastest = np.array([pan_speed, pan_speed * 2 / 3, 180 / zoom_s]) / self._degrees
        self.place = np.array(mount.setting_for(mount.within_limits(mount.home, mount.home)))
        self._goal, self._speed, self._commands = self.place.copy(), np.zeros(3), deque()

    @property
    def pose(self):
        return self.mount.pose_at(Setting(*self.place))

    @property
    def reading(self):
        return Setting(*((self.place * self._degrees).round(1) / self._degrees).tolist())

    def command(self, setting, now):
        self._commands.append((now + self.delay_s, np.array(setting, float)))

    def advance(self, now):
        while self._commands and self._commands[0][0] <= now:
            self._goal = self._commands.popleft()[1]
        gap, thrust = self._goal - self.place, self._fastest / 0.4  # Full speed in 0.4 s.
        if self.is_endless:
            gap[0] = (gap[0] + 1) % 2 - 1
        braking = np.sqrt(1.6 * thrust * np.abs(gap))
        wanted = np.sign(gap) * np.minimum(self._fastest, np.minimum(braking, abs(gap) / TICK_S))
        self._speed += np.clip(wanted - self._speed, -thrust * TICK_S, thrust * TICK_S)
        self.place += self._speed * TICK_S
        if self.is_endless:
            self.place[0] = (self.place[0] + 1) % 2 - 1


def crossing(azimuth, elevation, rate=3.0, course=90.0, metres=400.0):
    """A straight flight, by seconds, that starts there at `rate` degrees a second."""
    right, down, ahead = Pose(azimuth, elevation).rotation.T
    across = right * math.sin(math.radians(course)) - down * math.cos(math.radians(course))
    return lambda seconds: metres * (ahead + across * math.radians(rate) * seconds)


def incident_at(offset, when, name="one", is_located=True, **keys):
    """Seen from a mast beside the head, and located if a second camera sees it too."""
    latitude, longitude, altitude = pymap3d.enu2geodetic(*offset, *HERE.values())
    azimuth, elevation = bearing_of(offset - (0, 0, 1))
    position = {"latitude": latitude, "longitude": longitude, "altitude": altitude, "error": 2.0}
    return {
        "incident": name,
        "time": utc_text(when),
        "label": "drone",
        "position": position if is_located else None,
        "bearings": [{"camera": "Mast", "azimuth": azimuth, "elevation": elevation}],
    } | keys


def run(head, incidents_at, seconds):
    """Yields the seconds so far and the follower, ten times a second. Readings are 0.1 s old."""
    follower, reading = DroneFollower("Dome", head.mount, START), head.reading
    for tenth in range(round(seconds * 10)):
        now = START + tenth / 10
        if tenth % 2 == 0:
            incidents = incidents_at(tenth / 10 - INCIDENT_LAG_S)
        if command := follower.update(now, reading, incidents, PLACES):
            head.command(command, now)
        reading = head.reading
        for tick in range(1, 6):
            head.advance(now + tick * TICK_S)
        yield (tenth + 1) / 10, follower


def shows(pose, offset):
    """Whether a 16:9 picture holds that place."""
    right, down, ahead = offset @ pose.rotation
    reach = ahead * math.tan(math.radians(pose.field_of_view) / 2)
    return bool(abs(right) < reach and abs(down) < reach * 9 / 16)


def trial(seed, pan_speed, is_located, seconds=7.0):
    """When the drone came into the narrow view for good, and the errors of the head's poses."""
    random = np.random.default_rng(seed)
    flight = crossing(*random.uniform((0, 15), (360, 50)), course=random.uniform(0, 360))
    head = SimulatedHead(mount_of(), pan_speed, random.uniform(0.1, 0.3), random.uniform(3, 4.5))
    skew, mistiming_s = random.normal(0, 0.2, 2), random.uniform(-0.05, 0.05)

    def incidents_at(when):
        offset = flight(when) + random.normal(0, 0.5, 3)
        return [incident_at(offset, START + when, is_located=is_located)]

    held_from, history, poses, errors = math.inf, PoseHistory(), [], []
    for elapsed, follower in run(head, incidents_at, seconds):
        heading, tilt, width, *_ = pose = head.pose
        is_held = width < 5.5 and shows(
            Pose(heading + skew[0], tilt + skew[1], width), flight(elapsed)
        )
        held_from = min(held_from, elapsed) if is_held else math.inf
        assert not follower.is_yielding(START + elapsed), "took its own move for a person's"
        history.add(Reading(elapsed, head.mount.pose_at(head.reading)))
        poses.append((elapsed, pose))
        if elapsed > 4:
            when, pose = poses[-4]
            told = history.pose_at(when + mistiming_s)
            errors.append(angle_between(told, pose) if told else math.nan)
    return held_from, errors


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    print("pan °/s  cue       within 3 s  median s  95% s  bearings given  their 95% error °")
    for speed, is_located in ((120, True), (120, False), (240, True), (80, True)):
        times, errors = zip(*(trial(seed, speed, is_located) for seed in range(runs)), strict=True)
        median, slow = np.percentile(times, (50, 95), method="higher")
        print(
            f"{speed:7}  {'position' if is_located else 'bearing':8}  "
            f"{np.mean(np.array(times) <= 3):10.1%}  {median:8.1f}  {slow:5.1f}  "
            f"{np.isfinite(errors).mean():14.0%}  {np.nanpercentile(errors, 95):17.2f}"
        )


if __name__ == "__main__":
    main()
