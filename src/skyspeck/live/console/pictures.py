"""A camera's newest frame. Its worker encodes it only when asked, and once for all who ask."""

import asyncio
import math
import queue
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any, NamedTuple

from fastapi.concurrency import run_in_threadpool

from skyspeck.live.cameras.alerts import box_of
from skyspeck.live.cameras.camera import Camera, LatestView
from skyspeck.live.cameras.messages import Show, TrackVerdict
from skyspeck.live.cameras.pool import Link
from skyspeck.outputs.files.style import urgency_rank
from skyspeck.outputs.files.views import data_url

FRESH_FOR_S, FRESH_WHEN_BUSY_S = 0.04, 1.0
LONGEST_WAIT_S = 5.0
MOTION_JPEG = "multipart/x-mixed-replace; boundary=picture"


class LivePicture(NamedTuple):
    time: float
    jpeg: bytes
    tracks: list[dict[str, Any]]
    """The most urgent come first, and have close-ups."""


class PictureCache:
    """Holds one camera's newest picture, either plain or with its tracks drawn in."""

    def __init__(self, *, is_drawn: bool) -> None:
        self._is_drawn = is_drawn
        self._lock, self._taken_at = threading.Lock(), -math.inf
        self._last: LivePicture | None = None
        self._asked_on: LatestView | None = None

    def newest(self, camera: Camera) -> LivePicture | None:
        with self._lock:
            now, view = time.monotonic(), camera.view
            if not view or "no_picture" in camera.degraded:
                return None
            # Requests that wait for a hung worker would use up a browser's connections.
            is_silent = not self._last and view is self._asked_on
            fresh_s = FRESH_WHEN_BUSY_S if camera.slows_pictures else FRESH_FOR_S
            if not (is_silent or (self._last and now < self._taken_at + fresh_s)):
                self._last = _take(camera.link, view, self._is_drawn)
                self._taken_at, self._asked_on = now, view
            return self._last


async def motion_jpeg(
    first: LivePicture, newest: Callable[[], LivePicture | None], fps: float
) -> AsyncIterator[bytes]:
    """It ends when pictures do, so that a video system shows a lost camera and not a calm sky."""
    picture: LivePicture | None = first
    due = time.monotonic()
    while picture:
        head = f"--picture\r\nContent-Type: image/jpeg\r\nContent-Length: {len(picture.jpeg)}"
        yield head.encode() + b"\r\n\r\n" + picture.jpeg + b"\r\n"
        due = max(due + 1 / fps, time.monotonic())
        await asyncio.sleep(due - time.monotonic())
        picture = await run_in_threadpool(newest)


def _take(link: Link | None, view: LatestView, is_drawn: bool) -> LivePicture | None:
    if not link:
        return None
    tracks = sorted(view.tracks, key=lambda x: (urgency_rank(x["label"]), x["track"]))
    verdicts = [
        TrackVerdict(x["track"], x["label"], x["certainty"] or "", x["reason"]) for x in tracks
    ]
    with suppress(queue.Empty):
        shown = link.show(Show(verdicts, is_drawn), LONGEST_WAIT_S)
        close_ups = {track: data_url(jpeg) for track, jpeg in shown.close_ups.items()}
        described = [
            {**x, "box": box_of(*shown.xyxy[x["track"]]), "close_up": close_ups.get(x["track"])}
            for x in tracks
            if x["track"] in shown.xyxy
        ]
        return LivePicture(shown.time, shown.picture, described)
    return None
