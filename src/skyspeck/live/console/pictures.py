"""A camera's newest frame. Its worker codes it only when asked, and once for all who ask."""

import math
import queue
import threading
import time
from contextlib import suppress
from typing import Any, NamedTuple

from skyspeck.live.cameras.alerts import box_of
from skyspeck.live.cameras.camera import Camera
from skyspeck.live.cameras.messages import Show
from skyspeck.outputs.files.style import urgency_rank
from skyspeck.outputs.files.views import data_url

INSETS = 2
FRESH_FOR_S, FRESH_WHEN_BUSY_S = 0.04, 1.0
LONGEST_WAIT_S = 5.0
STALLED_AFTER_S = 2.0
"""Then the last picture stands, since requests that wait would use up a browser's connections."""


class Picture(NamedTuple):
    time: float
    jpeg: bytes
    tracks: list[dict[str, Any]]
    """The most urgent come first, and have close-ups."""


class Pictures:
    """Of one camera."""

    def __init__(self) -> None:
        self._lock, self._taken_at = threading.Lock(), -math.inf
        self._last: Picture | None = None

    def newest(self, camera: Camera) -> Picture | None:
        with self._lock:
            is_stalled = self._last and camera.unanswered_s > STALLED_AFTER_S
            fresh_s = FRESH_WHEN_BUSY_S if camera.slows_pictures else FRESH_FOR_S
            if not is_stalled and time.monotonic() > self._taken_at + fresh_s:
                self._last, self._taken_at = _take(camera) or self._last, time.monotonic()
            return self._last if camera.view else None


def _take(camera: Camera) -> Picture | None:
    view, link = camera.view, camera.link
    if not (view and link):
        return None
    tracks = sorted(view.tracks, key=lambda x: (urgency_rank(x["label"]), x["track"]))
    with suppress(queue.Empty):
        shown = link.show(Show([x["track"] for x in tracks[:INSETS]]), LONGEST_WAIT_S)
        close_ups = {track: data_url(jpeg) for track, jpeg in shown.close_ups.items()}
        described = [
            {**x, "box": box_of(*shown.xyxy[x["track"]]), "close_up": close_ups.get(x["track"])}
            for x in tracks
            if x["track"] in shown.xyxy
        ]
        return Picture(shown.time, shown.picture, described)
    return None
