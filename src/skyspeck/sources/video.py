"""Video files and streams, with their true timestamps."""

import errno
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from skyspeck.core.errors import InputError, LoginError
from skyspeck.core.frames import Frame
from skyspeck.core.pixels import MAX_PIXELS, check_size
from skyspeck.core.settings import DEFAULT_FPS
from skyspeck.prepare.palettes import PaletteDecoder
from skyspeck.sources.certificates import Trust, checked, is_tls, refusal
from skyspeck.sources.clock import stated_period
from skyspeck.sources.decoding import ANY_TAGS, BAD_HEADER, decode
from skyspeck.sources.hardware import accelerator
from skyspeck.sources.playlists import FORMATS_BUT_PLAYLISTS, SegmentFetcher, is_https
from skyspeck.sources.urls import is_url, without_secrets
from skyspeck.sources.video_pixels import pixel_aspect_of, pixels_of

NETWORK_TIMEOUT_S = 10.0
NETWORK_PROTOCOLS = "crypto,http,httpproxy,https,rtmp,rtmps,rtp,rtsp,rtsps,srt,srtp,tcp,tls,udp"
TEXT_FORMATS = {"tty", "bin", "adf", "idf", "xbin"}
"""FFmpeg would play these text files as pictures of their letters."""
LOGIN_ERRORS = av.HTTPUnauthorizedError, av.HTTPForbiddenError
"""FFmpeg raises these for RTSP too. Some cameras answer 403 once they lock an address out."""
LOGIN_ADVICE = (
    "check the user and password, and set the camera's digest algorithm to MD5 if it is SHA-256"
)
THREADED_FROM_PIXELS = 1_000_000


def read_video(
    location: Path | str,
    *,
    colour: bool | None,
    fps: float,
    trust: Trust | None = None,
    fragments: Sequence[Path] = (),
) -> Iterator[Frame]:
    """Yields every frame that can be decoded, then raises if there should have been more.

    `fps` serves only where the video states no rate of its own.
    """
    name, palette = shown_name(location), PaletteDecoder()
    # Left to itself, FFmpeg takes a bare stream of pictures to run at 25 a second.
    options = {"framerate": str(fps)}
    with open_video(location, options=options, trust=trust, fragments=fragments) as opened:
        container, stream = opened
        pictures = decode(container, stream, name, stated_period(stream, fps), is_url(location))
        for index, (picture, time) in enumerate(pictures):
            aspect = pixel_aspect_of(stream, picture)
            yield Frame(pixels_of(picture, colour, palette), index, time, name, pixel_aspect=aspect)
        # A server offers one scene at several sizes, but a recorder stores several cameras.
        if (count := len(_moving_pictures(container))) > 1 and not is_url(location):
            raise InputError(
                f"{name}: only one of its {count} video streams was searched, the one of "
                f"{stream.width}×{stream.height} px; save each with ffmpeg -map 0:v:N -c copy"
            )


def count_frames(path: Path, counted: int = 0) -> int | None:
    """The number of frames, if the header tells. One below `counted` is checked by counting."""
    with open_video(path) as (container, stream):
        seconds = (container.duration or 0) / av.time_base
        stated = stream.frames or round(seconds / stated_period(stream, DEFAULT_FPS))
        if stated < counted:
            stated = sum(bool(packet.size) for packet in islice(container.demux(stream), counted))
        return stated or None


def shown_name(location: Path | str) -> str:
    return without_secrets(str(location)) if is_url(location) else str(location)


