"""From the cameras' tracks to `incident_start`, `incident_update` and `incident_end` events."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, cast

from skyspeck.core.detections import Detections
from skyspeck.core.tracks import TOO_FAR
from skyspeck.fusion.adsb import Aircraft, read_aircraft
from skyspeck.fusion.authorised import AuthorisedFlight
from skyspeck.fusion.cameras import Camera
from skyspeck.fusion.identity import LONGEST_LOSS_S
from skyspeck.fusion.incidents import STEPS_A_SECOND, Fusion, Glimpse, Incident, Position, Speck
from skyspeck.fusion.landmarks import Landmarks
from skyspeck.fusion.story import Episode, story_of
from skyspeck.live.areas import landmarks_of
from skyspeck.live.config.site import Site
from skyspeck.live.controls import Controls
from skyspeck.live.storage.store import Store
from skyspeck.live.worker import Worker
from skyspeck.outputs.publishers.events import (
    Bearing,
    Chapter,
    Event,
    Findings,
    IncidentPosition,
    Kind,
    new_event,
    new_id,
    unix_time,
    utc_text,
)

ANSWER_WITHIN_S = 0.1
"""The longest that an alert waits to learn its incident."""
STALLED_AFTER_S = 2.0
POSITION_EVERY_S = 5.0
MOST_WAITING_FRAMES = 4000
TRAFFIC_EVERY_S = 1.0
OPEN_KINDS = "incident_start", "incident_update"
CUT_SHORT = "Skyspeck stopped while following it, and what it did after this was not recorded."
NEWS = "cameras", "label", "certainty", "silenced", *Findings.__annotations__
"""A change in any of these keys makes an `incident_update` at once."""


class TrackedFrame(NamedTuple):
    """One frame's tracks."""

    camera: str
    connection: object
    """Track numbers start afresh when it changes."""
    time: float
    """It is `time.monotonic`, so that setting the machine's clock breaks no flight."""
    detections: Detections
    size_wh: tuple[int, int]
    has_moved: bool
    alerts: Mapping[int, str]
    """The alert of each of these tracks that is called a drone."""


class OpenIncident(NamedTuple):
    """An open incident, with the last event that was stored about it, and when."""

    event: Event
    time: float
    incident: Incident
    """The incident as it stands now, which may be later than the event."""
    position: Position | None
    """The last position that it had."""


