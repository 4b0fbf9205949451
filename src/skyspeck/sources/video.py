"""Video files and streams, with their true timestamps."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from skyspeck.errors import InputError
from skyspeck.frames import Frame
from skyspeck.pixels import MAX_PIXELS, TOO_LARGE, check_size
from skyspeck.sources.urls import is_url, with_escaped_login, without_secrets
from skyspeck.sources.video_pixels import pixels_of

NETWORK_TIMEOUT_S = 10.0
NETWORK_PROTOCOLS = "crypto,http,httpproxy,https,rtmp,rtmps,rtp,rtsp,rtsps,srt,srtp,tcp,tls,udp"
TEXT_FORMATS = {"tty", "bin", "adf", "idf", "xbin"}
"""FFmpeg would play these text files as pictures of their letters."""
THREADED_FROM_PIXELS = 1_000_000
BAD_HEADER = f"its header is damaged, or claims a picture {TOO_LARGE}"
"""FFmpeg rejects an absurd size before we can see it, and does not say so."""


def read_video(location: Path | str, *, colour: bool, fps: float) -> Iterator[Frame]:
    """Every frame that can be decoded; then an error if there should have been more.

    `fps` serves only where the video states no rate of its own.
    """
    name = shown_name(location)
    with open_video(location) as (container, stream):
        period = 1 / float(stream.guessed_rate or fps)
        time = start = 0.0
        for index, picture in enumerate(_decode(container, stream, name)):
            due = time + period if index else 0.0
            stamp = start + due if picture.pts is None else picture.time
            if not index or stamp - start <= time:  # Joined recordings restart their clock.
                start = stamp - due
            time = stamp - start
            yield Frame(pixels_of(picture, colour), index, time, name)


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
            stream = container.streams.best("video")
            if not isinstance(stream, VideoStream) or container.format.name in TEXT_FORMATS:
                raise InputError(f"{name}: holds no video")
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
    if Path(location).stat().st_size == 0:
        return "the file is empty"
    return BAD_HEADER if is_refused else "not a video, or one that is cut short or damaged"


def _decode(container: InputContainer, stream: VideoStream, name: str) -> Iterator[av.VideoFrame]:
    """Goes on past damage, since the frames after it are as good as any."""
    decoded = damaged = 0
    reached = 0.0
    for packet in container.demux():
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is not None and packet.time_base:
            reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
        if packet.stream is not stream:
            continue
        try:
            pictures = stream.decode(packet)
        except av.InvalidDataError:
            damaged += decoded > 0  # A stream that is joined midway starts with loose ends.
            continue
        damaged += packet.is_corrupt or any(picture.is_corrupt for picture in pictures)
        decoded += len(pictures)
        yield from pictures
    stated = _stated_seconds(container, stream)
    if reached < stated - max(0.2, 2 / float(stream.guessed_rate or 1)):
        raise InputError(f"{name}: cut short: it ends at {reached:.1f} s of {stated:.1f} s")
    if not decoded:
        cause = "holds no frame that can be decoded" if stream.width else BAD_HEADER
        raise InputError(f"{name}: {cause}")
    if damaged:
        raise InputError(f"{name}: cut short or damaged: {decoded} frames were read, not all whole")


def _stated_seconds(container: InputContainer, stream: VideoStream) -> float:
    """The length in the header, for formats that record one and do not merely estimate it."""
    formats = container.format.name.split(",")
    if "avi" in formats:
        return float(stream.frames * (stream.time_base or 0))
    if "mp4" in formats or "matroska" in formats:
        return (container.duration or 0) / av.time_base
    return 0.0
