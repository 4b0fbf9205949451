"""Video files, image folders and streams, as Frames."""

from skyspeck.sources.images import read_image
from skyspeck.sources.reading import read_frames

__all__ = ["read_frames", "read_image"]
