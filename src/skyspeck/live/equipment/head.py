"""A pan-tilt-zoom head's thread, which reads its position and, if it is to follow, points it."""

import logging
import math
import time
from bisect import bisect
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from skyspeck.core.errors import InputError
from skyspeck.core.geometry import Pose
from skyspeck.live.config.camera import CameraConfig
from skyspeck.live.equipment.follower import DroneFollower
from skyspeck.live.equipment.mount import Setting, angle_between, turn, width_of
from skyspeck.live.equipment.steering import CANNOT_FOLLOW, steered
from skyspeck.live.worker import Worker
from skyspeck.outputs.publishers.events import CameraPosition, Event

READ_EVERY_S = 0.1
KEPT_READINGS = 100
TIMING_DOUBT_S, LONGEST_GAP_S = 0.1, 1.0
FASTEST_TURN, FASTEST_ZOOM = 10.0, 0.5
"""In degrees, and logarithms of the view, a second. A head that moves faster gives no bearings."""
HOME_DEGREES = 1.0

log = logging.getLogger(__name__)


class Reading(NamedTuple):
    time: float
    pose: Pose


class PoseHistory:
    """One thread adds to it, and any may read it."""

    def __init__(self) -> None:
        self._readings: tuple[Reading, ...] = ()

    def add(self, reading: Reading) -> None:
        self._readings = *self._readings[-KEPT_READINGS:], reading

    def pose_at(self, when: float) -> Pose | None:
        """None if the head was not read then, or was swinging round."""
        if not (readings := self._readings):
            return None

        def between(start: float, end: float) -> tuple[Reading, Reading]:
            first, last = (bisect(readings, x, key=lambda y: y.time) for x in (start, end))
            return readings[max(first - 1, 0)], readings[min(last, len(readings) - 1)]

        before, after = between(when - TIMING_DOUBT_S, when + TIMING_DOUBT_S)
        span_s = after.time - before.time
        if (
            max(abs(when - before.time), abs(after.time - when)) > LONGEST_GAP_S
            or angle_between(before.pose, after.pose) > FASTEST_TURN * span_s + 0.01
            or abs(math.log(width_of(after.pose) / width_of(before.pose))) > FASTEST_ZOOM * span_s
        ):
            return None
        (start, first), (end, last) = between(when, when)
        share = (when - start) / (end - start) if end > start else 0.0
        return Pose(
            (first.heading + share * turn(first.heading, last.heading)) % 360,
            first.tilt + share * (last.tilt - first.tilt),
            width_of(first) + share * (width_of(last) - width_of(first)),
        )


class Head(Worker):
    """Each `step` is one connection. The camera's thread only reads what this one has noted."""

    def __init__(
        self,
        camera: CameraConfig,
        incidents: Callable[[], Sequence[Event]],
        places: Callable[[], Mapping[str, CameraPosition]],
    ) -> None:
        super().__init__(f"{camera.name}'s head")
        assert camera.mount
        self.mount, self.history, self._camera = camera.mount, PoseHistory(), camera
        self._incidents, self._places = incidents, places
        self._home = self.mount.home and self.mount.pose_at(self.mount.setting_for(self.mount.home))
        self._can_point = True
        self.follower: DroneFollower | None = None
        if self.mount.config.follow and self._home:
            self.follower = DroneFollower(camera.name, self.mount, time.time())
            self._home = self.mount.within_limits(self._home, self._home)

    @property
    def problem(self) -> str | None:
        if self.fault:
            return f"{self.name} is not being read, so there are no bearings: {self.fault}"
        if self.follower and not self._can_point:
            return f"{self.name} follows nothing: {CANNOT_FOLLOW}"
        if self.follower and self.follower.is_disobeyed:
            return f"{self.name} takes commands but does not turn; check the user's right to PTZ"
        return None

    def pose_of(self, arrived: float) -> Pose | None:
        """Where it looked in the frame that arrived at that time of the monotonic clock."""
        return self.history.pose_at(arrived - self.mount.config.delay)

    def is_home(self, pose: Pose | None) -> bool:
        """Without a `home` in the site file, its home is where it was first found."""
        if not (pose and self._home):
            return False
        is_as_wide = math.isclose(width_of(pose), width_of(self._home), rel_tol=0.1)
        return is_as_wide and angle_between(pose, self._home) < HOME_DEGREES

    def step(self) -> None:
        with steered(self._camera) as steering:
            self._can_point = steering.can_point
            if not self.fault and (complaint := steering.device.clock_complaint):
                log.warning("%s: %s", self._camera.name, complaint)
            while True:
                asked_at, reading = time.monotonic(), steering.read()
                pose = self.mount.pose_at(reading)
                self.history.add(Reading((asked_at + time.monotonic()) / 2, pose))
                self._home = self._home or pose
                is_last = self._stopping.is_set()
                if steering.can_point and (command := self._command(reading, is_last)):
                    steering.move_to(command)
                if is_last:
                    return
                self.answer()
                self._report(None)
                self._stopping.wait(asked_at + READ_EVERY_S - time.monotonic())

    def _command(self, reading: Setting, is_last: bool) -> Setting | None:
        follower, now = self.follower, time.time()
        if not follower or is_last:
            return follower.parting(reading) if follower else None
        was_yielding = follower.is_yielding(now)
        command = follower.update(now, reading, self._incidents(), self._places())
        if follower.is_yielding(now) and not was_yielding:
            log.info("%s: someone else is turning it, so it follows nothing", self._camera.name)
        return command


def try_head(camera: CameraConfig) -> str:
    """Reads the head without turning it, and says what helps to fill in the site file."""
    assert camera.mount
    with steered(camera) as steering:
        setting, clock = steering.read(), steering.device.clock_complaint
    if camera.mount.config.follow and not steering.can_point:
        raise InputError(CANNOT_FOLLOW)
    pose = camera.mount.pose_at(setting)
    return (
        f"is at pan {setting.pan:.3f}, tilt {setting.tilt:.3f}, zoom {setting.zoom:.3f}, which is "
        f"heading {pose.heading:.1f}°, tilt {pose.tilt:.1f}° and a view of {width_of(pose):.1f}°"
        + (f"; {clock}" if clock else "")
    )