class IncidentService(Worker):
    """Runs fusion in a thread of its own, so that fusing holds up no camera."""

    _site: Site
    _placements: list[Camera]
    _fusion: Fusion
    _landmarks: Landmarks
    _heard: list[Aircraft]

    def __init__(self, site: Site, store: Store, controls: Controls) -> None:
        super().__init__("Incidents")
        self.site = site
        """A reload may replace it at any time."""
        self.traffic = TrafficFeed(self)
        self._store, self._controls = store, controls
        self._frames: deque[TrackedFrame] = deque(maxlen=MOST_WAITING_FRAMES)
        self._unstored: dict[str, Future[Incident]] = {}
        """New alerts whose events are not yet stored, each with its incident once that is known."""
        self._unfiled: set[str] = set()
        """New alerts that fusion has not yet been given."""
        self._wake = threading.Event()
        self._open: dict[str, OpenIncident] = {}
        self._specks: list[tuple[object, Speck]] = []
        """Each has its connection. This and `_open` are replaced whole, for other threads."""
        self._start_afresh()
        store.story_so_far = self._story_so_far

    def observe(self, frame: TrackedFrame, new_alerts: list[str]) -> None:
        self._unstored.update({alert_id: Future() for alert_id in new_alerts})
        self._unfiled.update(new_alerts)
        self._frames.append(frame)
        if new_alerts:
            self._wake.set()

    @contextmanager
    def incident_of(self, alert_id: str, asked_at: float) -> Iterator[Incident | None]:
        """A new alert's incident, if known in time. Its events wait until the block ends."""
        incident = None
        with suppress(TimeoutError):
            is_working = not self.fault and self.unanswered_s < STALLED_AFTER_S
            wait_s = asked_at + ANSWER_WITHIN_S - time.monotonic() if is_working else 0
            incident = self._unstored[alert_id].result(max(wait_s, 0))
        try:
            yield incident
        finally:
            del self._unstored[alert_id]
            self._wake.set()

    def live(self) -> list[Event]:
        """Each open incident as it stands now: an `incident_update` with a `trail`, not stored."""
        epoch, live = self._fusion.epoch, []
        for last, _, incident, _ in self._open.values():
            event = self._event("incident_update", last, incident, epoch + incident.time)
            event["trail"] = _trail(incident, epoch)
            live.append(event)
        return live

    def specks(self) -> list[Event]:
        """The tracks that are too far to tell, in the form of `live` incidents. None is stored."""
        epoch, cameras, specks = self._fusion.epoch, self._cameras, []
        for _, speck in self._specks:
            if camera := cameras.get(speck.bearing.camera):
                specks.append(_speck_event(speck, camera.id, epoch))
        return specks

    def worth_a_look(self) -> list[Event]:
        """The incidents and unexplained specks that a pan-tilt head may turn to."""
        return [*self.live(), *(x for x in self.specks() if not x["call_sign"])]

    def suspicions(self, connection: object) -> dict[int, str]:
        """The connection's specks that the site takes for possible drones, and why."""
        return {x.track: x.suspicion for of, x in self._specks if of is connection and x.suspicion}

    def read_landmarks(self) -> None:
        """Call it when an area has been drawn or erased."""
        self._landmarks = landmarks_of(self.site, self._store)

    def end_abandoned(self, last: Event) -> None:
        """Ends an incident that a killed `watch` left open, given its last event."""
        incident_id, store = last["incident"], self._store
        events = [x for _, x in store.events_about(incident_id) if x["event"] in OPEN_KINDS]
        incident, end = _rebuilt(events or [last]), last.copy()
        end.update(new_event("incident_end", last["camera"], last["camera_id"], time.time()))
        end["alerts"] = [alert.id for alert in store.incidents.alerts_of(incident_id)]
        end["trail"], end["heights"] = _trail(incident, 0), [x.height for x in incident.trail]
        end["story"] = _chapters(story_of(incident, self._landmarks), 0)
        end["story"].append(Chapter(time=last["time"], kind="last", text=CUT_SHORT))
        store.append(end)

    def stop(self) -> None:
        super().stop()
        self._wake.set()

    def run(self) -> None:
        super().run()
        self._end_all()

    def step(self) -> None:
        self._wake.wait(1 / STEPS_A_SECOND)
        self._wake.clear()
        self.fuse()

    def fuse(self) -> None:
        """Takes the frames that wait, and tells what has changed."""
        if self._site is not self.site:
            if [x.for_fusion(x.name) for x in self.site.camera] != self._placements:
                self._start_afresh()
            self._site = self.site
            self.read_landmarks()
        fusion, site, now = self._fusion, self._site, time.monotonic()
        fusion.epoch = time.time() - now
        fusion.authorised_flights = [
            *(flight.flight(site.timezone) for flight in site.authorised),
            *(
                AuthorisedFlight(
                    x.name,
                    x.start.timestamp(),
                    x.end.timestamp(),
                    x.latitude,
                    x.longitude,
                    x.radius,
                )
                for x in self._controls.flights(time.time())
            ),
        ]
        if (aircraft := self.traffic.aircraft) is not self._heard:
            fusion.hear(aircraft)
            self._heard = aircraft
        for _ in range(len(self._frames)):
            self._take(self._frames.popleft(), now)
        ended = [incident for incident in fusion.advance(now) if incident.has_ended]
        self._specks = [(self._connections[x.bearing.camera], x) for x in fusion.specks()]
        live = [x for x in fusion.live() if not any(alert in self._unstored for alert in x.alerts)]
        # In this order, a merged incident ends between the start and the update of the one that it
        # joins.
        new, continuing = (
            [x for x in live if (x.id in self._open) == is_so] for is_so in (False, True)
        )
        for incident in (*new, *ended, *continuing):
            self._publish(incident, now)

    def _recover(self, error: Exception, pause_s: float) -> None:
        super()._recover(error, pause_s)
        self._frames.clear()
        with suppress(Exception):  # The next step fails too, and shows why.
            self._start_afresh()

    def _start_afresh(self) -> None:
        """Drones that are still in view get new incidents."""
        self._end_all()
        site = self._site = self.site
        self._placements = [camera.for_fusion(camera.name) for camera in site.camera]
        self._cameras = {camera.name: camera for camera in site.camera}
        self._fusion = Fusion(self._placements, lambda _: self._next_id or new_id(time.time()))
        self.read_landmarks()
        self._next_id: str | None = None
        self._connections: dict[str, object] = {}
        self._heard, self._specks = self.traffic.aircraft, []

    def _end_all(self) -> None:
        for known in self._open.values():
            self._publish(known.incident._replace(has_ended=True), time.monotonic())

    def _take(self, seen: TrackedFrame, now: float) -> None:
        fusion, camera = self._fusion, seen.camera
        if camera not in self._cameras:
            return
        if self._connections.get(camera) is not seen.connection:
            self._connections[camera] = seen.connection
            fusion.restart(camera)
        fusion.observe(camera, seen.time, seen.detections, seen.size_wh, has_moved=seen.has_moved)
        is_stale = now - seen.time > LONGEST_LOSS_S / 2  # Its incident would end at once.
        for track, alert_id in seen.alerts.items():
            is_new = alert_id in self._unfiled
            if is_new or not (is_stale or fusion.has_incident(camera, track)):
                # A new incident takes its first alert's id, which that alert also names if its wait
                # times out.
                self._next_id = alert_id if is_new else None
                incident = fusion.alert(camera, track, alert_id, self._dismissed())
                self._next_id = None
                self._unfiled.discard(alert_id)
                if answer := self._unstored.get(alert_id):
                    answer.set_result(incident)

    def _dismissed(self) -> list[str]:
        """The open incidents that a person has marked as no drone."""
        stored = map(self._store.incidents.get, self._open)
        return [x.id for x in stored if x and x.mark not in (None, "drone")]

    def _publish(self, incident: Incident, now: float) -> None:
        known = self._open.get(incident.id) or self._start(incident, now)
        position = incident.position or known.position
        if incident.has_ended:
            last_seen = incident._replace(position=position)
            end = self._event("incident_end", known.event, last_seen, time.time())
            end["trail"] = _trail(incident, self._fusion.epoch)
            seen_at = incident.glimpses[-1].time if incident.glimpses else incident.time
            end["last_seen"] = utc_text(self._fusion.epoch + seen_at)
            end["heights"] = [position.height for position in incident.trail]
            end["story"] = [] if incident.merged_into else self._story(last_seen)
            self._store.append(end)
            self._open = {name: x for name, x in self._open.items() if name != incident.id}
            return
        if update := self._update(known, incident, now):
            self._store.append(update)
            known = known._replace(event=update, time=now)
        self._open = self._open | {
            incident.id: known._replace(incident=incident, position=position)
        }

    def _start(self, incident: Incident, now: float) -> OpenIncident:
        first = self._cameras[incident.cameras[0]].event("incident_start", time.time())
        first["label"], first["certainty"] = incident.label, incident.certainty
        first["identified_at"] = first["silenced"] = None
        start = self._event(
            "incident_start", first, incident._replace(merged_into=None), time.time()
        )
        self._store.append(start)
        return OpenIncident(start, now, incident, incident.position)

    def _update(self, known: OpenIncident, incident: Incident, now: float) -> Event | None:
        """The event that tells what has changed since `known`, if anything has."""
        last, stored = known.event, self._store.incidents.get(incident.id)
        event = self._event("incident_update", last, incident, time.time())
        if stored and stored.id == incident.id:
            event["label"], event["certainty"] = stored.label, stored.certainty
            event["silenced"] = stored.silenced
        # To an outlet for identified drones, that update is the start, and so lists every alert.
        if last["identified_at"] or event["certainty"] != "identified":
            event["alerts"] = [x for x in incident.alerts if x not in known.incident.alerts]
        is_due = now - known.time >= POSITION_EVERY_S or not known.position
        has_moved = is_due and event["position"] != last["position"]
        is_news = event["alerts"] or any(event.get(key) != last.get(key) for key in NEWS)
        return event if has_moved or is_news else None

    def _story_so_far(self, incident_id: str) -> list[Chapter]:
        known = self._open.get(incident_id)
        return self._story(known.incident._replace(position=known.position)) if known else []

    def _story(self, incident: Incident) -> list[Chapter]:
        return _chapters(story_of(incident, self._landmarks), self._fusion.epoch)

    def _event(self, kind: Kind, last: Event, incident: Incident, when: float) -> Event:
        """Copies the label, certainty and silence from `last`, since the store decides them."""
        at = incident.position
        return {
            **last,
            **new_event(kind, last["camera"], last["camera_id"], when),
            **findings(incident),
            "incident": incident.id,
            "cameras": list(incident.cameras),
            "alerts": list(incident.alerts),
            "position": _position(at) if at else None,
            "place": self._landmarks.place(at.latitude, at.longitude, at.error, incident.cameras)
            if at
            else None,
            "bearings": [
                Bearing(camera=x.camera, azimuth=x.azimuth, elevation=x.elevation)
                for x in incident.bearings
            ],
            "merged_into": incident.merged_into,
        }


