"""A live camera as Frames, of which some are left out rather than let the rest grow late."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass

import av

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Frame
from skyspeck.prepare.palettes import HeatReader
from skyspeck.sources.probe import SensorChoice, choose_sensor
from skyspeck.sources.source import Source
from skyspeck.sources.streams.packets import TICK, Packet
from skyspeck.sources.streams.receiver import FrameCounts, Receiver, StreamSettings
from skyspeck.sources.video_pixels import pixels_of

MOST_LAG_S = 0.5
LONGEST_BLIND_S = 1.0
"""However far behind, a frame is examined this often."""
LONGEST_UNDECODABLE_S = 15.0
SMALLEST_STEP_S = 0.001


@dataclass(frozen=True, slots=True, eq=False)
class LiveFrame(Frame):
    arrived: float = 0.0
    """On the monotonic clock."""


def live_frames(
    receiver: Receiver,
    counts: FrameCounts,
    *,
    colour: bool,
    on_packet: Callable[[Packet], None] = lambda _: None,
) -> Generator[LiveFrame, None, None]:
    """Ends only by raising `InputError`. `on_packet` also gets the frames that are left out."""
    index, shown, decoded_at, resumed_at = 0, -1.0, time.monotonic(), 0.0
    heat = HeatReader()
    while True:
        coded = receiver.take()
        on_packet(coded)
        for picture in _decode(receiver, coded):
            now = decoded_at = time.monotonic()
            shown = max(float((picture.pts or 0) * TICK), shown + SMALLEST_STEP_S)
            if now - coded.arrived > MOST_LAG_S and now - resumed_at < LONGEST_BLIND_S:
                counts.unexamined += 1
            else:
                pixels = pixels_of(picture, colour, heat)
                yield LiveFrame(pixels, index, shown, "camera", coded.arrived)
                resumed_at = time.monotonic()
            index += 1
        if coded.arrived - decoded_at > LONGEST_UNDECODABLE_S:
            raise InputError(f"no picture could be decoded for {LONGEST_UNDECODABLE_S:g} s")


def choose_live_sensor(stream_settings: StreamSettings) -> SensorChoice:
    """From the first pictures of a connection that is made for the purpose."""

    class Camera(Source):
        def frames(self, *, colour: bool = True, **_: object) -> Generator[Frame, None, None]:
            counts = FrameCounts()
            with closing(Receiver(stream_settings, counts)) as receiver:
                yield from live_frames(receiver, counts, colour=colour)

    return choose_sensor((Source if stream_settings.is_file else Camera)(stream_settings.location))


def _decode(receiver: Receiver, coded: Packet) -> list[av.VideoFrame]:
    try:
        return receiver.stream.codec_context.decode(coded.packet())
    except av.FFmpegError:  # Damage ends with the next key frame.
        return []
