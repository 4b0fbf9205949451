"""Decides when one recipient gets a message."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Literal

import cv2
import numpy as np
import pymap3d
from pydantic import BaseModel

from skyspeck.fusion.identity import LONGEST_ABSENCE_S
from skyspeck.live.areas import landmarks_of
from skyspeck.live.config.notify import NotifyConfig, Topic
from skyspeck.live.config.site import Site
from skyspeck.live.notifying.troubles import Trouble
from skyspeck.live.notifying.wording import IncidentReport, Wording, rough_duration
from skyspeck.live.outlets import Outlet
from skyspeck.live.storage.descriptions import Descriptions
from skyspeck.live.storage.incidents import IncidentRow
from skyspeck.live.storage.store import Store
from skyspeck.outputs.publishers.events import (
    DeliveryError,
    Event,
    IncidentPosition,
    Publisher,
    unix_time,
)
from skyspeck.outputs.publishers.notify import LeftOut, Message, Recipient

LOCATING_S = 3.0
"""A message waits this long on sites where fusion may yet locate, merge or explain its incident."""
BURSTS = {"possible": 3, "identified": 10}
"""How many messages about new drones may skip the quiet time. Each quiet time earns one back."""
GATHERING_S = 5.0
"""The least time between those messages, so that a flock does not use them all up."""
MOST_STORIES = 3
"""Up to this many identified drones that leave together each get a closing message."""
TROUBLE_LASTS_S = 30.0
"""A trouble, and its end, must hold this long to be told."""
LATE_FROM_S = 120.0
FIRST_RETRY_S, LONGEST_RETRY_S = 2.0, 60.0
"""These are longer than other outlets' pauses, since mail servers lock out frequent tries."""
MOST_REMEMBERED = 500
GONE_AFTER_S = LONGEST_ABSENCE_S + 10
"""A drone that is unseen for this long counts as gone, even if fusion has stalled."""
SETTLED_AFTER_S = 5.0
"""A verdict may waver, so a withdrawal must hold this long to be told."""

log = logging.getLogger(__name__)


class NotifierState(BaseModel):
    """What must outlast a restart. Times are Unix times."""

    version: Literal[1, 2] = 2
    pending: dict[str, float] = {}
    """Each incident that is still to be told, and since when."""
    alarms: list[int] = []
    """The numbers of the latest alarms that were told."""
    told_at: float = 0.0
    bursts_restored_at: dict[str, float] = {}
    """For each certainty, when its whole burst will have been earned back."""
    following: dict[str, bool] = {}
    """Each incident whose outcome is still to be told, and whether it was told as identified."""
    followed_up_at: float = 0.0
    troubles: set[tuple[Topic, str]] = set()
    troubles_told_at: float = 0.0
    left_out: list[LeftOut] = []


