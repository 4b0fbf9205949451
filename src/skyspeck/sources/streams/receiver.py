"""Takes a camera's packets as they come, in a thread of its own, so that none wait in a socket."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from skyspeck.core.errors import InputError
from skyspeck.core.settings import DEFAULT_FPS
from skyspeck.sources.streams.packets import Packet, SteadyClock, VideoPacket, stamps_of
from skyspeck.sources.video import open_video

CONNECT_TIMEOUT_S = 5.0
SILENCE_S = 3.5
MOST_WAITING_S = 5.0
QUICK_START = {"allowed_media_types": "video", "analyzeduration": "2000000", "fpsprobesize": "0"}


class FootageEndedError(InputError):
    """A recording was played to its end, so connecting again would only repeat it."""


@dataclass(frozen=True, slots=True, repr=False)
class StreamSettings:
    """How to reach a camera."""

    location: Path | str
    """A V4L2 device or a file, or a URL as text."""
    loop: bool = False
    """A recording starts over at its end."""
    options: Mapping[str, str] = field(default_factory=dict)
    """For FFmpeg, such as a device's `input_format`."""

    @property
    def is_file(self) -> bool:
        return isinstance(self.location, Path) and self.location.is_file()


@dataclass(slots=True)
class FrameCounts:
    """Totals over any number of connections. Each has one thread that writes it."""

    received: int = 0
    undecoded: int = 0
    unexamined: int = 0

    @property
    def dropped(self) -> int:
        return self.undecoded + self.unexamined


class Receiver:
    """One connection. Making it waits for the camera, and raises `InputError` if it fails."""

    def __init__(self, stream_settings: StreamSettings, counts: FrameCounts) -> None:
        self._hookup, self._counts = stream_settings, counts
        self._waiting: deque[Packet] = deque()
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._end: InputError | None = None
        opened, deadline = ExitStack(), time.monotonic() + CONNECT_TIMEOUT_S
        try:
            container, self.stream = opened.enter_context(
                open_video(
                    stream_settings.location,
                    CONNECT_TIMEOUT_S,
                    **QUICK_START,
                    **stream_settings.options,
                )
            )
        except InputError:
            if time.monotonic() < deadline:
                raise
            # FFmpeg's RTSP client calls silence invalid data.
            raise InputError(f"no answer for {CONNECT_TIMEOUT_S:g} s") from None
        # A file on a web server would arrive all at once, as one on disk would.
        is_download = str(stream_settings.location).lower().startswith("http") and bool(
            container.duration
        )
        self._is_paced = stream_settings.is_file or is_download
        threading.Thread(target=self._run, args=(container, opened), daemon=True).start()

    def take(self) -> Packet:
        """The next packet. Raises `InputError` when no more will come."""
        with self._changed:
            while not self._waiting:
                if self._end:
                    raise self._end
                if not (self._changed.wait(SILENCE_S) or self._hookup.is_file):
                    raise InputError(f"no picture for {SILENCE_S:g} s")
            return self._waiting.popleft()

    def interrupt(self) -> None:
        """Makes `take` raise at once. Any thread may call it."""
        with self._changed:
            self._end = InputError("stopped")
            self._waiting.clear()
            self._changed.notify()

    def close(self) -> None:
        """Gives up the connection, after which `stream` must not be used."""
        self._closed.set()

    def _run(self, container: InputContainer, opened: ExitStack) -> None:
        end = InputError("the camera ended the stream")
        with opened:
            try:
                self._receive(container)
                if self._hookup.is_file:
                    end = FootageEndedError("the recording has ended")
            except av.FFmpegError as error:  # Its full text quotes the URL with its password.
                end = InputError(str(error.strerror))
            except InputError as error:
                end = error
            finally:
                with self._changed:
                    self._end = end
                    self._changed.notify()
                self._closed.wait()  # The decoder and the clips are still using the stream.

    def _receive(self, container: InputContainer) -> None:
        clock = SteadyClock(1 / float(self.stream.guessed_rate or DEFAULT_FPS))
        # MJPEG over HTTP has no timestamps, and FFmpeg would make some up at 25 a second.
        untimed = av.format.Flags.no_timestamps in av.format.Flags(container.format.flags)
        started, skipping = time.monotonic(), False
        for packet in self._packets(container):
            stamp, delay = stamps_of(packet)
            due = clock.time_of(time.monotonic() if untimed and not self._is_paced else stamp)
            early = started + due - time.monotonic() if self._is_paced else 0
            if self._closed.wait(max(early, 0)) or self._end:
                return
            coded = Packet(packet, due, delay, time.monotonic())
            with self._changed:
                self._counts.received += 1
                if self._waiting and coded.arrived - self._waiting[0].arrived > MOST_WAITING_S:
                    self._counts.undecoded += len(self._waiting)
                    self._waiting.clear()
                    skipping = True
                # What follows a lost packet cannot be decoded before the next key frame.
                skipping = skipping and not packet.is_keyframe
                if skipping:
                    self._counts.undecoded += 1
                else:
                    self._waiting.append(coded)
                self._changed.notify()

    def _packets(self, container: InputContainer) -> Iterator[VideoPacket]:
        yield from _filled(container, self.stream)
        while self._hookup.loop and self._is_paced and not self._closed.is_set():
            # Seeking would reset the decoder under the thread that is using it.
            with open_video(self._hookup.location) as again:
                yield from _filled(*again)


def _filled(container: InputContainer, stream: VideoStream) -> Iterator[VideoPacket]:
    return (packet for packet in container.demux(stream) if packet.size)
