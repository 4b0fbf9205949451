"""What keeps a camera from doing its job, told as `camera_degraded` and `camera_recovered`."""

import re
import threading
import time
import zlib
from collections.abc import Mapping

from skyspeck.live.cameras.messages import Connect, FrameReport
from skyspeck.live.config.camera import CameraConfig
from skyspeck.live.storage.store import Store
from skyspeck.outputs.publishers.events import POOR_VISIBILITY, utc_text
from skyspeck.prepare.visibility import SAMPLES, Clarity, Visibility, sun_elevation

WAITS_S = {"overload": (6.0, 15.0), "disk_full": (0.0, 10.0), "moved": (3.0, 0.0)}
"""How long a state that can flicker must hold before its start, or its end, is reported."""
NOT_OF_THE_PICTURE = {"no_picture", "overload", "disk_full", "moved", "storm", POOR_VISIBILITY}
SETTLING_S = 20.0
"""A new connection's picture must be watched this long before it is known not to be frozen."""
SCENE_HOLDS_S = 900.0
"""After a longer break the light may have changed, and only `Visibility` can tell a cover."""
BEST_KEPT_EVERY_S = 300.0
HIGH_SUN = 10.0
"""In degrees. With the sun above this, a dark picture is not the night's doing."""


class CameraHealth:
    """It outlasts connections, so that each `camera_degraded` gets one `camera_recovered`."""

    def __init__(self, camera: CameraConfig, store: Store) -> None:
        self.degraded: dict[str, str] = {}
        """When each reason began, in UTC. It is replaced whole, for other threads to read."""
        self._camera, self._store = camera, store
        self._changing_since: dict[str, float] = {}
        self._lock = threading.Lock()
        # Only a checksum is stored, since an address may hold a secret even without its login.
        source = zlib.crc32(ascii(re.sub("//.*@", "//", str(camera.source))).encode())
        self._view = [source, camera.heading, camera.tilt, camera.field_of_view, camera.crop]
        """A stored scene holds only while these stay the same."""
        self._is_settled, self._scene_note = False, f"scene/{camera.id}"
        self._best_note, self._best_kept_at = f"best view/{camera.id}", time.monotonic()
        self.visibility = Visibility(store.recall(self._best_note))

    def resume(self, degraded: Mapping[str, str]) -> None:
        """Takes over the troubles that were reported before a restart."""
        self.degraded = dict(degraded)
        self.visibility.is_poor = POOR_VISIBILITY in degraded

    def note(self, reason: str, is_so: bool, for_s: float = 0.0) -> None:
        """Records whether a trouble holds now. `for_s` is how long it has held already."""
        with self._lock:
            if is_so == (reason in self.degraded):
                self._changing_since.pop(reason, None)
                return
            now = time.monotonic()
            held_s = now - self._changing_since.setdefault(reason, now)
            to_start_s, to_end_s = WAITS_S.get(reason, (0.0, 0.0))
            if held_s >= (to_start_s if is_so else to_end_s):
                del self._changing_since[reason]
                self._tell(reason, is_so, held_s + for_s)

    def begin_connection(self) -> Connect:
        """A new pipeline is told what the camera last saw, or it would take a cover for that."""
        self._is_settled = False
        blind = self.degraded.keys() - NOT_OF_THE_PICTURE
        loss = min(blind - {"frozen"}, default="")
        scene = self._store.recall(self._scene_note, {})
        if scene.get("view") != self._view:
            return Connect(bool(blind), None)
        is_recent = abs(time.time() - scene["time"]) < SCENE_HOLDS_S and not self._camera.ptz
        return Connect(bool(blind), (scene, loss) if loss or is_recent else None)

    def note_picture(self, report: FrameReport) -> None:
        blind = report.blind
        self._is_settled |= bool(blind) or report.time >= SETTLING_S
        if report.scene:
            scene = report.scene | {"view": self._view, "time": time.time()}
            self._store.remember(self._scene_note, scene)
        if blind:
            self.note(blind, True, report.blind_s)
        if self._is_settled:
            for reason in self.degraded.keys() - NOT_OF_THE_PICTURE - {blind}:
                self.note(reason, False)

    def note_clarity(self, clarity: Clarity, needs_light: bool) -> None:
        visibility, now = self.visibility, time.monotonic()
        if self._camera.ptz:  # Its turn was only the head's return to its home.
            clarity = clarity._replace(has_turned=False)
        place = self._camera.position
        sun = sun_elevation(place["latitude"], place["longitude"], time.time()) if place else 0
        visibility.update(clarity, needs_light, is_day=sun > HIGH_SUN)
        is_news = visibility.is_poor != (POOR_VISIBILITY in self.degraded)
        if is_news or now - self._best_kept_at > BEST_KEPT_EVERY_S:
            self._best_kept_at = now
            self._store.remember(self._best_note, visibility.memory())
        self.note(POOR_VISIBILITY, visibility.is_poor, SAMPLES)

    def _tell(self, reason: str, is_so: bool, held_s: float) -> None:
        now, degraded = time.time(), dict(self.degraded)
        event = self._camera.event("camera_degraded" if is_so else "camera_recovered", now)
        if is_so:
            since = degraded[reason] = utc_text(now - held_s)
        else:
            since = degraded.pop(reason)
        self.degraded = degraded
        self._store.append({**event, "reason": reason, "since": since})
