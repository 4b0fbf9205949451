"""A live camera as Frames, of which some are left out rather than let the rest grow late."""

import logging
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
from skyspeck.sources.video import shown_name
from skyspeck.sources.video_pixels import pixel_aspect_of, pixels_of

MOST_LAG_S = 0.5
LONGEST_BLIND_S = 1.0
"""However far behind, a frame is examined this often."""
LONGEST_UNDECODABLE_S, LONGEST_KEY_FRAME_WAIT_S = 15.0, 120.0
KEY_FRAME_ADVICE = "set the camera's key frame (I-frame, GOP) interval to 2 s or less"
SMALLEST_STEP_S = 0.001

log = logging.getLogger(__name__)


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
    heat, form = HeatReader(), None if receiver.settings.crop and not colour else colour
    patience_s, had_key_frame = LONGEST_UNDECODABLE_S, False
    while True:
        coded = receiver.take()
        on_packet(coded)
        if coded.data.is_keyframe and not had_key_frame:
            had_key_frame, decoded_at = True, coded.arrived
        for picture in _decode(receiver, coded):
            now = decoded_at = time.monotonic()
            due = coded.time if coded.is_retimed else float((picture.pts or 0) * TICK)
            shown, patience_s = max(due, shown + SMALLEST_STEP_S), LONGEST_UNDECODABLE_S
            if now - coded.arrived > MOST_LAG_S and now - resumed_at < LONGEST_BLIND_S:
                counts.unexamined += 1
            else:
                pixels = pixels_of(picture, form, heat)
                aspect = pixel_aspect_of(receiver.stream, picture)
                yield LiveFrame(pixels, index, shown, "camera", coded.arrived, pixel_aspect=aspect)
                resumed_at = time.monotonic()
            index += 1
        if coded.arrived - decoded_at > patience_s:
            if had_key_frame:
                raise InputError(f"no picture could be decoded for {patience_s:g} s")
            if patience_s == LONGEST_KEY_FRAME_WAIT_S:
                raise InputError(f"no key frame for {patience_s:g} s; {KEY_FRAME_ADVICE}")
            # Connecting again would start the wait anew.
            patience_s = LONGEST_KEY_FRAME_WAIT_S
            name = shown_name(receiver.settings.location)
            log.warning("%s: is still waiting for a key frame; %s", name, KEY_FRAME_ADVICE)


def choose_live_sensor(stream_settings: StreamSettings) -> SensorChoice:
    """From the first pictures of a connection that is made for the purpose."""

    class Camera(Source):
        def frames(self, *, colour: bool = True, **_: object) -> Generator[Frame, None, None]:
            counts = FrameCounts()
            with closing(Receiver(stream_settings, counts)) as receiver:
                yield from live_frames(receiver, counts, colour=colour)

    kind = Source if stream_settings.is_file else Camera
    return choose_sensor(kind(stream_settings.location, crop=stream_settings.crop))


def _decode(receiver: Receiver, coded: Packet) -> list[av.VideoFrame]:
    try:
        return receiver.stream.codec_context.decode(coded.packet())
    except av.FFmpegError:  # Damage ends with the next key frame.
        return []
