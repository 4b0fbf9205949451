"""Privacy masks. The detector sees what they cover, and no picture or clip shows it."""

import io
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace
from av.video.stream import VideoStream

from skyspeck.core.frames import Frame
from skyspeck.live.cameras.messages import ClipEnd, News, Polygons
from skyspeck.live.cameras.worker.clips import Backlog, ClipCutter
from skyspeck.live.worker import described
from skyspeck.pipeline.masks import IgnoredArea
from skyspeck.sources.streams.feed import FrameReader
from skyspeck.sources.streams.packets import TICK, Packet

GREY = 128
H264_OPTIONS = {"preset": "ultrafast", "tune": "zerolatency", "crf": "21"}
KEY_FRAME_EVERY = 25
MOST_BEHIND_S, HURRIED_PERIOD_S = 5.0, 0.2
"""A machine that cannot keep up with the coding gives clips fewer frames."""
LONGEST_CLOSING_S = 10.0


class PrivacyMask:
    def __init__(self, zones: Polygons) -> None:
        self._area = IgnoredArea(zones=zones)

    def cover(self, frame: Frame) -> Frame:
        if (mask := self._area.mask(frame)) is None:
            return frame
        pixels, level = np.array(frame.pixels, order="C"), GREY
        # Fill with the scene's median, or the mask would upset the stretch to 8 bits.
        if pixels.dtype != np.uint8:
            rest = pixels[::4, ::4][~mask[::4, ::4]]
            level = np.median(rest) if rest.size else 0
        cv2.copyTo(np.full_like(pixels, level), mask.view(np.uint8), pixels)
        return replace(frame, pixels=pixels)


class MaskedClipCutter:
    """Stands in for `ClipCutter`. The camera's own packets never leave the worker.

    They are decoded, masked and coded again in a thread of its own, and only while a clip is open.
    """

    def __init__(
        self, reader: FrameReader, mask: PrivacyMask, send: Callable[[News], None]
    ) -> None:
        self._reader, self._mask, self._send = reader, mask, send
        self._backlog, self._thread = Backlog(), ThreadPoolExecutor(1)
        self._untils: dict[str, float] = {}
        self._recoder: _Recoder | None = None

    def add(self, coded: Packet, before_s: float) -> None:
        self._backlog.add(coded, before_s)
        if recoder := self._recoder:
            self._thread.submit(recoder.add, coded, before_s, time.monotonic())
            if coded.time > max(self._untils.values()):
                self._thread.submit(recoder.close)
                self._recoder, self._untils = None, {}

    def start(self, alert: str, until: float) -> None:
        if not self._recoder:
            self._recoder = _Recoder(self._reader.twin(), self._mask, self._send)
            for coded in self._backlog:
                self._thread.submit(self._recoder.add, coded, math.inf, time.monotonic())
        self._untils[alert] = until
        self._thread.submit(self._recoder.start, alert, until)

    def shorten(self, alert: str, until: float) -> None:
        if self._recoder and alert in self._untils:
            self._untils[alert] = min(self._untils[alert], until)
            self._thread.submit(self._recoder.shorten, alert, until)

    def close(self) -> None:
        """What is not coded in time is given up, since the camera must connect again."""
        recoder = self._recoder
        with suppress(TimeoutError):
            self._thread.submit(recoder.close if recoder else lambda: None).result(
                LONGEST_CLOSING_S
            )
        self._thread.shutdown(wait=False, cancel_futures=True)


class _Recoder:
    """Feeds a `ClipCutter` with masked packets, as if a camera had sent them."""

    def __init__(
        self, reader: FrameReader, mask: PrivacyMask, send: Callable[[News], None]
    ) -> None:
        self._reader, self._mask, self._send = reader, mask, send
        self._coder: tuple[VideoStream, ClipCutter] | None = None
        self._problem, self._coded_until = "no picture could be decoded", -math.inf

    def add(self, coded: Packet, before_s: float, queued_at: float) -> None:
        is_hurried = time.monotonic() - queued_at > MOST_BEHIND_S
        try:
            for picture, shown in self._reader.decode(coded):
                if not is_hurried or shown >= self._coded_until + HURRIED_PERIOD_S:
                    self._code(self._reader.frame_of(picture, shown, coded.arrived), before_s)
        except Exception as error:  # Whatever it is, the clips must end and say why.
            self._problem = described(error)
            self.close(self._problem)

    def start(self, alert: str, until: float) -> None:
        if self._coder:
            self._coder[1].start(alert, until)
        else:
            self._send(ClipEnd(alert, self._problem))

    def shorten(self, alert: str, until: float) -> None:
        if self._coder:
            self._coder[1].shorten(alert, until)

    def close(self, problem: str | None = None) -> None:
        coder, self._coder = self._coder, None
        if coder:
            coder[1].close(problem)

    def _code(self, frame: Frame, before_s: float) -> None:
        if not self._coder:
            stream = _encoder_for(frame)
            self._coder = stream, ClipCutter(stream, self._send)
        (stream, clips), pixels = self._coder, self._mask.cover(frame).pixels
        if pixels.dtype == np.uint8:
            picture = av.VideoFrame.from_ndarray(pixels, "rgb24" if pixels.ndim == 3 else "gray")
        else:
            picture = av.VideoFrame.from_ndarray(pixels.astype(np.uint16), "gray16le")
        picture.pts, picture.time_base, self._coded_until = (
            round(frame.time / TICK),
            TICK,
            frame.time,
        )
        for data in stream.encode(picture):
            clips.add(Packet(data, frame.time, 0.0, 0.0), before_s)


def _encoder_for(frame: Frame) -> VideoStream:
    """It gives each packet at once. More than 8 bits are kept without loss, for training."""
    container, (width, height) = av.open(io.BytesIO(), "w", "nut"), frame.size_wh
    if frame.pixels.dtype == np.uint8:
        stream = container.add_stream("libx264", 25, H264_OPTIONS)
        stream.width, stream.height = width + width % 2, height + height % 2
        stream.pix_fmt = "yuv420p"
        stream.codec_context.colorspace = Colorspace.ITU601
        stream.codec_context.color_range = ColorRange.MPEG
    else:
        stream = container.add_stream("ffv1", 25)
        stream.width, stream.height, stream.pix_fmt = width, height, "gray16le"
    coder = stream.codec_context
    coder.time_base, coder.gop_size, coder.thread_count = TICK, KEY_FRAME_EVERY, 1
    coder.sample_aspect_ratio = Fraction(frame.pixel_aspect).limit_denominator(1000)
    container.start_encoding()
    return stream
