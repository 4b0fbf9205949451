"""Turns one camera's alerts into `alert`, `alert_update` and `track_end` events."""

import time
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from skyspeck.core.geometry import Pose, in_square_pixels
from skyspeck.core.settings import Sensor
from skyspeck.fusion.tracks import UNAIMED
from skyspeck.live.cameras.messages import FrameReport, TrackVerdict
from skyspeck.live.cameras.recorder import AlertRecorder
from skyspeck.live.cameras.suspects import Suspects
from skyspeck.live.config.camera import CameraConfig
from skyspeck.live.equipment.mount import PANORAMA_WH, on_panorama
from skyspeck.live.incidents import IncidentService, TrackedFrame, findings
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

SWING_S = 1.0
"""For so long, a turning head's frames without a bearing are kept from fusion."""
TIMED_FRAMES = 64
STORM_WINDOW_S = 60.0
STORM_STARTS_AT, STORM_ENDS_BELOW = 15, 5
"""How many tracks must be called drones within the window."""
STORM_PROOF_S = 5.0
"""How old a possible drone's track must be to raise an alert in a storm. Snow is soon gone."""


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
class _DroneTrack:
    """A living track that the pipeline has called a drone. Times are the frames' own."""

    since: float
    """When it was first seen."""
    verdict: TrackVerdict
    told: Event | None = None
    """Its `alert` or latest `alert_update`. None while the camera is disarmed, or in a storm."""
    raised: float = 0.0

    @property
    def is_held_back(self) -> bool:
        return not self.told and self.verdict.label == "drone"


