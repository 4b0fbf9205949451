"""The files that are kept of one alert, among them a clip that browsers play."""

import json
import shutil
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import TypeAlias, TypedDict

import av
from av.video.stream import VideoStream

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Frame
from skyspeck.outputs.files.new_files import appearing_whole
from skyspeck.outputs.files.video import VideoFile
from skyspeck.outputs.files.views import Exposure
from skyspeck.sources.video import open_video, read_video

TRACKS_VERSION = 1
Row: TypeAlias = tuple[float, int, str, float, float, float, float]
"""Seconds into the clip, track, label, and x, y, w, h as shares of the picture."""
PLAYABLE_FORMATS = {"yuv420p", "yuvj420p"}
QUALITY = 17
MILLISECOND = Fraction(1, 1000)


class ClipTracks(TypedDict):
    version: int
    track: int
    alert_time: float
    alerts: dict[str, int]
    """The track of each alert that the clip shows."""
    rows: list[Row]


@dataclass(frozen=True, slots=True)
class AlertFolder:
    path: Path

    @classmethod
    def of(cls, state: Path, alert_id: str) -> "AlertFolder":
        return cls(state / "alerts" / alert_id)

    @property
    def snapshot(self) -> Path:
        return self.path / "snapshot.jpg"

    @property
    def update(self) -> Path:
        """A snapshot of the moment at which the verdict last changed."""
        return self.path / "update.jpg"

    @property
    def latest_snapshot(self) -> Path:
        return self.update if self.update.is_file() else self.snapshot

    @property
    def close_up(self) -> Path:
        return self.path / "close-up.jpg"

    @property
    def clip(self) -> Path:
        return self.path / "clip.mp4"

    @property
    def full_depth_clip(self) -> Path:
        """It exists only for a camera that sends more than 8 bits."""
        return self.path / "full-depth.mkv"

    @property
    def tracks(self) -> Path:
        return self.path / "tracks.json"

    def original(self, suffix: str) -> Path:
        """The camera's own packets, until they are made into the clip."""
        return self.path / f"original{suffix}"

    def originals(self) -> list[Path]:
        return list(self.path.glob("original.*"))

    def unconverted(self) -> list[Path]:
        """An original of which no clip could be made, or only a part. FFmpeg may still play it."""
        return list(self.path.glob("unconverted.*"))

    def keep_pictures(self, drawn: bytes, magnified: bytes, *, is_first: bool) -> None:
        if not is_first:
            with appearing_whole(self.update) as unfinished:
                unfinished.write_bytes(drawn)
            return
        try:
            self.path.mkdir(parents=True)
            self.snapshot.write_bytes(drawn)
            self.close_up.write_bytes(magnified)
        except OSError:
            shutil.rmtree(self.path, ignore_errors=True)
            raise

    def make_clip(self, on_frame: Callable[[], None] = lambda: None) -> None:
        """An original is deleted only when the clip holds all of it. Otherwise this raises."""
        for original in self.originals() or ([] if self.clip.exists() else self.unconverted()):
            try:
                _convert(original, self, on_frame)
            except Exception:
                original.replace(original.with_stem("unconverted"))
                raise
            original.unlink(missing_ok=True)

    def size(self) -> int:
        return sum(path.stat().st_size for path in self.path.glob("*"))

    def write_tracks(self, tracks: ClipTracks) -> None:
        # Not `write_whole`: a camera's thread must not wait for the disk.
        with appearing_whole(self.tracks) as unfinished:
            unfinished.write_text(json.dumps(tracks))

    def read_tracks(self) -> ClipTracks:
        tracks: ClipTracks = json.loads(self.tracks.read_bytes())
        if tracks["version"] > TRACKS_VERSION:
            raise InputError(f"{self.tracks}: needs a newer release of Skyspeck")
        return tracks


def _convert(original: Path, folder: AlertFolder, on_frame: Callable[[], None]) -> None:
    """Makes the clip, which appears only when whole. H.264 needs no converting."""
    with open_video(original) as (_, stream):
        layout = stream.format
        is_playable = stream.codec_context.name == "h264" and layout.name in PLAYABLE_FORMATS
        is_deep = len(layout.components) == 1 and layout.components[0].bits > 8
    if is_playable:
        original.replace(folder.clip)
        return
    exposure, frames = Exposure(), read_video(original, colour=not is_deep, fps=25)
    first, damage = next(frames), None
    with appearing_whole(folder.clip) as unfinished, ExitStack() as files:
        clip = files.enter_context(closing(VideoFile(unfinished, quality=QUALITY)))
        deep = files.enter_context(closing(DeepFile(folder.full_depth_clip))) if is_deep else None
        try:
            for frame in chain([first], frames):
                clip.write(exposure.show(frame.pixels), frame.time)
                if deep:
                    deep.write(frame)
                on_frame()
        except InputError as error:  # An original that a crash cut short is good up to there.
            damage = error
    if damage:
        raise damage


class DeepFile:
    """A video of lossless 16-bit grey, for training."""

    def __init__(self, path: Path) -> None:
        self._container = av.open(f"file:{path}", "w")
        self._stream: VideoStream = self._container.add_stream("ffv1", rate=25)
        self._stream.pix_fmt = "gray16le"
        self._stream.codec_context.time_base = MILLISECOND

    def write(self, frame: Frame) -> None:
        if frame.index == 0:
            self._stream.width, self._stream.height = frame.size_wh
        picture = av.VideoFrame.from_ndarray(frame.pixels, format="gray16le")
        picture.pts, picture.time_base = round(frame.time / MILLISECOND), MILLISECOND
        self._container.mux(self._stream.encode(picture))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode())
