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
    """When it arrived, on the monotonic clock."""
    is_retimed: bool = False
    """The camera's own timestamps are of no use, so `delay` is not known either."""

    def packet(self, start: float = 0.0) -> VideoPacket:
        """A new packet, timed from `start`.

        It is never shared, since a muxer changes what it gets.
        """
        packet = cast(VideoPacket, av.Packet(memoryview(self.data)))
        packet.time_base, packet.is_keyframe = TICK, self.data.is_keyframe
        packet.dts = round((self.time - start) / TICK)
        packet.pts = packet.dts + round(self.delay / TICK)
        return packet


def stamps_of(
    packet: VideoPacket, last: float | None, period: float, reordered: int
) -> tuple[float | None, float]:
    """When it is decoded by the camera's clock, if that is known, and its delay, in seconds.

    RTP states only when a picture is shown. FFmpeg works out the other time, but not for the first
    few pictures of a stream in which `reordered` of them wait for later ones.
    """
    decoded, shown = (x and float(x * packet.time_base) for x in (packet.dts, packet.pts))
    if shown is None:
        return decoded, reordered * period
    if decoded is None:
        decoded = last + period if reordered and last is not None else shown - reordered * period
    return decoded, max(shown - decoded, 0)


def detached(packet: VideoPacket) -> VideoPacket:
    """A copy, since a V4L2 packet is one of the driver's few buffers, and goes with the device."""
    copy = cast(VideoPacket, av.Packet(bytes(packet)))
    copy.pts, copy.dts, copy.time_base = packet.pts, packet.dts, packet.time_base
    copy.is_keyframe = packet.is_keyframe
    return copy
