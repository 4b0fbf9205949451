"""The real parts of `watch` in one thread, with scripted tracks and a clock that a test moves."""

import time
from dataclasses import dataclass
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
from fusion_sites import LENS, film

from skyspeck import Tracks
from skyspeck.core.detections import Detections
from skyspeck.core.frames import Frame
from skyspeck.core.tracks import TOO_FAR, Alert, Track
from skyspeck.live.cameras.alerts import AlertKeeper, StormGauge
from skyspeck.live.cameras.worker.reporter import report_of
from skyspeck.live.config.site import Site
from skyspeck.live.notifying.wording import Wording
from skyspeck.live.storage.incidents import Search
from skyspeck.live.supervisor import Supervisor
from skyspeck.live.worker import Worker
from skyspeck.outputs.publishers.notify import Recipient
from skyspeck.pipeline.camera import FrameResult

FPS, BOOTED_S = 5, 1000
PIXELS = np.broadcast_to(np.uint8(0), LENS.size_wh[::-1])
GUARDS = {"name": "Guards", "url": "json://127.0.0.1:1"}
MANAGER = GUARDS | {"name": "Manager", "unacknowledged_minutes": 2}


def site_of(cameras, **tables):
    described = [
        {"name": x.name, "source": "rtsp://127.0.0.1:1", "sensor": "thermal"}
        | {"latitude": x.latitude, "longitude": x.longitude, "altitude": x.altitude}
        | x.pose._asdict()
        | {"lens": x.pose.lens._asdict()}
        for x in cameras
    ]
    return Site.model_validate({"camera": described, "notify": [GUARDS, MANAGER], **tables})


@dataclass
class Scripted:
    """One camera's track of a `thing`, with its place in each frame that shows it."""

    thing: object
    camera: str
    number: int
    places: dict
    verdicts: dict
    """From each age in seconds on: `possible`, `identified`, `speck`, or another label."""
    told: str | None = None

    def verdict_in(self, frame):
        age = (frame - next(iter(self.places))) / FPS
        return self.verdicts[max(since for since in self.verdicts if since <= age)]


