"""A camera's newest frame for the browser. It is coded only when asked for, and only once."""

import threading
from typing import Any

import numpy as np

from skyspeck.live.cameras.camera import View
from skyspeck.outputs.files.style import urgency_rank
from skyspeck.outputs.files.views import Exposure, close_up, data_url, jpeg, resized, scaled_size
from skyspeck.outputs.publishers.events import Sighted

LARGEST_SIDE_PX = 1280
INSET_PX, INSETS = 144, 2


class Pictures:
    """Of one camera."""

    def __init__(self) -> None:
        self._exposure, self._lock = Exposure(), threading.Lock()
        self._last: tuple[View, bytes] | None = None

    def plain(self, view: View) -> bytes:
        with self._lock:
            if self._last is None or self._last[0] is not view:
                pixels = view.frame.pixels
                scale = min(LARGEST_SIDE_PX / max(view.frame.size_wh), 1)
                small = resized(pixels, scaled_size(pixels, scale))
                self._last = view, jpeg(self._exposure.show(small), 85)
            return self._last[1]

    def with_tracks(self, view: View) -> dict[str, Any]:
        """The most urgent tracks come first, with close-ups cut from the frame at its full size."""
        tracks = sorted(view.tracks, key=lambda x: (urgency_rank(x["label"]), x["track"]))
        return {
            "time": view.frame.time,
            "picture": data_url(self.plain(view)),
            "tracks": [
                {**track, "close_up": _close_up(view, track) if place < INSETS else None}
                for place, track in enumerate(tracks)
            ],
        }


def _close_up(view: View, track: Sighted) -> str:
    box = track["box"]
    xyxy = np.array([box["x"], box["y"], box["x"] + box["w"], box["y"] + box["h"]])
    return data_url(jpeg(close_up(view.frame.pixels, xyxy, INSET_PX), 85))
