"""From one camera's tracks to `alert` and `track_end` events."""

import logging
import shutil
import time
from collections.abc import Collection

from skyspeck.core.detections import Detections, Result
from skyspeck.core.frames import Frame
from skyspeck.core.geometry import Pose
from skyspeck.core.settings import Sensor
from skyspeck.live.cameras.recorder import Recorder
from skyspeck.live.config.camera import CameraConfig
from skyspeck.live.storage.archive import Archive
from skyspeck.live.storage.store import Store
from skyspeck.outputs.files.annotation import Annotator
from skyspeck.outputs.files.views import close_up, jpeg
from skyspeck.outputs.publishers.events import Box, Event, Kind, Sighted, new_event, unix_time

CLOSE_UP_PX = 192

log = logging.getLogger(__name__)


class AlertKeeper:
    """Serves one connection, since track numbers start afresh with each."""

    def __init__(
        self,
        camera: CameraConfig,
        sensor: Sensor,
        store: Store,
        archive: Archive,
        recorder: Recorder,
    ) -> None:
        self.tracks: dict[int, Sighted] = {}
        """Where each living track was last seen. Replaced whole, so other threads may read it."""
        self._camera, self._sensor = camera, sensor
        self._store, self._archive, self._recorder = store, archive, recorder
        self._open: dict[int, Event] = {}

    def update(
        self, result: Result, alive: Collection[int], aim: Pose | None, armed: bool, when: float
    ) -> int:
        """Takes a frame's confirmed tracks and its Unix time. Returns how many alerts it raised."""
        frame, found = result
        self._recorder.add_tracks(result)
        seen = self.tracks | {
            track: _sighted(frame, found, place, aim)
            for place, track in enumerate(found.track.tolist())
        }
        raised = 0
        for place, track in enumerate(found.track.tolist()):
            if armed and found.label[place] == "drone" and track not in self._open:
                self._raise(result, place, seen[track], when)
                raised += 1
        for track in [track for track in self._open if track not in alive]:
            alert = self._open.pop(track)
            self._store.append(track_end(alert, seen[track], "lost from view", when))
            self._recorder.wind_down(alert["id"], frame.time)
        self.tracks = {track: sighted for track, sighted in seen.items() if track in alive}
        return raised

    def end_all(self, reason: str) -> None:
        for track, alert in self._open.items():
            self._store.append(track_end(alert, self.tracks.get(track, {}), reason, time.time()))
        self._open, self.tracks = {}, {}

    def _raise(self, result: Result, place: int, sighted: Sighted, when: float) -> None:
        alert: Event = {**camera_event("alert", self._camera, when), **sighted}
        alert["sensor"] = self._sensor
        # Pictures first, so that whoever gets the event can fetch them.
        self._take_pictures(alert["id"], result, place)
        self._store.append(alert)
        self._open[sighted["track"]] = alert
        self._recorder.start(alert["id"], sighted["track"], result.frame.time)

    def _take_pictures(self, alert_id: str, result: Result, place: int) -> None:
        folder = self._archive.folder(alert_id)
        magnified = close_up(result.frame.pixels, result.detections.xyxy[place], CLOSE_UP_PX)
        try:
            folder.path.mkdir(parents=True)
            folder.snapshot.write_bytes(jpeg(Annotator(shows_time=False).draw(result), 88))
            folder.close_up.write_bytes(jpeg(magnified, 88))
        except OSError as error:
            log.warning("alert %s has no snapshot: %s", alert_id, error.strerror)
            shutil.rmtree(folder.path, ignore_errors=True)


def camera_event(kind: Kind, camera: CameraConfig, when: float) -> Event:
    event = new_event(kind, camera.name, camera.id, when)
    if position := camera.position:
        event["camera_position"] = position
    return event


def track_end(alert: Event, last_seen: Sighted, reason: str, when: float) -> Event:
    """Says all that the alert said, with the track's last place where that is known."""
    end = new_event("track_end", alert["camera"], alert["camera_id"], when)
    duration = round(max(when - unix_time(alert["time"]), 0), 2)
    return {
        **alert,
        **last_seen,
        **end,
        "alert": alert["id"],
        "duration": duration,
        "reason": reason,
    }


def _sighted(frame: Frame, found: Detections, place: int, aim: Pose | None) -> Sighted:
    left, top, right, bottom = found.xyxy[place].tolist()
    centre = (left + right) / 2, (top + bottom) / 2
    azimuth, elevation = aim.bearing(*centre, frame.size_wh) if aim else (None, None)
    x, y, w, h = (round(number, 2) for number in (left, top, right - left, bottom - top))
    return Sighted(
        track=int(found.track[place]),
        label=str(found.label[place]),
        score=round(float(found.score[place]), 4),
        box=Box(x=x, y=y, w=w, h=h),
        picture_wh=frame.size_wh,
        azimuth=azimuth,
        elevation=elevation,
    )
