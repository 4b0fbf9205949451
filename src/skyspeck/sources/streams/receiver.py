"""Takes a camera's packets as they come, in a thread of its own, so that none wait in a socket."""

import os
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from skyspeck.core.errors import InputError, LoginError
from skyspeck.core.settings import DEFAULT_FPS
from skyspeck.sources.certificates import Trust
from skyspeck.sources.clock import LONGEST_STEP_S, Clock, stated_period
from skyspeck.sources.hardware import try_accelerator
from skyspeck.sources.streams.packets import Packet, VideoPacket, detached, stamps_of
from skyspeck.sources.video import open_video

CONNECT_TIMEOUT_S = 5.0
SILENCE_S = 3.5
MOST_WAITING_S = 5.0
SNAPSHOT_FPS = 5.0
DEVICE_POLL_S = 0.004
THREADED_FROM_PIXELS, THREADED_FROM_FPS, MOST_FRAME_THREADS = 2_200_000, 15, 3
"""Each thread beyond the first holds back a frame, so only large, fast video has them."""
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
    """Options for FFmpeg, such as a device's `input_format`."""
    trust: Trust | None = None
    crop: str | None = None
    """The part that will be searched. Frames stay whole."""
    snapshot_fps: float = SNAPSHOT_FPS
    """How often a URL that answers with one picture is asked for the next."""
    decoder: str | None = None
    """The hardware that decodes it."""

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
        self.settings, self._counts = stream_settings, counts
        self._waiting: deque[Packet] = deque()
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._end: InputError | None = None
        if stream_settings.decoder:
            try_accelerator(stream_settings.decoder)
        opened, deadline = ExitStack(), time.monotonic() + CONNECT_TIMEOUT_S
        try:
            container, self.stream = opened.enter_context(self._open(stream_settings.decoder))
        except InputError as error:
            is_answer = isinstance(error, LoginError) or "certificate" in str(error)
            if is_answer or time.monotonic() < deadline:
                raise
            # FFmpeg's RTSP client calls silence invalid data.
            raise InputError(f"no answer for {CONNECT_TIMEOUT_S:g} s") from None
        form, is_web = container.format.name, str(self.settings.location).lower().startswith("http")
        self._is_polled = is_web and (form in ("image2", "mjpeg") or form.endswith("_pipe"))
        # A file on a web server would arrive all at once, as one on disk would.
        is_download = is_web and bool(container.duration) and not self._is_polled
        self._is_paced = self.settings.is_file or is_download
        self._silence_s = SILENCE_S + self._is_polled / self.settings.snapshot_fps
        self._period = stated_period(self.stream, DEFAULT_FPS)
        is_large = self.stream.width * self.stream.height >= THREADED_FROM_PIXELS
        if is_large and not self.settings.decoder and self._period <= 1 / THREADED_FROM_FPS:
            self.stream.thread_count = MOST_FRAME_THREADS
        else:
            self.stream.thread_type = "SLICE"
        threading.Thread(target=self._run, args=(container, opened), daemon=True).start()

    def take(self) -> Packet:
        """The next packet. Raises `InputError` when no more will come."""
        with self._changed:
            while not self._waiting:
                if self._end:
                    # A new one, since a stored error's traceback would keep this connection alive.
                    raise type(self._end)(str(self._end))
                if not (self._changed.wait(self._silence_s) or self.settings.is_file):
                    raise InputError(f"no picture for {self._silence_s:g} s")
            return self._waiting.popleft()

    def holds_key_frame(self) -> bool:
        with self._changed:
            return any(coded.data.is_keyframe for coded in self._waiting)

    def interrupt(self) -> None:
        """Makes `take` raise at once. Any thread may call it."""
        with self._changed:
            self._end = InputError("stopped")
            self._waiting.clear()
            self._changed.notify()

    def close(self) -> None:
        """Gives up the connection, after which `stream` must not be used."""
        self._closed.set()

    def _open(
        self, decoder: str | None = None
    ) -> AbstractContextManager[tuple[InputContainer, VideoStream]]:
        options = QUICK_START | dict(self.settings.options)
        location, trust = self.settings.location, self.settings.trust
        return open_video(location, CONNECT_TIMEOUT_S, options, trust, decoder=decoder)

    def _run(self, container: InputContainer, opened: ExitStack) -> None:
        end = InputError("the camera ended the stream")
        with opened:
            try:
                self._receive(container)
                if self.settings.is_file:
                    end = FootageEndedError("the recording has ended")
            except av.FFmpegError as error:  # Its full text quotes the URL with its password.
                end = InputError(str(error.strerror))
            except InputError as error:
                end = type(error)(str(error))
            finally:
                with self._changed:
                    self._end = end
                    self._changed.notify()
                self._closed.wait()  # The decoder and the clips are still using the stream.

    def _receive(self, container: InputContainer) -> None:
        clock = Clock(self._period, LONGEST_STEP_S)
        # MJPEG over HTTP has no timestamps, and FFmpeg would make some up at 25 a second.
        untimed = av.format.Flags.no_timestamps in av.format.Flags(container.format.flags)
        untimed = (untimed or self._is_polled) and not self._is_paced
        started, skipping, stamp = time.monotonic(), False, None
        reordered = self.stream.codec_context.reorder_depth
        for packet in self._packets(container):
            arrived = None if self._is_paced else time.monotonic()
            stamp, delay = stamps_of(packet, stamp, self._period, reordered)
            due = clock.time_of(arrived if untimed else stamp, arrived)
            early = started + due - time.monotonic() if self._is_paced else 0
            if self._closed.wait(max(early, 0)) or self._end:
                return
            is_retimed = clock.is_repairing
            coded = Packet(packet, due, 0 if is_retimed else delay, time.monotonic(), is_retimed)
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
        if container.format.name.endswith("v4l2"):
            yield from self._device_packets(container)
            return
        asked_at = time.monotonic()
        yield from _filled(container, self.stream)
        while self._is_polled or (self.settings.loop and self._is_paced):
            pause = asked_at + self._is_polled / self.settings.snapshot_fps - time.monotonic()
            if self._closed.wait(max(pause, 0)):
                return
            asked_at = time.monotonic()
            # Seeking would reset the decoder under the thread that is using it.
            with self._open() as again:
                yield from _filled(*again)

    def _device_packets(self, container: InputContainer) -> Iterator[VideoPacket]:
        """Nothing interrupts FFmpeg's wait for a silent device, which would stay busy for good."""
        _unblock(Path(self.settings.location))
        while not self._closed.wait(DEVICE_POLL_S):
            with suppress(av.error.BlockingIOError):
                yield from map(detached, _filled(container, self.stream))
                return


def _unblock(device: Path) -> None:
    """Makes reading a device non-blocking.

    FFmpeg has no option for it, and hides the descriptor.
    """
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            if descriptor.samefile(device):
                os.set_blocking(int(descriptor.name), False)


def _filled(container: InputContainer, stream: VideoStream) -> Iterator[VideoPacket]:
    return filter(lambda packet: packet.size, container.demux(stream))
