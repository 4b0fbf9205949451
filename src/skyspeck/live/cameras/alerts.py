"""From one camera's alerts to `alert`, `alert_update` and `track_end` events."""

import logging
import time
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from skyspeck.core.detections import NO_TRACK, Detections, Result
from skyspeck.core.frames import Frame
from skyspeck.core.geometry import Pose, in_square_pixels
from skyspeck.core.settings import Sensor
from skyspeck.core.tracks import Alert
from skyspeck.fusion.tracks import UNAIMED
from skyspeck.live.cameras.recorder import Recorder
from skyspeck.live.cameras.suspects import Suspects
from skyspeck.live.config.camera import CameraConfig
from skyspeck.live.equipment.mount import PANORAMA_WH, on_panorama
from skyspeck.live.incidents import IncidentService, Observation, findings
from skyspeck.live.storage.archive import Archive
from skyspeck.live.storage.store import Store
from skyspeck.outputs.publishers.events import (
    Box,
    Event,
    Kind,
    Sighted,
    alert_id_of,
    new_event,
    utc_text,
)
from skyspeck.pipeline.camera import FrameResult

SWING_S = 1.0
"""For so long, a turning head's frames without a bearing are kept from fusion."""
TIMED_FRAMES = 64
STORM_WINDOW_S = 60.0
STORM_STARTS_AT, STORM_ENDS_BELOW = 15, 5
"""Tracks that are called a drone within the window."""
STORM_PROOF_S = 5.0
"""How old a possible drone's track must be to raise an alert in a storm. Snow is soon gone."""

log = logging.getLogger(__name__)


class StormGauge:
    """Tells when one camera takes too many things for drones, as in snow or among insects."""

    def __init__(self) -> None:
        self.is_storm = False
        self._times: deque[float] = deque(maxlen=STORM_STARTS_AT)

    def update(self, new_alerts: int, now: float) -> None:
        self._times.extend([now] * new_alerts)
        while self._times and self._times[0] < now - STORM_WINDOW_S:
            self._times.popleft()
        self.is_storm = len(self._times) >= (STORM_ENDS_BELOW if self.is_storm else STORM_STARTS_AT)


@dataclass(slots=True)
class _Call:
    """A living track that the pipeline has called a drone. Times are the frames' own."""

    since: float
    """When it was first seen."""
    verdict: Alert
    told: Event | None = None
    """Its `alert` or latest `alert_update`. None while the camera is disarmed, or in a storm."""
    raised: float = 0.0