class Notifier(Publisher):
    """Sends one recipient's messages. Events only say which incidents to look at.

    A message tells how they stand in the store when it is sent, so it does not depend on fusion,
    and all that waited goes in one message.
    """

    def __init__(
        self,
        name: str,
        rule: NotifyConfig,
        site: Site,
        store: Store,
        troubles: Callable[[], list[Trouble]],
    ) -> None:
        self._name, self._rule, self._site = name, rule, site
        self._recipient, self._wording = Recipient(rule.recipients[name]), Wording(site)
        self._store, self._descriptions, self._troubles = store, Descriptions(store), troubles
        self._state, self._note = NotifierState(), f"notified/{name}"
        self._changing_since: dict[tuple[Topic, str], float] = {}
        self._settled_since: dict[str, float] = {}
        self._retry_at, self._retry_s = 0.0, FIRST_RETRY_S
        self._quiet_s = 60 * rule.quiet_minutes
        is_fused = site.adsb or sum(bool(x.position and x.pose) for x in site.camera) > 1
        self._wait_s = max(60 * rule.unacknowledged_minutes, LOCATING_S if is_fused else 0)

    def resume(self, standing: list[Event]) -> None:
        stored = NotifierState.model_validate(self._store.recall(self._note, {}))
        # A store that has lost its last incidents gives their numbers out again.
        alarms = [alarm for alarm in stored.alarms if alarm <= self._store.alarms.last]
        self._state = stored.model_copy(update={"version": 2, "alarms": alarms})
        self._recipient.resume(stored.left_out)
        self.held_back = len(self._state.pending)

    def wants(self, event: Event) -> bool:
        is_wanted = "incident" in event and "drones" in self._rule.about
        return is_wanted and self._is_within_hours(unix_time(event["time"]))

    def send(self, event: Event) -> None:
        incident, pending = self._store.incidents.get(event["incident"]), self._state.pending
        position = event.get("position")
        # This silence can time out without an event, so the incident must be pending already.
        if incident and incident.silenced == "locating":
            incident = incident._replace(silenced=None)
        if incident and self._is_due(incident) and (not position or self._is_in_area([position])):
            since = pending.get(incident.id, unix_time(event["time"]))
            if self._rule.unacknowledged_minutes and incident.sounded:
                since = max(since, unix_time(incident.sounded))
            if pending.get(incident.id) != since:
                pending[incident.id] = since
                self._save()

    def keep_up(self) -> None:
        """A failure is only a `warning`, so that events are still taken meanwhile."""
        if time.monotonic() < self._retry_at:
            return
        try:
            self._tell_of_drones(time.time())
            self._tell_of_troubles(time.time())
            self._follow_up(time.time())
            self._recipient.keep_up()
            if self._recipient.left_out != self._state.left_out:
                self._save()
        except DeliveryError as error:
            if str(error) != self.warning:
                log.warning("%s: %s; trying again", self._name, error)
            self.warning, self._retry_at = str(error), time.monotonic() + self._retry_s
            self._retry_s = min(2 * self._retry_s, LONGEST_RETRY_S)
        else:
            self.warning, self._retry_s = self._recipient.warning, FIRST_RETRY_S

    def _tell_of_drones(self, now: float) -> None:
        state, get = self._state, self._store.incidents.get
        if 0 <= now - state.told_at < min(GATHERING_S, self._quiet_s):
            return
        waited = (x for x, since in state.pending.items() if not 0 <= now - since < self._wait_s)
        due = {x: found for x in waited if not (found := get(x)) or found.silenced != "locating"}
        possible = (get(x) for x, identified in state.following.items() if not identified)
        news = {x.id: x for x in possible if x and _is_identified(x) and not _is_explained(x)}
        if 0 <= now - state.told_at < self._quiet_s:
            early = [x for x in (*news.values(), *due.values()) if x and self._may_go_early(x, now)]
            if not any(x.id in news or self._is_news(x) for x in early):
                return
        news |= {x.id: x for x in due.values() if x and self._is_news(x)}
        if news:
            due_at = min((state.pending[x] + self._wait_s for x in due), default=now)
            late_s = now - max(due_at, state.told_at + self._quiet_s)
            self._recipient.send(self._message(_ranked([*news.values()], now), late_s))
            state.alarms = [*state.alarms[-MOST_REMEMBERED:], *(x.alarm for x in news.values())]
            certainty = "identified" if any(map(_is_identified, news.values())) else "possible"
            spent_s = self._burst_spent_s(certainty, now) + self._quiet_s
            state.told_at, state.bursts_restored_at[certainty] = now, now + spent_s
            followed = {x.id: sure for name, sure in state.following.items() if (x := get(name))}
            followed |= {x.id: _is_identified(x) for x in news.values() if self._rule.follow_up}
            state.following = dict([*followed.items()][-MOST_REMEMBERED:])
        if news or due:
            state.pending = {x: state.pending[x] for x in state.pending.keys() - due.keys()}
            self._save()

    def _may_go_early(self, incident: IncidentRow, now: float) -> bool:
        """A drone that has only come back after a gap waits, and so uses up no other's burst."""
        certainty, was_identified = incident.certainty, self._state.following.get(incident.id)
        is_repeat = was_identified is not None and was_identified >= _is_identified(incident)
        if not certainty or is_repeat:
            return False
        return self._burst_spent_s(certainty, now) <= (BURSTS[certainty] - 1) * self._quiet_s

    def _burst_spent_s(self, certainty: str, now: float) -> float:
        """How long until the whole burst is earned back, unless the clock has been set back."""
        spent_s = self._state.bursts_restored_at.get(certainty, now) - now
        return spent_s if 0 < spent_s <= (BURSTS[certainty] + 1) * self._quiet_s else 0

    def _message(self, news: list[IncidentRow], late_s: float) -> Message:
        notes, picture = [], None
        if self._state.following.get(news[0].id) is False and _is_identified(news[0]):
            notes.append("You were told of it as a possible drone. It is now identified.")
        elif self._rule.unacknowledged_minutes:
            notes.append(f"Nobody has acknowledged it within {rough_duration(self._wait_s)}.")
        if late_s > LATE_FROM_S:
            notes.append(f"This message could not be sent for {rough_duration(late_s)}.")
        if self._rule.snapshot and (pictured := self._descriptions.brief(news[0])["pictured"]):
            with suppress(OSError):
                picture = self._descriptions.folder(pictured).latest_snapshot.read_bytes()
        title, body, *_ = self._wording.drones(self._reports(news), " ".join(notes))
        return Message(f"Late: {title}" if late_s > LATE_FROM_S else title, body, picture)

    def _follow_up(self, now: float) -> None:
        """Sends closing messages, which have their own quiet time and so delay no alarm."""
        state, steady = self._state, time.monotonic()
        if 0 <= now - state.followed_up_at < self._quiet_s:
            return
        found = {name: self._store.incidents.get(name) for name in state.following}
        # What is still to be told of a drone comes before its end.
        over = {
            name: x
            for name, x in found.items()
            if x and name not in state.pending and _is_over(x, state.following[name], now)
        }
        since = self._settled_since = {x: self._settled_since.get(x, steady) for x in over}
        settled = {x.id: x for name, x in over.items() if steady - since[name] >= SETTLED_AFTER_S}
        if not settled:
            return
        ranked = _ranked([*settled.values()], now)
        drones = [x for x in ranked if _is_identified(x) and not _is_explained(x)]
        # A message has room for one story, so the other drones go in the next ones.
        later = drones[1:] if len(drones) <= MOST_STORIES else []
        told = [x for x in ranked if x not in later]
        story = [] if _is_explained(told[0]) else self._descriptions.story(told[0])
        self._recipient.send(self._wording.follow_up(self._reports(told), story))
        state.following = {
            name: state.following[name] for name, x in found.items() if x and x not in told
        }
        if not later:
            state.followed_up_at = now
        self._save()

    def _tell_of_troubles(self, now: float) -> None:
        state, steady = self._state, time.monotonic()
        sentences = {(x.topic, x.name): x.sentence for x in self._troubles() if self._is_wanted(x)}
        changed = sentences.keys() ^ state.troubles
        since = self._changing_since = {x: self._changing_since.get(x, steady) for x in changed}
        lasting = sorted(x for x in changed if steady - since[x] >= TROUBLE_LASTS_S)
        is_quiet = 0 <= now - state.troubles_told_at < self._quiet_s
        if lasting and not is_quiet and self._is_within_hours(now):
            begun = [sentences[x] for x in lasting if x in sentences]
            mended = [name for topic, name in lasting if (topic, name) not in sentences]
            self._recipient.send(self._wording.troubles(begun, mended))
            state.troubles, state.troubles_told_at = state.troubles ^ set(lasting), now
            self._save()

    def _save(self) -> None:
        self.held_back, self._state.left_out = len(self._state.pending), self._recipient.left_out
        self._store.remember(self._note, self._state.model_dump(mode="json"))

    def _is_within_hours(self, when: float) -> bool:
        hours, moment = self._rule.hours, datetime.fromtimestamp(when, self._site.timezone)
        return hours is None or any(each.include(moment) for each in hours)

    def _is_wanted(self, trouble: Trouble) -> bool:
        rule = self._rule
        if trouble.topic == "cameras" and rule.cameras and trouble.name not in rule.cameras:
            return False
        return trouble.topic in rule.about and trouble.name != self._name

    def _is_due(self, incident: IncidentRow) -> bool:
        """Whether its alarm is of the kind that the rule asks for, and has not been told."""
        rule = self._rule
        if incident.alarm in self._state.alarms or incident.silenced:
            return False
        is_answered = rule.unacknowledged_minutes and incident.acknowledged
        if is_answered or incident.mark not in (None, "drone"):
            return False
        return incident.certainty in ("identified", rule.certainty or self._site.certainty)

    def _is_news(self, incident: IncidentRow) -> bool:
        if not self._is_due(incident):
            return False
        cameras = set(self._rule.cameras)
        if cameras and cameras.isdisjoint(self._descriptions.brief(incident)["cameras"]):
            return False
        if not self._rule.area:
            return True
        # It may have crossed the area while its message waited, or before a gap.
        paths = self._paths(incident)
        return any(map(self._is_in_area, paths if incident.has_unseen else paths[-1:]))

    def _is_in_area(self, positions: list[IncidentPosition]) -> bool:
        """A drone without a position counts as inside, since a bearing cannot show otherwise."""
        area = self._rule.area
        return not (area and positions) or any(_may_be_inside(x, area) for x in reversed(positions))

    def _reports(self, incidents: list[IncidentRow]) -> list[IncidentReport]:
        landmarks, reports = landmarks_of(self._site, self._store), []
        for incident in incidents:
            stored, live = self._descriptions.brief(incident), self._live(incident)
            position, bearings = (live["position"], live["bearings"]) if live else (None, [])
            at, cameras = next(reversed(self._paths(incident)[-1]), None), stored["cameras"]
            place = (
                landmarks.place(at["latitude"], at["longitude"], at["error"], cameras) if at else ""
            )
            is_live = not incident.ended and (position is not None or at is None)
            bearings = bearings or stored["bearings"]
            reports.append(IncidentReport(incident, cameras, at, place, bearings, is_live))
        return reports

    def _live(self, incident: IncidentRow) -> Event | None:
        return next((x for x in self.live_incidents() if x["incident"] == incident.id), None)

    def _paths(self, incident: IncidentRow) -> list[list[IncidentPosition]]:
        """Its positions, in a new list after each gap, since it may be something else by then."""
        events = [*(x for _, x in self._store.events_about(incident.id)), self._live(incident)]
        paths: list[list[IncidentPosition]] = [[] for _ in range(incident.gaps + 1)]
        for event in events:
            if event and (position := event.get("position")):
                paths[min(event.get("gaps", 0), incident.gaps)].append(position)
        return paths


