"""Folds events into incidents, and decides which of them wake people. No other code does.

Cameras say what each track is, and fusion says which tracks are one object and where it flies.
The decision is made here, as each event is stored, so that it holds when fusion is late or fails.
"""

import time
from collections.abc import Callable

from skyspeck.fusion.identity import MOST_ALERTS
from skyspeck.fusion.incidents import LOCATING_S
from skyspeck.live.storage.database import Database
from skyspeck.live.storage.incidents import LARGEST_NUMBER, AlertRow, IncidentRow, Incidents, Search
from skyspeck.outputs.publishers.events import Event, utc_text

RANK = {None: 0, "possible": 1, "identified": 2}


def decide(
    before: IncidentRow,
    label: str,
    certainty: str | None,
    *,
    is_snoozed: bool,
    may_be_another: bool,
) -> tuple[IncidentRow, bool]:
    """Applies the surest alert's verdict to an incident, and returns whether it sounds anew."""
    # If another track takes up an unacknowledged incident, nothing about that track may silence it.
    has_unseen = before.has_unseen or (may_be_another and _needs_a_look(before))
    silenced = None
    if not has_unseen:
        if before.flight:
            silenced = "authorised"
        if certainty != "identified" and before.call_sign:  # ADS-B can be forged.
            label, certainty, silenced = "aircraft", None, "known_aircraft"
        elif certainty != "identified" and before.closer_look:
            label, certainty = before.closer_look, None

    has_changed = may_be_another or RANK[certainty] > RANK[before.certainty]
    # A snooze or a wait for a position keeps an alarm from starting, but stops none.
    if (has_changed or before.silenced) and not before.is_waiting:
        if is_snoozed:
            silenced = silenced or "snoozed"
        if before.may_be_flight and not (before.ended or has_unseen):
            silenced = silenced or "locating"
    is_news = has_changed or bool(certainty and before.silenced and not silenced)

    now = before._replace(
        label=label, certainty=certainty, silenced=silenced, has_unseen=has_unseen
    )
    if is_news and now.acknowledged:  # What a person said covers only what they could see.
        mark = now.mark if now.mark == "drone" else None
        now = now._replace(acknowledged=None, acknowledged_by=None, mark=mark, sounded=None)
    return now, is_news


def _needs_a_look(incident: IncidentRow) -> bool:
    """Whether a person has yet to see it, unless it proves to be an authorised flight."""
    is_put_off = incident.silenced == "locating" and not incident.acknowledged
    return incident.is_waiting or bool(is_put_off and incident.certainty)


