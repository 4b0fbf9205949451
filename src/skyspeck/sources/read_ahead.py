"""Decoding beside compute."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor

from skyspeck.frames import Frame

MOST_FRAMES_AHEAD = 8
MOST_BYTES_AHEAD = 16_000_000


def read_ahead(frames: Generator[Frame, None, None]) -> Generator[Frame, None, None]:
    """The same frames and errors, with the next few decoded in another thread meanwhile."""
    reader = ThreadPoolExecutor(1, "skyspeck-reader")
    coming = deque([reader.submit(next, frames, None)])
    try:
        while (frame := coming.popleft().result()) is not None:
            room = min(MOST_FRAMES_AHEAD, MOST_BYTES_AHEAD // frame.pixels.nbytes) or 1
            while len(coming) < room:
                coming.append(reader.submit(next, frames, None))
            yield frame
    finally:
        reader.shutdown(cancel_futures=True)
        frames.close()
