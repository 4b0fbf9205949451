"""Lets one stage of the work run beside the next."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")

MOST_FRAMES_AHEAD = 8
MOST_BYTES_AHEAD = 16_000_000


def read_ahead(
    items: Generator[Item, None, None], bytes_of: Callable[[Item], int]
) -> Generator[Item, None, None]:
    """The same items and errors, with the next few made in another thread meanwhile."""
    reader = ThreadPoolExecutor(1, "skyspeck-reader")
    coming = deque([reader.submit(next, items, None)])
    try:
        while (item := coming.popleft().result()) is not None:
            room = min(MOST_FRAMES_AHEAD, MOST_BYTES_AHEAD // bytes_of(item)) or 1
            while len(coming) < room:
                coming.append(reader.submit(next, items, None))
            yield item
    finally:
        reader.shutdown(cancel_futures=True)
        items.close()
