"""A video stream's pictures, and then word of any that are missing."""

import logging
from collections.abc import Iterator

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from skyspeck.core.errors import InputError
from skyspeck.core.pixels import TOO_LARGE
from skyspeck.sources.demuxing import Demuxer

BAD_HEADER = f"its header is damaged, or claims a picture {TOO_LARGE}"
"""FFmpeg rejects an absurd size before we can see it, and does not say so."""
SHORTEST_GAP_S = 1.0
GAPS_NAMED = 3

log = logging.getLogger(__name__)


def decode(
    container: InputContainer, stream: VideoStream, name: str, is_remote: bool
) -> Iterator[av.VideoFrame]:
    """Goes on past damage, since the frames after it are as good as any."""
    decoded = damaged = packets = before_key_frame = 0
    demuxer, gaps = Demuxer(container, stream), _Gaps(1 / float(stream.guessed_rate or 1))
    for packet in demuxer.packets():
        if packet.size and not packet.is_discard:
            before_key_frame += before_key_frame == packets and not packet.is_keyframe
            packets += 1
        try:
            pictures = stream.decode(packet)
        except av.InvalidDataError:
            damaged += decoded > 0  # A stream that is joined midway starts with loose ends.
            continue
        damaged += packet.is_corrupt or any(picture.is_corrupt for picture in pictures)
        decoded += len(pictures)
        for picture in pictures:
            gaps.note(picture)
            yield picture
    if demuxer.is_cut_short:
        reached, stated = demuxer.reached_s, demuxer.stated_s
        raise InputError(f"{name}: cut short: it ends at {reached:.1f} s of {stated:.1f} s")
    if not decoded:
        cause = "holds no frame that can be decoded" if stream.width else BAD_HEADER
        raise InputError(f"{name}: {cause}")
    if damaged or demuxer.has_hole:
        loss = f"and there is none {gaps}" if gaps.count else "and others are lost or not whole"
        raise InputError(f"{name}: cut short or damaged: {decoded} frames were read, {loss}")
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
        self._period = self._step = period
        self._stamp: float | None = None
        self._time = 0.0

    def note(self, picture: av.VideoFrame) -> None:
        before = self._stamp
        self._stamp = (before or 0) + self._period if picture.pts is None else picture.time
        if before is None:
            return
        step = self._stamp - before if self._stamp > before else self._period
        if step > max(SHORTEST_GAP_S, 4 * self._step):
            self.count += 1
            if self.count <= GAPS_NAMED:
                self._named.append(f"from {self._time:.1f} s to {self._time + step:.1f} s")
        self._time, self._step = self._time + step, step

    def __str__(self) -> str:
        more = self.count - len(self._named)
        return ", ".join(self._named) + f", or in {more:,} more gaps" * bool(more)