class Alarms:
    """Keeps the tables of alerts and incidents. Callers must hold the database's lock."""

    def __init__(self, database: Database, incidents: Incidents) -> None:
        self.is_snoozed: Callable[[str], bool] = lambda _camera_id: False
        self.last: int = database.rows("SELECT ifnull(max(alarm), 0) FROM all_incidents")[0][0]
        """The number of the latest alarm."""
        self._database, self._incidents = database, incidents
        self._locating_since: dict[str, float] = {}

    def fold(self, number: int, event: Event) -> None:
        """Brings the tables up to date with a new event, and writes into it what was decided."""
        if event["event"].startswith("incident_"):
            self._follow_fusion(number, event)
            return
        if event["event"] == "alert":
            incident = self._add_alert(number, event)
        elif alert := self._incidents.alert(event.get("alert", "")):
            incident = self._change_alert(alert, event)
        else:
            return
        event["incident"], event["silenced"] = incident.id, incident.silenced

    def end_snoozes(self) -> bool:
        """What is still in the air when its camera's snooze ends asks for attention after all."""
        query = "SELECT * FROM all_incidents WHERE ended IS NULL AND silenced = 'snoozed'"
        snoozed = [IncidentRow(*row) for row in self._database.rows(query)]
        awake = [x for x in snoozed if not all(map(self.is_snoozed, x.camera_ids.split()))]
        for incident in awake:
            self._settle(incident, utc_text(time.time()))
        return bool(awake)

    def end_locating(self) -> bool:
        """Ends overdue waits for a position, which fusion does itself unless it has stalled."""
        query = "SELECT * FROM all_incidents WHERE ended IS NULL AND silenced = 'locating'"
        found, now = [IncidentRow(*row) for row in self._database.rows(query)], time.monotonic()
        since = self._locating_since = {x.id: self._locating_since.get(x.id, now) for x in found}
        overdue = [x for x in found if now - since[x.id] > LOCATING_S + 1]
        for incident in overdue:
            self._settle(incident._replace(may_be_flight=None), utc_text(time.time()))
        return bool(overdue)

    def end_abandoned(self) -> None:
        """After a restart, ends open incidents without alerts. The others end with their alerts."""
        for incident in self._incidents.search(Search(open=True), LARGEST_NUMBER):
            if not self._incidents.alerts_of(incident.id):
                self._database.put("incidents", incident._replace(ended=incident.time))

    def _add_alert(self, number: int, event: Event) -> IncidentRow:
        incident = self._incident_named(event.get("incident") or event["id"], number, event)
        certainty = event.get("certainty") or "possible"
        alert = AlertRow(number, event["id"], incident.id, event["time"], None, "drone", certainty)
        self._database.put("alerts", alert)
        may_be_another = event.get("gaps", 0) > incident.gaps
        incident = _with_findings(_seen_by(incident, event), event)
        incident = self._settle(incident, event["time"], may_be_another)
        self._pass_mark_on(incident, [alert])
        return incident

    def _change_alert(self, alert: AlertRow, event: Event) -> IncidentRow:
        if event["event"] == "track_end":
            alert = alert._replace(ended=event.get("last_seen", event["time"]))
        else:
            alert = alert._replace(label=event["label"], certainty=event.get("certainty"))
        self._database.put("alerts", alert)
        return self._settle(self._incident_of(alert), event["time"])

    def _follow_fusion(self, number: int, event: Event) -> None:
        incident = self._incident_named(event["incident"], number, event)
        if incident.id != event["incident"]:  # This incident has been merged into another.
            return
        when, has_ended = event["time"], event["event"] == "incident_end"
        may_be_another = event.get("gaps", 0) > incident.gaps
        for alert_id in event.get("alerts", ()):
            if (alert := self._incidents.alert(alert_id)) and alert.incident != incident.id:
                incident = self._take_alert(incident, alert, when, may_be_another)
        incident = _with_findings(incident, event)._replace(is_fused=not has_ended)
        alerts = self._incidents.alerts_of(incident.id)
        if has_ended and any(x.certainty and not x.ended for x in alerts):
            incident = incident._replace(
                flight=None, may_be_flight=None, call_sign=None, closer_look=None
            )
        if not alerts:
            ended = event.get("last_seen", when) if has_ended else None
            incident = _seen_by(incident, event)._replace(ended=ended)
        survivor = self._incidents.get(event.get("merged_into") or "")
        if survivor and survivor.id != incident.id:
            self._settle(self._merge(survivor, incident, may_be_another), when, may_be_another)
            return
        incident = self._settle(incident, when, may_be_another, event)
        event["label"], event["certainty"] = incident.label, incident.certainty
        event["silenced"] = incident.silenced
        if incident.certainty == "identified":
            event["identified_at"] = event.get("identified_at") or when

    def _take_alert(
        self, incident: IncidentRow, alert: AlertRow, when: str, may_be_another: bool
    ) -> IncidentRow:
        """Fusion has filed an alert that was raised without it, or has moved its track."""
        former = self._incident_of(alert)
        # An incident that ended at `MOST_ALERTS` is not merged back, or it would never end.
        if not former.is_fused and len(self._incidents.alerts_of(former.id)) < MOST_ALERTS / 2:
            return self._merge(incident, former, may_be_another)
        self._database.put("alerts", alert._replace(incident=incident.id))
        self._settle(former, when)
        return _seen_by(incident, self._incidents.event_of(alert))

    def _merge(
        self, survivor: IncidentRow, other: IncidentRow, may_be_another: bool
    ) -> IncidentRow:
        """Returns the merged incident, which the caller must still pass to `_settle`."""
        for alert in self._incidents.alerts_of(other.id):
            self._database.put("alerts", alert._replace(incident=survivor.id))
        for merged in (other, *self._incidents.merged_into(other)):
            self._database.put("incidents", merged._replace(merged_into=survivor.id))
        both = survivor, other
        has_unseen = any(x.has_unseen or (may_be_another and _needs_a_look(x)) for x in both)

        def precedence(x: IncidentRow) -> tuple[object, ...]:
            urgency = 0 if x.silenced else RANK[x.certainty]
            if has_unseen:
                return x.is_waiting, _needs_a_look(x), x.has_unseen, x.alarm
            return urgency, bool(x.acknowledged), bool(x.flight), x.alarm > 0, -x.alarm

        # The merged incident keeps the alarm that people already know, unless the other is surer.
        leader, first = max(both, key=precedence), min(both)
        merged = leader._replace(
            number=survivor.number,
            id=survivor.id,
            time=first.time,
            camera_ids=_joined(survivor.camera_ids, *other.camera_ids.split()),
            azimuth=first.azimuth if survivor.azimuth is None else survivor.azimuth,
            mark="drone" if "drone" in (survivor.mark, other.mark) else leader.mark,
            held=survivor.held or other.held,
            gaps=survivor.gaps,
            is_fused=survivor.is_fused,
            has_unseen=has_unseen,
        )
        if not may_be_another:
            self._pass_mark_on(merged, self._incidents.alerts_of(survivor.id))
        return merged

    def _settle(
        self,
        incident: IncidentRow,
        when: str,
        may_be_another: bool = False,
        fusion_event: Event | None = None,
    ) -> IncidentRow:
        """An incident is open while any of its alerts is, and as certain as the surest.

        One without alerts takes its verdict from `fusion_event`, or else stays as it was.
        """
        label, certainty = incident.label, incident.certainty
        if alerts := self._incidents.alerts_of(incident.id):
            ends = [alert.ended for alert in alerts]
            incident = incident._replace(ended=max(filter(None, ends)) if all(ends) else None)
            surest = max(reversed(alerts), key=lambda alert: RANK[alert.certainty])
            label, certainty = surest.label, surest.certainty
        elif fusion_event:
            label, certainty = fusion_event.get("label", "drone"), fusion_event.get("certainty")
        is_snoozed = all(map(self.is_snoozed, incident.camera_ids.split()))
        incident, is_news = decide(
            incident, label, certainty, is_snoozed=is_snoozed, may_be_another=may_be_another
        )
        if is_news:
            self.last += 1
            incident = incident._replace(alarm=self.last)
        if incident.is_waiting:
            incident = incident._replace(sounded=incident.sounded or when)
        self._database.put("incidents", incident)
        return incident

    def _pass_mark_on(self, incident: IncidentRow, alerts: list[AlertRow]) -> None:
        """Gives a marked incident's mark to its other alerts, which show the same object."""
        for alert in alerts:
            if incident.mark and incident.acknowledged and not alert.mark:
                self._database.put("alerts", alert._replace(mark=incident.mark))

    def _incident_named(self, incident_id: str, number: int, event: Event) -> IncidentRow:
        return self._incidents.get(incident_id) or IncidentRow(number, incident_id, event["time"])

    def _incident_of(self, alert: AlertRow) -> IncidentRow:
        return self._incidents.get(alert.incident) or IncidentRow(
            alert.number, alert.incident, alert.time
        )


def _with_findings(incident: IncidentRow, event: Event) -> IncidentRow:
    if "gaps" not in event:  # Fusion did not answer in time.
        return incident
    return incident._replace(
        flight=event.get("flight"),
        may_be_flight=event.get("may_be_flight"),
        call_sign=event.get("call_sign"),
        closer_look=event.get("closer_look"),
        gaps=max(incident.gaps, event["gaps"]),
    )


def _seen_by(incident: IncidentRow, event: Event) -> IncidentRow:
    azimuth = event.get("azimuth") if incident.azimuth is None else incident.azimuth
    camera_ids = _joined(incident.camera_ids, event["camera_id"])
    return incident._replace(camera_ids=camera_ids, azimuth=azimuth)


def _joined(camera_ids: str, *more: str) -> str:
    return f" {' '.join(dict.fromkeys([*camera_ids.split(), *more]))} "