class AlertKeeper:
    """Serves one connection, since track numbers start afresh with each."""

    def __init__(
        self,
        camera: CameraConfig,
        sensor: Sensor,
        store: Store,
        recorder: AlertRecorder,
        storm: StormGauge,
        incidents: IncidentService,
    ) -> None:
        self.tracks: dict[int, Sighted] = {}
        """Where each living track was last seen. Replaced whole, so other threads may read it."""
        self._camera, self._sensor, self._storm = camera, sensor, storm
        self._store, self._recorder = store, recorder
        self._incidents, self._suspects = incidents, Suspects()
        self._drones: dict[int, _DroneTrack] = {}
        self._time = 0.0
        self._aimed_at = -SWING_S
        self._clock_offsets: deque[float] = deque(maxlen=TIMED_FRAMES)

    @property
    def awaited(self) -> list[int]:
        """The tracks on which the site may raise an alert without the worker's asking."""
        held_back = (x for x, drone in self._drones.items() if drone.is_held_back)
        return sorted({*held_back, *self._suspects.tracks, *self._incidents.suspicions(self)})

    def update(self, report: FrameReport, aim: Pose | None, armed: bool) -> int:
        """Returns how many alerts it raised."""
        when = time.time() - (time.monotonic() - report.arrived)
        aspect = self._camera.pixel_aspect_of(
            self._camera.name, report.size_wh, report.pixel_aspect
        )
        suspicions = self._incidents.suspicions(self) if report.waits else {}
        report = self._suspects.call(report._replace(pixel_aspect=aspect), suspicions)
        report = self._keep_identified(report)
        found, ages, self._time = report.found, report.ages, report.time
        self._clock_offsets.append(report.arrived - report.time)
        self._recorder.add_tracks(report)
        self._storm.update(len(report.alerts) if armed else 0, time.monotonic())
        places = {track: place for place, track in enumerate(found.track.tolist())}
        self.tracks = self.tracks | {
            track: _sighted(report, place, aim, when) for track, place in places.items()
        }
        for verdict in (*report.alerts, *report.updates):
            since = report.time - ages.get(verdict.track, 0)
            drone = self._drones.setdefault(verdict.track, _DroneTrack(since, verdict))
            drone.verdict = verdict
            if drone.told:
                self._recorder.take_pictures(alert_id_of(drone.told), report, verdict.track)
                drone.told = self._event(drone, "alert_update", when)
                self._store.append(drone.told)
        due = [
            drone
            for track, drone in self._drones.items()
            if track in places and self._is_due(drone)
        ]
        new = {drone.verdict.track: self._event(drone, "alert", when) for drone in due if armed}
        asked_at = time.monotonic()
        if len(found):
            self._report_tracks(report, new, aim)
        for alert in new.values():
            self._raise(alert, report, asked_at)
        for track in sorted(self._drones.keys() - ages.keys()):
            self._end(track, "lost from view", when)
        self.tracks = {track: sighted for track, sighted in self.tracks.items() if track in ages}
        return len(new)

    def end_all(self, reason: str) -> None:
        for track in list(self._drones):
            self._end(track, reason, time.time())
        self.tracks = {}

    def _keep_identified(self, report: FrameReport) -> FrameReport:
        """A drone stays identified until it is withdrawn, or some outlets would miss its news."""
        sure = [x for x, drone in self._drones.items() if drone.verdict.certainty == "identified"]
        if not sure:
            return report
        found = report.found
        is_sure = np.isin(found.track, sure) & (found.label == "drone")
        found = replace(found, certainty=np.where(is_sure, "identified", found.certainty))
        updates = [x for x in report.updates if x.track not in sure or x.label != "drone"]
        return report._replace(found=found, updates=updates)

    def _is_due(self, drone: _DroneTrack) -> bool:
        if not drone.is_held_back:
            return False
        needs_proof = self._storm.is_storm and drone.verdict.certainty == "possible"
        return not needs_proof or self._time - drone.since >= STORM_PROOF_S

    def _report_tracks(self, report: FrameReport, new: dict[int, Event], aim: Pose | None) -> None:
        """A drone without an alert, as on a disarmed camera, only helps to locate the others."""
        found = report.found
        told = {track: drone.told for track, drone in self._drones.items() if drone.told} | new
        is_drone, has_alert = found.label == "drone", np.isin(found.track, list(told))
        found = replace(found, label=np.where(is_drone & ~has_alert, "unknown", found.label))
        alerts = {x: alert_id_of(told[x]) for x in found.track[is_drone & has_alert].tolist()}
        # Frames arrive in bursts, so the one that came soonest says best when they were taken.
        when = report.time + min(self._clock_offsets)
        xyxy, size_wh = in_square_pixels(found.xyxy, report.size_wh, report.pixel_aspect)
        found = replace(found, xyxy=xyxy)
        if self._camera.ptz:
            self._aimed_at = report.time if aim else self._aimed_at
            if not (aim or new) and report.time - self._aimed_at < SWING_S:
                return
            found, size_wh = on_panorama(found, size_wh, aim or UNAIMED), PANORAMA_WH
        seen = TrackedFrame(self._camera.name, self, when, found, size_wh, not aim, alerts)
        self._incidents.observe(seen, [alert["id"] for alert in new.values()])

    def _raise(self, alert: Event, report: FrameReport, asked_at: float) -> None:
        drone = self._drones[alert["track"]]
        # The pictures come first, so that whoever gets the event can fetch them.
        self._recorder.take_pictures(alert["id"], report, alert["track"], is_first=True)
        with self._incidents.incident_of(alert["id"], asked_at) as incident:
            self._store.append(
                {**alert, **findings(incident), "incident": incident.id} if incident else alert
            )
        drone.told, drone.raised = alert, self._time
        self._recorder.start(alert["id"], drone.verdict.track, self._time)

    def _event(self, drone: _DroneTrack, kind: Kind, when: float) -> Event:
        verdict, told = drone.verdict, drone.told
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
        drone = self._drones.pop(track)
        if drone.told:
            last_seen = self.tracks.get(track, Sighted())
            duration_s = self._time - drone.raised
            self._store.append(track_end(drone.told, last_seen, reason, when, duration_s))
            self._recorder.wind_down(alert_id_of(drone.told), self._time)


def track_end(
    told: Event, last_seen: Sighted, reason: str, when: float, duration_s: float
) -> Event:
    """An alert's last event, which repeats its latest one, `told`, with the track's last place."""
    return {
        **told,
        **last_seen,
        **new_event("track_end", told["camera"], told["camera_id"], when),
        "alert": alert_id_of(told),
        "duration": round(max(duration_s, 0), 2),
        "reason": reason,
    }


def box_of(left: float, top: float, right: float, bottom: float) -> Box:
    x, y, w, h = (round(number, 2) for number in (left, top, right - left, bottom - top))
    return Box(x=x, y=y, w=w, h=h)


def _sighted(report: FrameReport, place: int, aim: Pose | None, when: float) -> Sighted:
    found = report.found
    box, size_wh = in_square_pixels(found.xyxy[place], report.size_wh, report.pixel_aspect)
    across, down = (box[:2] + box[2:]) / 2
    azimuth, elevation = aim.bearing(across, down, size_wh) if aim else (None, None)
    return Sighted(
        track=int(found.track[place]),
        label=str(found.label[place]),
        certainty=str(found.certainty[place]) or None,
        reason=str(found.reason[place]),
        last_seen=utc_text(when),
        score=round(float(found.score[place]), 4),
        box=box_of(*found.xyxy[place].tolist()),
        picture_wh=report.size_wh,
        azimuth=azimuth,
        elevation=elevation,
    )
