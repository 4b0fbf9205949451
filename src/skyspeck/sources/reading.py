"""The frames of a video, a stream, a multi-page TIFF or a folder of images."""

from collections.abc import Iterator
from pathlib import Path

from skyspeck.errors import InputError
from skyspeck.frames import Frame
from skyspeck.sources.image_sequences import read_image_sequence
from skyspeck.sources.names import is_image, list_images
from skyspeck.sources.urls import is_url
from skyspeck.sources.video import read_video

DEFAULT_FPS = 30.0


def read_frames(
    path: Path | str, *, colour: bool = True, fps: float = DEFAULT_FPS
) -> Iterator[Frame]:
    """RGB in 8 bits or, without `colour`, grey at full depth. Images come at `fps`."""
    if is_url(path):
        return read_video(path, colour=colour, fps=fps)
    path = Path(path)
    if is_image(path):
        return read_image_sequence([path], colour=colour, fps=fps)
    if not path.is_dir():
        return read_video(path, colour=colour, fps=fps)
    if images := list_images(path):
        return read_image_sequence(images, colour=colour, fps=fps)
    raise InputError(f"{path}: holds no images")
