"""A camera's pictures while still coded, on a clock that only ever rises."""

from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias, cast

import av
from av.video.stream import VideoStream

VideoPacket: TypeAlias = "av.Packet[VideoStream]"

TICK = Fraction(1, 90_000)
LONGEST_STEP_S = 3.0


@dataclass(frozen=True, slots=True, eq=False)
class Packet:
    """One picture as the camera sent it."""

    data: VideoPacket
    time: float
    """When it is decoded, in seconds since the connection's first picture."""
    delay: float
    """How much later it is shown, where a codec sends pictures out of order."""
    arrived: float
    """On the monotonic clock."""

    def packet(self, start: float = 0.0) -> VideoPacket:
        """A packet timed from `start`. A new one each time, since a muxer changes what it gets."""
        packet = cast(VideoPacket, av.Packet(memoryview(self.data)))
        packet.time_base, packet.is_keyframe = TICK, self.data.is_keyframe
        packet.dts = round((self.time - start) / TICK)
        packet.pts = packet.dts + round(self.delay / TICK)
        return packet


class SteadyClock:
    """Follows a camera's timestamps, and steps over those that are missing, jump or run back."""

    def __init__(self, period: float) -> None:
        self._step = period
        self._stamp: float | None = None
        self._time: float | None = None

    def time_of(self, stamp: float | None) -> float:
        if stamp is not None and self._stamp is not None:
            step = stamp - self._stamp
            if 2 * TICK < step <= LONGEST_STEP_S:
                self._step = step
        self._stamp = stamp
        self._time = 0.0 if self._time is None else self._time + self._step
        return self._time


def stamps_of(packet: VideoPacket) -> tuple[float | None, float]:
    """The packet's own time in seconds, if it has one, and its delay."""
    first = packet.pts if packet.dts is None else packet.dts
    if first is None:
        return None, 0.0
    delay = 0 if packet.pts is None else max(packet.pts - first, 0)
    return float(first * packet.time_base), float(delay * packet.time_base)