class TrafficFeed(Worker):
    """Reads the ADS-B feed in a thread of its own, since a receiver may take seconds to answer."""

    def __init__(self, service: IncidentService) -> None:
        super().__init__("Known aircraft")
        self.aircraft: list[Aircraft] = []
        self._service = service

    def step(self) -> None:
        if adsb := self._service.site.adsb:
            self.aircraft = read_aircraft(adsb.source, time.time())
        self._report(None)
        self._stopping.wait(TRAFFIC_EVERY_S)


def findings(incident: Incident) -> Findings:
    return Findings(
        gaps=incident.gaps,
        flight=incident.flight,
        may_be_flight=incident.may_be_flight,
        call_sign=incident.call_sign,
        closer_look=incident.closer_look,
    )


def _rebuilt(events: list[Event]) -> Incident:
    """Rebuilds a flight from its stored events, with Unix times.

    Bearings are stored too seldom to show a gap or a hover, so only the first one is used.
    """
    first, last = events[0], events[-1]
    start, end = unix_time(first["time"]), unix_time(last["time"])
    trail = tuple(
        Position(unix_time(event["time"]), **at)
        for event in events
        if (at := cast(dict[str, Any], event.get("position")))
    )
    glimpse = Glimpse(start, first["camera"], None)
    for bearing in first["bearings"][:1]:
        glimpse = Glimpse(start, bearing["camera"], (bearing["azimuth"], bearing["elevation"]))
    glimpses = glimpse, Glimpse(end, last["camera"], None)
    return Incident(
        last["incident"], end, start, tuple(last["cameras"]), trail=trail, glimpses=glimpses
    )


def _chapters(story: list[Episode], epoch: float) -> list[Chapter]:
    return [Chapter(time=utc_text(epoch + x.time), kind=x.kind, text=x.text) for x in story]


def _speck_event(speck: Speck, camera_id: str, epoch: float) -> Event:
    camera, azimuth, elevation = speck.bearing
    return {
        **new_event("incident_update", camera, camera_id, epoch + speck.time),
        "incident": f"{camera_id}/{speck.track}",
        "track": speck.track,
        "label": "unknown",
        "reason": TOO_FAR,
        "call_sign": speck.call_sign,
        "position": _position(speck.position) if speck.position else None,
        "bearings": [Bearing(camera=camera, azimuth=azimuth, elevation=elevation)],
    }


def _position(at: Position) -> IncidentPosition:
    return IncidentPosition(
        latitude=at.latitude,
        longitude=at.longitude,
        altitude=at.altitude,
        error=at.error,
        height=at.height,
        speed=at.speed,
        course=at.course,
        climb=at.climb,
    )


def _trail(incident: Incident, epoch: float) -> list[list[float | None]]:
    return [
        [round(epoch + x.time, 3), x.latitude, x.longitude, x.altitude, x.error]
        for x in incident.trail
    ]