class Rehearsal:
    """Times are seconds since the start. Nothing is sent: `messages` and `follow_ups` would be."""

    def __init__(self, site, state, monkeypatch):
        self.start, self.now, self.clock_error, self.frame = round(time.time()), 0.0, 0.0, 0
        self.tracks, self.messages, self.lateness, self.is_fusing = [], [], {}, True
        self._state, self._covered, self.follow_ups = state, None, []
        monkeypatch.setattr(time, "monotonic", lambda: BOOTED_S + self.now)
        monkeypatch.setattr(time, "time", lambda: self.start + self.now + self.clock_error)
        monkeypatch.setattr(Worker, "start", lambda _: None)
        monkeypatch.setattr("skyspeck.live.supervisor.load_all", Mock())
        monkeypatch.setattr("skyspeck.live.dispatcher.IDLE_S", 0)
        monkeypatch.setattr("skyspeck.live.incidents.ANSWER_WITHIN_S", 0)
        monkeypatch.setattr(Recipient, "send", lambda _, message: self._receive(message))
        word = Wording.drones

        def drones(wording, reports, delay):
            self._covered = [report.incident for report in reports]
            return word(wording, reports, delay)

        monkeypatch.setattr(Wording, "drones", drones)
        self._begin(site)

    def cross(self, camera, since, seconds, xy, speed=0, verdicts="possible", thing=None):
        """Scripts a track that moves to the right, in pixels a second."""
        frames = range(round(since * FPS), round((since + seconds) * FPS))
        places = {n: np.add(xy, (speed * (n / FPS - since), 0)) for n in frames}
        self._script(thing, camera, places, verdicts)

    def fly(self, cameras, flight, since, seconds, verdicts="identified", thing=None):
        """Scripts each camera's track of a flight, for as long as it is in the picture."""
        first = round(since * FPS)

        def at_frames(times):  # `film` starts at any time within a frame.
            return flight((np.floor(times * FPS) + first) / FPS)

        for camera in cameras:
            times, found, _ = film(camera, [at_frames], seconds, FPS).rows
            frames = (first + np.floor(times * FPS)).astype(int).tolist()
            places = dict(zip(frames, found.centre_xy, strict=True))
            self._script(thing, camera.name, places, verdicts)

    def run_to(self, seconds):
        while self.now < seconds - 1e-6:
            self.frame += 1
            self.now = self.frame / FPS
            for name, keeper in self.keepers.items():
                while self._shown[name] <= self.frame - FPS * self.lateness.get(name, 0):
                    result = self._result(name, self._shown[name])
                    self._shown[name] += 1
                    if result.tracks or keeper.tracks:
                        self.show(name, result)
            self.fuse()
            if self.frame % FPS == 0:
                self.supervisor.store.keep_up()
                self._dispatch()

    def show(self, name, result):
        camera = self.supervisor.cameras[name]
        report = report_of(result, BOOTED_S + result.frame.time)._replace(waits=True)
        self.keepers[name].update(report, camera.config.pose, camera.is_armed)

    def fuse(self):
        if self.is_fusing:
            self.service._wake.set()
            self.service.step()

    def kill_and_restart(self):
        self.supervisor._folder_lock.close()
        for track in self.tracks:
            track.told = None
        self._begin(self.supervisor.site)

    def events(self, *kinds):
        return [x for _, x in self.store.events_after(0, 10**6) if x["event"] in kinds]

    def incidents(self, **search):
        """The oldest first."""
        return self.store.incidents.search(Search(**search), 10**6)[::-1]

    def things_in(self, incident):
        alerts = self.store.alerts_of(incident.id)
        return {self.tracks[alert.event["track"]].thing for alert in alerts}

    def titles(self, recipient="Guards"):
        return [x.title for x in self.messages if x.recipient == recipient]

    def _begin(self, site):
        self.supervisor = supervisor = Supervisor(site, self._state)
        self.store, self.controls = supervisor.store, supervisor.controls
        self.service, observe = supervisor.incidents, supervisor.incidents.observe
        self.store.database.rows("PRAGMA synchronous = OFF")
        self.service.observe = lambda seen, new: (observe(seen, new), new and self.fuse())
        supervisor.start()
        self.keepers = {
            x.id: AlertKeeper(x, x.sensor, self.store, Mock(), StormGauge(), self.service)
            for x in site.camera
        }
        self._shown = dict.fromkeys(self.keepers, self.frame)

    def _script(self, thing, camera, places, verdicts):
        verdicts = verdicts if isinstance(verdicts, dict) else {0: verdicts}
        if places:
            self.tracks.append(Scripted(thing, camera, len(self.tracks), places, verdicts))

    def _result(self, camera, n):
        frame, found, tracks, alerts, updates = (
            Frame(PIXELS, n, n / FPS),
            Detections.of(),
            [],
            [],
            [],
        )
        for track in (x for x in self.tracks if x.camera == camera and n in x.places):
            verdict, xyxy = track.verdict_in(n), np.add.outer((-4, 4), track.places[n]).ravel()
            is_drone = verdict in ("possible", "identified")
            label, certainty = ("drone", verdict) if is_drone else (verdict, "")
            label, reason = ("unknown", TOO_FAR) if verdict == "speck" else (label, "")
            found += Detections.of(xyxy, [1], label, track.number, certainty, reason)
            tracks.append(Track(track.number, xyxy, age=(n - next(iter(track.places))) / FPS))
            if verdict != track.told and (is_drone or track.told):
                alert = Alert(track.number, frame.time, xyxy, 1, label, certainty, "")
                (updates if track.told else alerts).append(alert)
                track.told = verdict
        return FrameResult(frame, found, Tracks(tracks), alerts, updates, found, None, "")

    def _dispatch(self):
        for dispatcher in self.supervisor.dispatchers:
            if dispatcher.name.startswith("notify"):
                self._recipient = dispatcher.name.removeprefix("notify ")
                dispatcher.step()

    def _receive(self, message):
        if not message.is_bad_news:
            sent = {"recipient": self._recipient, "time": self.now}
            self.follow_ups.append(SimpleNamespace(**message._asdict(), **sent))
            return
        told = {thing: x.certainty for x in self._covered[::-1] for thing in self.things_in(x)}
        sent = {"recipient": self._recipient, "time": self.now, "told": told}
        self.messages.append(SimpleNamespace(**message._asdict(), **sent))
