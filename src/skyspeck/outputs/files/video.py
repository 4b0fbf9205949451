"""H.264 in MP4, as browsers play it."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import av
import cv2
from av.video.reformatter import ColorRange, Colorspace

from skyspeck.core.detections import Result
from skyspeck.core.frames import Array
from skyspeck.core.pixels import REPRODUCIBLE_X264, as_rgb
from skyspeck.sources.streams.packets import TICK


class VideoFile:
    """Keeps each picture's own time. Pictures of another size are fitted into the first one's."""

    def __init__(
        self, path: Path | BinaryIO, *, quality: int = 20, key_frame_every: int = 250
    ) -> None:
        """`quality` is x264's rate factor: lower is better and larger."""
        if isinstance(path, Path):
            self._container = av.open(f"file:{path}", "w", "mp4", {"movflags": "+faststart"})
        else:  # A fast start needs a name, by which FFmpeg opens the file again.
            self._container = av.open(path, "w", "mp4")
        self._stream = self._container.add_stream("libx264", rate=30)
        self._stream.options = {"preset": "veryfast", "crf": str(quality), "bf": "0"}
        self._stream.options |= REPRODUCIBLE_X264
        self._stream.codec_context.gop_size = key_frame_every
        self._stream.pix_fmt = "yuv420p"
        self._stream.time_base = self._stream.codec_context.time_base = TICK
        self._stream.codec_context.colorspace = Colorspace.ITU601
        self._stream.codec_context.color_range = ColorRange.MPEG
        self._last_tick = -1

    def write(self, rgb: Array, time: float) -> None:
        if self._last_tick < 0:  # 4:2:0 needs even sides.
            self._stream.height, self._stream.width = (side + side % 2 for side in rgb.shape[:2])
        picture = av.VideoFrame.from_ndarray(self._fit(rgb), format="rgb24")
        picture.time_base = TICK
        picture.pts = self._last_tick = max(round(time / TICK), self._last_tick + 1)
        self._container.mux(self._stream.encode(picture))

    def close(self) -> None:
        with self._container:
            if self._last_tick >= 0:
                self._container.mux(self._stream.encode())

    def _fit(self, rgb: Array) -> Array:
        width, height = self._stream.width, self._stream.height
        spare = height - rgb.shape[0], width - rgb.shape[1]
        if not 0 <= min(spare) <= 1:
            scale = min(width / rgb.shape[1], height / rgb.shape[0])
            size = max(int(rgb.shape[1] * scale), 1), max(int(rgb.shape[0] * scale), 1)
            rgb = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
        below, right = height - rgb.shape[0], width - rgb.shape[1]
        return cv2.copyMakeBorder(rgb, 0, below, 0, right, cv2.BORDER_CONSTANT)


def save_scene(path: Path, scene: Iterable[Result], **options: int) -> None:
    """Saves a scene's frames, without their boxes. The options are those of `VideoFile`."""
    with closing(VideoFile(path, **options)) as video:
        for frame, _ in scene:
            video.write(as_rgb(frame.pixels), frame.time)