def notifiers_of(
    site: Site, store: Store, troubles: Callable[[], list[Trouble]]
) -> Iterator[Outlet]:
    for rule in site.notify:
        for name in rule.recipients:
            yield Outlet(name, Notifier(name, rule, site, store, troubles), "possible", site)


def _ranked(news: list[IncidentRow], now: float) -> list[IncidentRow]:
    """Ranks by certainty, then by how few others its cameras see, then by time in view."""
    crowds = Counter((x.certainty, x.camera_ids) for x in news)

    def weight(x: IncidentRow) -> tuple[float, ...]:
        seen_s = (unix_time(x.ended) if x.ended else now) - unix_time(x.time)
        return _is_identified(x), -crowds[x.certainty, x.camera_ids], not x.ended, seen_s, x.number

    return sorted(news, key=weight, reverse=True)


def _is_identified(incident: IncidentRow) -> bool:
    return incident.certainty == "identified"


def _is_explained(incident: IncidentRow) -> bool:
    is_dismissed = incident.mark not in (None, "drone")
    return is_dismissed or not incident.certainty or incident.silenced == "authorised"


def _is_over(incident: IncidentRow, was_identified: bool, now: float) -> bool:
    if _is_explained(incident):
        return True
    if not incident.ended or _is_identified(incident) > was_identified:
        return False
    return not incident.is_fused or abs(now - unix_time(incident.ended)) > GONE_AFTER_S


def _may_be_inside(at: IncidentPosition, area: list[tuple[float, float]]) -> bool:
    latitudes, longitudes = np.transpose(area)
    east, north, _ = pymap3d.geodetic2enu(
        latitudes, longitudes, 0, at["latitude"], at["longitude"], 0
    )
    corners = np.transpose([east, north]).astype(np.float32, order="C")
    return cv2.pointPolygonTest(corners, (0, 0), True) >= -at["error"]
