"""A camera's pictures while still coded, on a clock that only ever rises."""

from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias, cast

import av
from av.video.stream import VideoStream

VideoPacket: TypeAlias = "av.Packet[VideoStream]"

TICK = Fraction(1, 90_000)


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
    is_retimed: bool = False
    """The camera's own timestamps are of no use, so `delay` is not known either."""

    def packet(self, start: float = 0.0) -> VideoPacket:
        """A packet timed from `start`. A new one each time, since a muxer changes what it gets."""
        packet = cast(VideoPacket, av.Packet(memoryview(self.data)))
        packet.time_base, packet.is_keyframe = TICK, self.data.is_keyframe
        packet.dts = round((self.time - start) / TICK)
        packet.pts = packet.dts + round(self.delay / TICK)
        return packet


def stamps_of(packet: VideoPacket) -> tuple[float | None, float]:
    """The packet's own time in seconds, if it has one, and its delay."""
    first = packet.pts if packet.dts is None else packet.dts
    if first is None:
        return None, 0.0
    delay = 0 if packet.pts is None else max(packet.pts - first, 0)
    return float(first * packet.time_base), float(delay * packet.time_base)


def detached(packet: VideoPacket) -> VideoPacket:
    """A copy. A V4L2 packet is one of the driver's few buffers, and is freed with the device."""
    copy = cast(VideoPacket, av.Packet(bytes(packet)))
    copy.pts, copy.dts, copy.time_base = packet.pts, packet.dts, packet.time_base
    copy.is_keyframe = packet.is_keyframe
    return copy
