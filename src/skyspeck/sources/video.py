"""Video files and streams, with their true timestamps."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Frame
from skyspeck.core.pixels import MAX_PIXELS, check_size
from skyspeck.prepare.palettes import HeatReader
from skyspeck.sources.decoding import BAD_HEADER, decode
from skyspeck.sources.urls import is_url, with_escaped_login, without_secrets
from skyspeck.sources.video_pixels import pixels_of

NETWORK_TIMEOUT_S = 10.0
NETWORK_PROTOCOLS = "crypto,http,httpproxy,https,rtmp,rtmps,rtp,rtsp,rtsps,srt,srtp,tcp,tls,udp"
TEXT_FORMATS = {"tty", "bin", "adf", "idf", "xbin"}
"""FFmpeg would play these text files as pictures of their letters."""
THREADED_FROM_PIXELS = 1_000_000


def read_video(location: Path | str, *, colour: bool, fps: float) -> Iterator[Frame]:
    """Every frame that can be decoded; then an error if there should have been more.

    `fps` serves only where the video states no rate of its own.
    """
    name, heat = shown_name(location), HeatReader()
    # Left to itself, FFmpeg takes a bare stream of pictures to run at 25 a second.
    with open_video(location, framerate=str(fps)) as (container, stream):
        period = 1 / float(stream.guessed_rate or fps)
        time = start = 0.0
        for index, picture in enumerate(decode(container, stream, name, is_url(location))):
            due = time + period if index else 0.0
            stamp = start + due if picture.pts is None else picture.time
            if not index or stamp - start <= time:  # Joined recordings restart their clock.
                start = stamp - due
            time = stamp - start
            yield Frame(pixels_of(picture, colour, heat), index, time, name)
        # A server offers one scene at several sizes, but a recorder stores several cameras.
        if (count := len(_moving_pictures(container))) > 1 and not is_url(location):
            raise InputError(
                f"{name}: only one of its {count} video streams was searched, the one of "
                f"{stream.width}×{stream.height} px; save each with ffmpeg -map 0:v:N -c copy"
            )


def count_frames(path: Path) -> int | None:
    """What the header says, if anything."""
    with open_video(path) as (container, stream):
        seconds = (container.duration or 0) / av.time_base
        return stream.frames or round(seconds * float(stream.guessed_rate or 0)) or None


def shown_name(location: Path | str) -> str:
    return without_secrets(str(location)) if is_url(location) else str(location)


@contextmanager
def open_video(
    location: Path | str, timeout_s: float = NETWORK_TIMEOUT_S, **options: str
) -> Iterator[tuple[InputContainer, VideoStream]]:
    """A file, URL or V4L2 device. FFmpeg takes the options; its errors become `InputError`."""
    name = shown_name(location)
    try:
        with _open_container(location, timeout_s, options) as container:
            streams, best = _moving_pictures(container), container.streams.best("video")
            if not streams or container.format.name in TEXT_FORMATS:
                raise InputError(f"{name}: holds no video")
            stream = next((stream for stream in streams if stream is best), streams[0])
            if stream.codec_context is None:
                raise InputError(f"{name}: its video codec is not one that FFmpeg decodes")
            check_size(name, stream.width, stream.height)
            stream.codec_context.options["max_pixels"] = str(MAX_PIXELS)
            if stream.width * stream.height >= THREADED_FROM_PIXELS:
                stream.thread_type = "AUTO"
            yield container, stream
    except av.FFmpegError as error:
        # Not chained: FFmpeg's error quotes the URL with its password.
        raise InputError(f"{name}: {_cause(error, location, timeout_s)}") from None


def _moving_pictures(container: InputContainer) -> list[VideoStream]:
    """Cover art and thumbnails are video streams too."""
    streams = [x for x in container.streams.video if not x.disposition & Disposition.attached_pic]
    return [stream for stream in streams if stream.frames != 1] or streams


def _open_container(
    location: Path | str, timeout_s: float, options: dict[str, str]
) -> InputContainer:
    options |= {"max_pixels": str(MAX_PIXELS)}
    if is_url(location):
        options |= {"protocol_whitelist": NETWORK_PROTOCOLS, "rtsp_flags": "prefer_tcp"}
        address, timeout = with_escaped_login(str(location)), timeout_s
    elif Path(location).is_char_device():
        return av.open(str(location), "r", "v4l2", options)
    else:
        # Whatever a local file says, as a playlist may, it opens no connection.
        options |= {"protocol_whitelist": "file"}
        address, timeout = f"file:{location}", None
    return av.open(address, "r", options=options, timeout=timeout, metadata_errors="replace")


def _cause(error: av.FFmpegError, location: Path | str, timeout_s: float) -> str:
    if isinstance(error, av.ExitError):
        return f"no answer for {timeout_s:g} s"
    is_refused = error.errno in (errno.EINVAL, errno.EBUSY)
    is_live = is_url(location) or Path(location).is_char_device()
    if is_live or (isinstance(error, OSError) and not is_refused):
        return str(error.strerror)
    if Path(location).is_file() and Path(location).stat().st_size == 0:
        return "the file is empty"
    return BAD_HEADER if is_refused else "not a video, or one that is cut short or damaged"