@contextmanager
def open_video(
    location: Path | str,
    timeout_s: float = NETWORK_TIMEOUT_S,
    options: Mapping[str, str] | None = None,
    trust: Trust | None = None,
    fragments: Sequence[Path] = (),
    decoder: str | None = None,
) -> Iterator[tuple[InputContainer, VideoStream]]:
    """Opens a file, URL or V4L2 device. FFmpeg takes the options; its errors become `InputError`.

    `fragments` are files that are read in a row in its place. `decoder` names hardware.
    """
    name, trust = shown_name(location), trust or Trust()
    options = {**(options or {}), "max_pixels": str(MAX_PIXELS)}
    opened = partial(_opened, location, timeout_s, options, trust, fragments, decoder)
    container = fetcher = None
    try:
        with ExitStack() as stack:
            try:
                container = stack.enter_context(opened(None))
            except av.ArgumentError:  # Over HTTPS, this is how FFmpeg turns down a playlist.
                if not is_https(location):
                    raise
                fetcher = SegmentFetcher(str(location), trust, timeout_s)
                container = stack.enter_context(opened(fetcher))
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
        refused = fetcher.problem if fetcher else None
        if not fetcher and container is None and is_url(location) and is_tls(str(location)):
            refused = refusal(str(location), trust, timeout_s)
        is_login = isinstance(error, LOGIN_ERRORS) or bool(fetcher and fetcher.is_login_refused)
        cause = refused or _cause(error, location, timeout_s)
        # Not chained: FFmpeg's error quotes the URL with its password.
        raise (LoginError if is_login else InputError)(f"{name}: {cause}") from None


def _moving_pictures(container: InputContainer) -> list[VideoStream]:
    """The video streams, without cover art and thumbnails."""
    streams = [x for x in container.streams.video if not x.disposition & Disposition.attached_pic]
    return [stream for stream in streams if stream.frames != 1] or streams


@contextmanager
def _opened(
    location: Path | str,
    timeout_s: float,
    options: dict[str, str],
    trust: Trust,
    fragments: Sequence[Path],
    decoder: str | None,
    fetcher: SegmentFetcher | None,
) -> Iterator[InputContainer]:
    # Whatever a local file says, as a playlist may, it opens no connection.
    address: Any = _Joined(fragments) if fragments else f"file:{location}"
    more, form, timeout = {"protocol_whitelist": "file"}, None, None
    with ExitStack() as stack:
        if fetcher:
            address, form, timeout = fetcher.address, "hls", timeout_s
            more = {"protocol_whitelist": "none", "http_persistent": "0", "http_multiple": "0"}
        elif is_url(location):
            address, more = stack.enter_context(checked(str(location), trust, timeout_s))
            more |= {"protocol_whitelist": NETWORK_PROTOCOLS, "rtsp_flags": "prefer_tcp"}
            if is_https(location):
                more["format_whitelist"] = FORMATS_BUT_PLAYLISTS
            timeout = timeout_s
        elif Path(location).is_char_device():
            address, more, form = str(location), {}, "v4l2"
        keywords = {"timeout": timeout, "io_open": fetcher, **ANY_TAGS}
        try:
            hardware = accelerator(decoder) if decoder else None
            container = av.open(address, "r", form, options | more, hwaccel=hardware, **keywords)
        except RuntimeError as error:
            if not decoder or isinstance(error, av.FFmpegError):
                raise
            name = shown_name(location)
            raise InputError(f"{name}: decoder {decoder} cannot decode its coding") from None
        yield stack.enter_context(container)


class _Joined:
    """Reads small files in a row, as one file that cannot seek."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths, self._part = iter(paths), BytesIO()

    def read(self, size: int) -> bytes:
        while not (data := self._part.read(size)) and (path := next(self._paths, None)):
            try:
                self._part = BytesIO(path.read_bytes())
            except OSError as error:
                raise InputError(f"{path}: {error.strerror}") from error
        return data


def _cause(error: av.FFmpegError, location: Path | str, timeout_s: float) -> str:
    if isinstance(error, av.ExitError):
        return f"no answer for {timeout_s:g} s"
    if isinstance(error, av.HTTPUnauthorizedError):
        return f"{error.strerror}; {LOGIN_ADVICE}"
    is_refused = error.errno in (errno.EINVAL, errno.EBUSY)
    is_live = is_url(location) or Path(location).is_char_device()
    if is_live or (isinstance(error, OSError) and not is_refused):
        return str(error.strerror)
    if Path(location).is_file() and Path(location).stat().st_size == 0:
        return "the file is empty"
    return BAD_HEADER if is_refused else "not a video, or one that is cut short or damaged"
