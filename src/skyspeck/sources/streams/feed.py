"""A live camera as Frames, of which some are left out rather than let the rest grow late."""

import io
import logging
import math
import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import dataclass

import av
from av.video.stream import VideoStream

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Frame
from skyspeck.prepare.palettes import PaletteDecoder
from skyspeck.sources.probe import SensorChoice, choose_sensor
from skyspeck.sources.source import Source
from skyspeck.sources.streams.packets import TICK, Packet
from skyspeck.sources.streams.receiver import FrameCounts, Receiver, StreamSettings
from skyspeck.sources.video import shown_name
from skyspeck.sources.video_pixels import pixel_aspect_of, pixels_of

MOST_LAG_S = 0.75
"""Once the lag passes a third of this, more and more frames are left out."""
LONGEST_BLIND_S = 1.0
"""However great the lag, a frame is examined this often."""
LONGEST_UNDECODABLE_S, LONGEST_KEY_FRAME_WAIT_S = 15.0, 120.0
KEY_FRAME_ADVICE = "set the camera's key frame (I-frame, GOP) interval to 2 s or less"
SMALLEST_STEP_S = 0.001

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, eq=False)
class LiveFrame(Frame):
    arrived: float = 0.0
    """When it arrived, on the monotonic clock."""


class Pacer:
    """Chooses frames evenly in time, since a tracker copes with a lower rate but not with gaps."""

    def __init__(self, most_share: Callable[[], float]) -> None:
        self._most_share, self._credit = most_share, 0.0
        self.resumed_at = -math.inf
        """When the last frame had been examined."""

    def takes(self, arrived: float, now: float) -> bool:
        by_lag = 1.5 * (1 - (now - arrived) / MOST_LAG_S)
        self._credit += max(min(by_lag, self._most_share(), 1), 0)
        if self._credit < 1 and now - self.resumed_at < LONGEST_BLIND_S:
            return False
        self._credit = max(self._credit - 1, 0)
        return True


class FrameReader:
    """Makes one connection's packets into frames."""

    def __init__(self, stream: VideoStream, form: bool | None) -> None:
        """`form` is the `colour` of `Source.frames`."""
        self._stream, self._form, self._palette, self._shown = stream, form, PaletteDecoder(), -1.0

    @classmethod
    def of(cls, receiver: Receiver, *, colour: bool) -> "FrameReader":
        return cls(receiver.stream, None if receiver.settings.crop and not colour else colour)

    def twin(self) -> "FrameReader":
        """A reader that gives the same frames with a decoder of its own, on the processor."""
        holder = av.open(io.BytesIO(), "w", "nut")
        return FrameReader(holder.add_stream_from_template(self._stream, opaque=True), self._form)

    def decode(self, coded: Packet) -> list[tuple[av.VideoFrame, float]]:
        """The pictures that this packet completes, each with its time."""
        timed = []
        with suppress(av.FFmpegError):  # Damage ends with the next key frame.
            for picture in self._stream.codec_context.decode(coded.packet()):
                due = coded.time if coded.is_retimed else float((picture.pts or 0) * TICK)
                self._shown = max(due, self._shown + SMALLEST_STEP_S)
                timed.append((picture, self._shown))
        return timed

    def frame_of(
        self, picture: av.VideoFrame, shown: float, arrived: float, index: int = 0
    ) -> LiveFrame:
        pixels = pixels_of(picture, self._form, self._palette)
        aspect = pixel_aspect_of(self._stream, picture)
        return LiveFrame(pixels, index, shown, "camera", arrived, pixel_aspect=aspect)


def live_frames(
    receiver: Receiver,
    counts: FrameCounts,
    *,
    colour: bool,
    on_packet: Callable[[Packet], None] = lambda _: None,
    most_share: Callable[[], float] = lambda: 1,
) -> Generator[LiveFrame, None, None]:
    """Yields frames until it raises `InputError`. `on_packet` gets those that are left out too.

    `most_share` says at any moment what share of the frames is wanted.
    """
    index, decoded_at, pacer = 0, time.monotonic(), Pacer(most_share)
    is_intra_only = receiver.stream.codec_context.codec.intra_only
    reader = FrameReader.of(receiver, colour=colour)
    patience_s, had_key_frame, is_skipping = LONGEST_UNDECODABLE_S, False, False
    while True:
        coded = receiver.take()
        on_packet(coded)
        if coded.data.is_keyframe and not had_key_frame:
            had_key_frame, decoded_at = True, coded.arrived
        now = time.monotonic()
        if is_intra_only:  # As in MJPEG, where a picture that is left out need not be decoded.
            is_skipping = not pacer.takes(coded.arrived, now)
        elif coded.data.is_keyframe or not is_skipping:
            # Frames this late are hardly examined, and decoding can resume at a later key frame.
            is_skipping = now - coded.arrived > MOST_LAG_S and receiver.holds_key_frame()
        if is_skipping:
            counts.unexamined, index = counts.unexamined + 1, index + 1
            continue
        for picture, shown in reader.decode(coded):
            now = decoded_at = time.monotonic()
            patience_s = LONGEST_UNDECODABLE_S
            if not (is_intra_only or pacer.takes(coded.arrived, now)):
                counts.unexamined += 1
            else:
                yield reader.frame_of(picture, shown, coded.arrived, index)
                pacer.resumed_at = time.monotonic()
            index += 1
        if coded.arrived - decoded_at > patience_s:
            if had_key_frame:
                by = f" by {name}" if (name := receiver.settings.decoder) else ""
                raise InputError(f"no picture could be decoded{by} for {patience_s:g} s")
            if patience_s == LONGEST_KEY_FRAME_WAIT_S:
                raise InputError(f"no key frame for {patience_s:g} s; {KEY_FRAME_ADVICE}")
            # Connecting again would start the wait anew.
            patience_s = LONGEST_KEY_FRAME_WAIT_S
            name = shown_name(receiver.settings.location)
            log.warning("%s: is still waiting for a key frame; %s", name, KEY_FRAME_ADVICE)


def choose_live_sensor(stream_settings: StreamSettings) -> SensorChoice:
    """Guesses the sensor from the first pictures of a connection that is made for the purpose."""

    class Camera(Source):
        def frames(self, *, colour: bool = True, **_: object) -> Generator[Frame, None, None]:
            counts = FrameCounts()
            with closing(Receiver(stream_settings, counts)) as receiver:
                yield from live_frames(receiver, counts, colour=colour)

    kind = Source if stream_settings.is_file else Camera
    return choose_sensor(kind(stream_settings.location, crop=stream_settings.crop))
