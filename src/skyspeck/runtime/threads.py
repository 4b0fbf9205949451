"""Lets one stage of the work run beside the next."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

BATCH_SECONDS = 0.02
"""Items come in batches, since waking a thread for each would cost a tenth of the time.

A batch ends after this long, so that a stream's frames never wait.
"""
BATCH_BYTES, BATCH_FRAMES = 4_000_000, 8
MOST_BYTES_AHEAD = 32_000_000


def read_ahead(
    items: Generator[Item, None, None], bytes_of: Callable[[Item], int]
) -> Generator[Item, None, None]:
    """The same items and errors, with the next few made in another thread meanwhile."""

    def take(batch: deque[Item]) -> int:
        size, until = 0, time.perf_counter() + BATCH_SECONDS
        for item in islice(items, BATCH_FRAMES):
            batch.append(item)
            size += bytes_of(item)
            if size >= BATCH_BYTES or time.perf_counter() > until:
                break
        return size

    def order() -> tuple[deque[Item], Future[int]]:
        batch: deque[Item] = deque()
        return batch, reader.submit(take, batch)

    reader = ThreadPoolExecutor(1, "skyspeck-reader")
    coming = deque([order()])
    try:
        while True:
            batch, taken = coming.popleft()
            error = taken.exception()
            if not (batch or error):
                return
            room = 0 if error else 1 + (2 * taken.result() <= MOST_BYTES_AHEAD)
            coming.extend(order() for _ in range(room - len(coming)))
            while batch:
                yield batch.popleft()
            taken.result()
    finally:
        reader.shutdown(cancel_futures=True)
        items.close()


def side_by_side(
    work: Callable[[Item], Answer], items: Iterable[Item], threads: int
) -> Generator[Answer, None, None]:
    """`map` on several threads, which takes only as many items ahead as keep them busy."""
    if threads <= 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads, "skyspeck-worker") as workers:
        coming: deque[Future[Answer]] = deque()
        for item in items:
            coming.append(workers.submit(work, item))
            if len(coming) > threads:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
