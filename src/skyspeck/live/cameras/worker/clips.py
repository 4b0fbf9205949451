"""Holds a camera's last seconds as it sent them, and cuts a clip from them for each alert."""

import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

import av
from av.video.stream import VideoStream

from skyspeck.live.cameras.messages import ClipEnd, ClipPart, ClipStart, News
from skyspeck.sources.streams.packets import TICK, Packet

MOST_HELD_BYTES = 128_000_000
# Fragments make the file readable after a crash; closing it turns it into a plain MP4. The edit
# list starts it at its first picture, which B-frames would otherwise delay against the rows.
MP4_OPTIONS = {
    "movflags": "hybrid_fragmented+delay_moov",
    "use_editlist": "1",
    "frag_duration": "1000000",
}
CLIP_ERRORS = OSError, ValueError, av.FFmpegError


class Backlog:
    """The last seconds' packets, from a key frame on."""

    def __init__(self) -> None:
        self._runs: deque[list[Packet]] = deque()
        self._bytes = 0

    def __iter__(self) -> Iterator[Packet]:
        return chain.from_iterable(self._runs)

    def add(self, coded: Packet, before_s: float) -> None:
        runs = self._runs
        if coded.data.is_keyframe:
            runs.append([])
        if runs:
            runs[-1].append(coded)
            self._bytes += coded.data.size
        while self._bytes > MOST_HELD_BYTES or (
            len(runs) > 1 and runs[1][0].time <= coded.time - before_s
        ):
            self._bytes -= sum(old.data.size for old in runs.popleft())


class ClipCutter:
    """Serves one connection. Nothing that goes wrong with a clip reaches the caller."""

    def __init__(self, stream: VideoStream, send: Callable[[News], None]) -> None:
        self._stream, self._send, self._backlog = stream, send, Backlog()
        self._clips: dict[str, _ClipWriter] = {}

    def add(self, coded: Packet, before_s: float) -> None:
        self._backlog.add(coded, before_s)
        for alert, clip in list(self._clips.items()):
            if coded.time > clip.until:
                self._finish(alert)
            else:
                with self._giving_up_on_error(alert):
                    clip.write([coded])

    def start(self, alert: str, until: float) -> None:
        with self._giving_up_on_error(alert):
            if not (first := next(iter(self._backlog), None)):
                raise ValueError("no key frame has arrived yet")
            self._clips[alert] = _ClipWriter(alert, self._stream, first, until, self._send)
            self._clips[alert].write(self._backlog)

    def shorten(self, alert: str, until: float) -> None:
        if clip := self._clips.get(alert):
            clip.until = min(clip.until, until)

    def close(self, problem: str | None = None) -> None:
        for alert in list(self._clips):
            self._finish(alert, problem)

    def _finish(self, alert: str, problem: str | None = None) -> None:
        if clip := self._clips.pop(alert, None):
            with suppress(*CLIP_ERRORS):
                clip.close()
        self._send(ClipEnd(alert, problem))

    @contextmanager
    def _giving_up_on_error(self, alert: str) -> Iterator[None]:
        try:
            yield
        except CLIP_ERRORS as error:
            self._finish(alert, str(error))


class _ClipWriter:
    def __init__(
        self,
        alert: str,
        source: VideoStream,
        first: Packet,
        until: float,
        send: Callable[[News], None],
    ) -> None:
        self.until, self._start = until, first.time + first.delay
        decoder = source.codec_context
        coding = decoder.codec.canonical_name
        form, options = ("mp4", MP4_OPTIONS) if coding in ("h264", "hevc") else ("nut", {})
        options = options | {"flush_packets": "1"}  # Or a kill would lose what waits in a buffer.
        send(ClipStart(alert, f".{form}", self._start))
        self._container = av.open(_SiteFile(alert, send), "w", form, options)
        if coding == "rawvideo":  # A copy of the stream would not name its pixel format.
            stream = self._container.add_stream("rawvideo")
            stream.pix_fmt = decoder.pix_fmt
        else:
            stream = self._container.add_stream_from_template(source, opaque=True)
        # The decoder knows the size even if it was not known on connecting, or has changed.
        stream.width, stream.height, stream.time_base = decoder.width, decoder.height, TICK

    def write(self, packets: Iterable[Packet]) -> None:
        for coded in packets:
            self._container.mux(coded.packet(self._start))

    def close(self) -> None:
        self._container.close()


class _SiteFile(io.RawIOBase):
    """Lets FFmpeg write a file that the site keeps."""

    def __init__(self, alert: str, send: Callable[[News], None]) -> None:
        self._alert, self._send, self._offset = alert, send, 0

    def write(self, data: Any) -> int:
        self._send(ClipPart(self._alert, self._offset, bytes(data)))
        self._offset += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = offset + (self._offset if whence == io.SEEK_CUR else 0)
        return self._offset

    def seekable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True