class AlertKeeper:
    """Serves one connection, since track numbers start afresh with each."""

    def __init__(
        self,
        camera: CameraConfig,
        sensor: Sensor,
        store: Store,
        archive: Archive,
        recorder: Recorder,
        storm: StormGauge,
        incidents: IncidentService,
    ) -> None:
        self.tracks: dict[int, Sighted] = {}
        """Where each living track was last seen. Replaced whole, so other threads may read it."""
        self._camera, self._sensor, self._storm = camera, sensor, storm
        self._store, self._archive, self._recorder = store, archive, recorder
        self._incidents, self._suspects = incidents, Suspects()
        self._calls: dict[int, _Call] = {}
        self._time = 0.0
        self._aimed_at = -SWING_S
        self._clock_offsets: deque[float] = deque(maxlen=TIMED_FRAMES)

    def update(self, result: FrameResult, aim: Pose | None, armed: bool, arrived: float) -> int:
        """Takes a frame's result and its `time.monotonic`. Returns how many alerts it raised."""
        when = time.time() - (time.monotonic() - arrived)
        result = self._suspects.call(result, self._incidents.suspicions(self))
        frame, found = result.frame, result.detections[result.detections.track != NO_TRACK]
        self._time = frame.time
        self._clock_offsets.append(arrived - frame.time)
        self._recorder.add_tracks(Result(frame, found))
        self._storm.update(len(result.alerts) if armed else 0, time.monotonic())
        places = {track: place for place, track in enumerate(found.track.tolist())}
        aspect = self._camera.pixel_aspect_of(self._camera.name, frame.size_wh, frame.pixel_aspect)
        frame = replace(frame, pixel_aspect=aspect)
        self.tracks = self.tracks | {
            track: _sighted(frame, found, place, aim, when) for track, place in places.items()
        }
        ages = {track.id: track.age for track in result.tracks}
        for verdict in (*result.alerts, *result.updates):
            since = frame.time - ages.get(verdict.track, 0)
            call = self._calls.setdefault(verdict.track, _Call(since, verdict))
            call.verdict = verdict
            if call.told:
                self._take_pictures(alert_id_of(call.told), Result(frame, found), verdict.track)
                call.told = self._event(call, "alert_update", when)
                self._store.append(call.told)
        due = [
            call for track, call in self._calls.items() if track in places and self._is_due(call)
        ]
        new = {call.verdict.track: self._event(call, "alert", when) for call in due if armed}
        asked_at = time.monotonic()
        if len(found):
            self._report_tracks(Result(frame, found), new, aim)
        for alert in new.values():
            self._raise(alert, Result(frame, found), asked_at)
        for track in sorted(self._calls.keys() - ages.keys()):
            self._end(track, "lost from view", when)
        self.tracks = {track: sighted for track, sighted in self.tracks.items() if track in ages}
        return len(new)

    def end_all(self, reason: str) -> None:
        for track in list(self._calls):
            self._end(track, reason, time.time())
        self.tracks = {}

    def _is_due(self, call: _Call) -> bool:
        if call.told or call.verdict.label != "drone":
            return False
        needs_proof = self._storm.is_storm and call.verdict.certainty == "possible"
        return not needs_proof or self._time - call.since >= STORM_PROOF_S

    def _report_tracks(self, result: Result, new: dict[int, Event], aim: Pose | None) -> None:
        """A drone without an alert, as on a disarmed camera, only helps to locate the others."""
        frame, found = result
        told = {track: call.told for track, call in self._calls.items() if call.told} | new
        is_drone, has_alert = found.label == "drone", np.isin(found.track, list(told))
        found = replace(found, label=np.where(is_drone & ~has_alert, "unknown", found.label))
        alerts = {x: alert_id_of(told[x]) for x in found.track[is_drone & has_alert].tolist()}
        # Frames arrive in bursts, so the one that came soonest says best when they were taken.
        when = frame.time + min(self._clock_offsets)
        xyxy, size_wh = in_square_pixels(found.xyxy, frame.size_wh, frame.pixel_aspect)
        found = replace(found, xyxy=xyxy)
        if self._camera.ptz:
            self._aimed_at = frame.time if aim else self._aimed_at
            if not (aim or new) and frame.time - self._aimed_at < SWING_S:
                return
            found, size_wh = on_panorama(found, size_wh, aim or UNAIMED), PANORAMA_WH
        seen = Observation(self._camera.name, self, when, found, size_wh, not aim, alerts)
        self._incidents.observe(seen, [alert["id"] for alert in new.values()])

    def _raise(self, alert: Event, result: Result, asked_at: float) -> None:
        call = self._calls[alert["track"]]
        # Pictures first, so that whoever gets the event can fetch them.
        self._take_pictures(alert["id"], result, alert["track"])
        with self._incidents.incident_of(alert["id"], asked_at) as incident:
            self._store.append(
                {**alert, **findings(incident), "incident": incident.id} if incident else alert
            )
        call.told, call.raised = alert, self._time
        self._recorder.start(alert["id"], call.verdict.track, self._time)

    def _event(self, call: _Call, kind: Kind, when: float) -> Event:
        verdict, told = call.verdict, call.told
        event: Event = {
            **self._camera.event(kind, when),
            **self.tracks.get(verdict.track, Sighted()),
            "label": verdict.label,
            "certainty": verdict.certainty or None,
            "reason": verdict.reason,
            "sensor": self._sensor,
        }
        identified_at = event["time"] if verdict.certainty == "identified" else None
        event["identified_at"] = (told["identified_at"] if told else None) or identified_at
        if told:
            event["alert"] = alert_id_of(told)
        return event

    def _end(self, track: int, reason: str, when: float) -> None:
        call = self._calls.pop(track)
        if call.told:
            last_seen = self.tracks.get(track, Sighted())
            duration_s = self._time - call.raised
            self._store.append(track_end(call.told, last_seen, reason, when, duration_s))
            self._recorder.wind_down(alert_id_of(call.told), self._time)

    def _take_pictures(self, alert_id: str, result: Result, track: int) -> None:
        try:
            is_first = not self._calls[track].told
            self._archive.folder(alert_id).take_pictures(result, track, is_first=is_first)
        except OSError as error:
            log.warning("alert %s has no snapshot: %s", alert_id, error.strerror)


def track_end(
    told: Event, last_seen: Sighted, reason: str, when: float, duration_s: float
) -> Event:
    """Says all that was last `told` of the alert, with the track's last place if that is known."""
    return {
        **told,
        **last_seen,
        **new_event("track_end", told["camera"], told["camera_id"], when),
        "alert": alert_id_of(told),
        "duration": round(max(duration_s, 0), 2),
        "reason": reason,
    }


def _sighted(frame: Frame, found: Detections, place: int, aim: Pose | None, when: float) -> Sighted:
    left, top, right, bottom = found.xyxy[place].tolist()
    box, size_wh = in_square_pixels(found.xyxy[place], frame.size_wh, frame.pixel_aspect)
    across, down = (box[:2] + box[2:]) / 2
    azimuth, elevation = aim.bearing(across, down, size_wh) if aim else (None, None)
    x, y, w, h = (round(number, 2) for number in (left, top, right - left, bottom - top))
    return Sighted(
        track=int(found.track[place]),
        label=str(found.label[place]),
        certainty=str(found.certainty[place]) or None,
        reason=str(found.reason[place]),
        last_seen=utc_text(when),
        score=round(float(found.score[place]), 4),
        box=Box(x=x, y=y, w=w, h=h),
        picture_wh=frame.size_wh,
        azimuth=azimuth,
        elevation=elevation,
    )
