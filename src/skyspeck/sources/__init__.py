"""Video files, image folders and streams, as Frames."""

from skyspeck.sources.finding import find_sources, read_frames
from skyspeck.sources.images import read_image
from skyspeck.sources.source import Source

__all__ = ["Source", "find_sources", "read_frames", "read_image"]
