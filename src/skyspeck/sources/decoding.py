"""Decodes a video stream, and reports the damage that FFmpeg silently steps over."""

import logging
from collections.abc import Iterator
from itertools import count
from math import gcd
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from skyspeck.core.errors import InputError
from skyspeck.core.pixels import TOO_LARGE
from skyspeck.sources.clock import Clock
from skyspeck.sources.truncation import lacks_stated_bytes

MOST_RESUMPTIONS = 16_384
"""Retries in a row. FFmpeg searches 64 kB of a transport stream on each, so this passes 1 GB."""
UNPADDED_FORMATS = {"asf", "flv", "matroska"}
MOST_OVERHEAD_BYTES = 32_768
"""This is more than those formats put between two packets, or an encoder pads a picture with."""
TRANSPORT_PACKET_BYTES = 188, 192, 204
BARE_FORMATS = {"h264", "hevc"}
"""These streams never hold three zero bytes in a row, so a run of zeros is damage."""
WIPED = bytes(MOST_OVERHEAD_BYTES)
BAD_HEADER = f"its header is damaged, or claims a picture {TOO_LARGE}"
"""FFmpeg rejects an absurd size before we can see it, and does not say so."""
SHORTEST_GAP_S = 1.0
GAPS_NAMED = 3
ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
"""Keywords for `av.open`, since PyAV 18 refuses a file whose tags are not UTF-8."""

log = logging.getLogger(__name__)


class Demuxer:
    """Reads a video's packets, and notes how far they reach and whether any are missing."""

    def __init__(self, container: InputContainer, stream: VideoStream) -> None:
        self._container, self._stream = container, stream
        self._format = container.format.name.split(",")[0]
        self._period = 1 / float(stream.guessed_rate or 1)
        self._end_byte: int | None = None
        self._start_byte = self._stride = 0
        self.reached_s = 0.0
        self.has_hole = False

    def packets(self) -> Iterator["av.Packet[Any]"]:
        """The video's packets.

        Other streams' are noted too, since sound may outlast the picture.
        """
        for packet in self._resumed():
            self._note(packet)
            if packet.stream is self._stream:
                yield packet

    @property
    def stated_s(self) -> float:
        """The length in the header, where it is recorded and not merely estimated."""
        if self._format == "avi":
            return float(self._stream.frames * (self._stream.time_base or 0))
        if self._format in ("mov", "matroska") or self._is_skipped_to(self._container.size):
            return (self._container.duration or 0) / av.time_base
        return 0.0

    @property
    def is_cut_short(self) -> bool:
        return self.reached_s < self.stated_s - max(0.2, 2 * self._period)

    @property
    def lacks_its_end(self) -> bool:
        if self._format != "mpegts":
            return lacks_stated_bytes(
                Path(self._container.name.removeprefix("file:")), self._format
            )
        # A transport stream states no length, but its packets are all of one size.
        end = self._container.size or 0
        sizes = [size for size in TRANSPORT_PACKET_BYTES if self._stride % size == 0]
        is_whole = any(end % size == 0 or (end - self._start_byte) % size == 0 for size in sizes)
        return end > 0 and bool(sizes) and not is_whole

    def _resumed(self) -> Iterator["av.Packet[Any]"]:
        failures = count(1)
        while True:
            try:
                for packet in self._container.demux():
                    failures = count(1)
                    yield packet
            except av.error.BlockingIOError:  # FFmpeg has lost sync with the packets.
                self.has_hole = True
                if next(failures) < MOST_RESUMPTIONS:
                    continue
            return

    def _note(self, packet: "av.Packet[Any]") -> None:
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is not None and packet.time_base:
            start = float(stamp * packet.time_base)
            # A recorder that pauses skips time too, but no bytes.
            if start > self.reached_s + self._period / 2 and self._is_skipped_to(packet.pos):
                self.has_hole = True
            length = float((packet.duration or 0) * packet.time_base)
            self.reached_s = max(self.reached_s, start + length)
        if packet.pos is not None:
            if self._end_byte is not None:
                self._stride = gcd(self._stride, packet.pos - self._start_byte)
            self._start_byte = packet.pos
            self._end_byte = max(self._end_byte or 0, packet.pos + packet.size)
        if self._format in BARE_FORMATS and packet.size > len(WIPED) and WIPED in bytes(packet):
            self.has_hole = True

    def _is_skipped_to(self, byte: int | None) -> bool:
        if self._format not in UNPADDED_FORMATS or byte is None or self._end_byte is None:
            return False
        return byte - self._end_byte > MOST_OVERHEAD_BYTES


def decode(
    container: InputContainer, stream: VideoStream, name: str, period: float, is_remote: bool
) -> Iterator[tuple[av.VideoFrame, float]]:
    """Each picture with its time. It goes on past damage, and raises only at the end."""
    decoded = damaged = packets = before_key_frame = 0
    demuxer, clock, gaps = Demuxer(container, stream), Clock(period), _Gaps(period)
    was_repaired = False
    for packet in demuxer.packets():
        if packet.size and not packet.is_discard:
            before_key_frame += before_key_frame == packets and not packet.is_keyframe
            packets += 1
        try:
            pictures = stream.decode(packet)
        except av.InvalidDataError:
            # A stream that is joined midway starts with packets that cannot be decoded.
            damaged += decoded > 0
            continue
        damaged += packet.is_corrupt or any(picture.is_corrupt for picture in pictures)
        decoded += len(pictures)
        for picture in pictures:
            time = clock.time_of(None if picture.pts is None else picture.time)
            if clock.is_repairing and not was_repaired:
                was_repaired = True
                log.warning("%s: its timestamps bunch or stand still, so they are evened out", name)
            gaps.note(time)
            yield picture, time
    if demuxer.is_cut_short:
        reached, stated = demuxer.reached_s, demuxer.stated_s
        raise InputError(f"{name}: cut short: it ends at {reached:.1f} s of {stated:.1f} s")
    if not decoded:
        cause = "holds no frame that can be decoded" if stream.width else BAD_HEADER
        raise InputError(f"{name}: {cause}")
    if damaged or demuxer.has_hole:
        loss = f"and there is none {gaps}" if gaps.count else "and others are lost or not whole"
        raise InputError(f"{name}: cut short or damaged: {decoded} frames were read, {loss}")
    if demuxer.lacks_its_end:
        raise InputError(f"{name}: cut short: its end is missing, after {decoded} frames")
    if gaps.count:
        log.warning("%s: has no frame %s: the recorder paused, or they were lost", name, gaps)
    # A camera is always joined midway, but a file that starts so holds footage that went unseen.
    if (unseen := min(before_key_frame, packets - decoded)) > 0 and not is_remote:
        raise InputError(f"{name}: its first {unseen} frames lack the key frame to decode them")


class _Gaps:
    """Steps in time that are far longer than the one before, as those of a time-lapse are not."""

    def __init__(self, period: float) -> None:
        self.count = 0
        self._named: list[str] = []
        self._time, self._step = -period, period

    def note(self, time: float) -> None:
        step = time - self._time
        if step > max(SHORTEST_GAP_S, 4 * self._step):
            self.count += 1
            if self.count <= GAPS_NAMED:
                self._named.append(f"from {self._time:.1f} s to {time:.1f} s")
        self._time, self._step = time, step

    def __str__(self) -> str:
        more = self.count - len(self._named)
        return ", ".join(self._named) + f", or in {more:,} more gaps" * bool(more)
