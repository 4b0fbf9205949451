"""The present state of every alert and incident, folded from their events, and the search of it.

Times are UTC texts as events have them, which sort as the times do.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from skyspeck.live.storage.database import Database
from skyspeck.outputs.publishers.events import Event

Mark: TypeAlias = Literal["drone", "bird", "aircraft", "ground", "nothing"]
LARGEST_NUMBER = 2**63 - 1
SWARM_REACH = 200
"""Among how many earlier incidents the first of a swarm is looked for."""
WAITING = "acknowledged IS NULL AND certainty NOT NULL AND silenced IS NULL"


class AlertRow(NamedTuple):
    number: int
    id: str
    incident: str
    time: str
    ended: str | None
    label: str
    certainty: str | None
    mark: Mark | None


class Incident(NamedTuple):
    number: int
    """That of its first event."""
    id: str
    time: str
    ended: str | None = None
    camera_ids: str = " "
    """Each with a space on either side."""
    azimuth: float | None = None
    """In which it was first seen."""
    label: str = "drone"
    certainty: str | None = "possible"
    """None once withdrawn."""
    silenced: str | None = None
    merged_into: str | None = None
    acknowledged: str | None = None
    acknowledged_by: str | None = None
    mark: Mark | None = None
    held: bool = False

    @property
    def is_waiting(self) -> bool:
        """Whether it still asks for someone's attention. `WAITING` says the same in SQL."""
        return bool(self.certainty and not self.acknowledged and not self.silenced)


@dataclass(frozen=True, slots=True)
class Search:
    """None leaves a key open."""

    since: str | None = None
    until: str | None = None
    camera: str | None = None
    certainty: Literal["identified", "possible", "withdrawn"] | None = None
    mark: Mark | Literal["none"] | None = None
    acknowledged: bool | None = None
    waiting: bool | None = None
    open: bool | None = None
    held: bool | None = None

    def as_sql(self) -> tuple[str, list[object]]:
        """A condition and its values."""
        compared = {
            "time >= ?": self.since,
            "time < ?": self.until,
            "instr(camera_ids, ?)": self.camera and f" {self.camera} ",
            "ifnull(certainty, 'withdrawn') = ?": self.certainty,
            "ifnull(mark, 'none') = ?": self.mark,
        }
        flags = {
            "acknowledged NOT NULL": self.acknowledged,
            WAITING: self.waiting,
            "ended IS NULL": self.open,
            "held": self.held,
        }
        given = {test: value for test, value in compared.items() if value is not None}
        tests = [test if x else f"NOT ({test})" for test, x in flags.items() if x is not None]
        return " AND ".join(["merged_into IS NULL", *given, *tests]), [*given.values()]


class Incidents:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.is_snoozed: Callable[[str], bool] = lambda _camera_id: False

    def get(self, incident_id: str) -> Incident | None:
        """The incident that it has become, if it was merged."""
        rows = self._database.rows("SELECT * FROM all_incidents WHERE id = ?", incident_id)
        found = Incident(*rows[0]) if rows else None
        return self.get(found.merged_into) if found and found.merged_into else found

    def containing(self, some_id: str) -> Incident | None:
        """Takes the id of an incident, or of any of its alerts."""
        alert = self.alert(some_id)
        return self.get(alert.incident if alert else some_id)

    def ids_merged_into(self, incident: Incident) -> list[str]:
        query = "SELECT id FROM all_incidents WHERE merged_into = ?"
        return [merged for (merged,) in self._database.rows(query, incident.id)]

    def search(
        self, search: Search, limit: int, before: int = LARGEST_NUMBER, after: int | None = None
    ) -> list[Incident]:
        """The newest first: of those just above the number `after`, or else just below `before`."""
        test, values = search.as_sql()
        query = f"""SELECT * FROM all_incidents WHERE {test} AND number < ? AND number > ?
            ORDER BY number {"DESC" if after is None else ""} LIMIT ?"""
        rows = self._database.rows(query, *values, before, after or 0, limit)
        return sorted((Incident(*row) for row in rows), reverse=True)

    def count(self, search: Search) -> int:
        test, values = search.as_sql()
        query = f"SELECT count(*) FROM (SELECT 1 FROM all_incidents WHERE {test})"
        return int(self._database.rows(query, *values)[0][0])

    def count_by_time(self, search: Search, step_s: int) -> list[tuple[int, str, int]]:
        """The step, counted from `search.since`, a certainty, and how many there are of it."""
        test, values = search.as_sql()
        query = f"""SELECT CAST((julianday(time) - julianday(?)) * 86400 + 0.0005 AS INTEGER) / ?,
            ifnull(certainty, 'withdrawn'), count(*) FROM all_incidents
            WHERE {test} GROUP BY 1, 2"""
        return self._database.rows(query, search.since, step_s, *values)

    def alert(self, alert_id: str) -> AlertRow | None:
        rows = self._database.rows("SELECT * FROM all_alerts WHERE id = ?", alert_id)
        return AlertRow(*rows[0]) if rows else None

    def alerts_of(self, incident_id: str) -> list[AlertRow]:
        """The oldest first."""
        query = "SELECT * FROM all_alerts WHERE incident = ? ORDER BY +number"
        return [AlertRow(*row) for row in self._database.rows(query, incident_id)]

    def fold(self, number: int, event: Event) -> None:
        """Brings the tables up to date with a new event."""
        kind = event["event"]
        if kind == "alert":
            self._add_alert(number, event)
        elif kind.startswith("incident_"):
            self._follow_fusion(number, event)
        elif alert := self.alert(event.get("alert", "")):
            if kind == "track_end":
                self._database.put("alerts", alert._replace(ended=event["time"]))
                self._settle(alert.incident, has_news=False)
            elif kind == "alert_update":
                changed = alert._replace(label=event["label"], certainty=event.get("certainty"))
                self._database.put("alerts", changed)
                self._settle(alert.incident, has_news=True)

    def end_snoozes(self) -> bool:
        """What is still in the air when its camera's snooze ends asks for attention after all."""
        query = "SELECT * FROM all_incidents WHERE ended IS NULL AND silenced = 'snoozed'"
        snoozed = [Incident(*row) for row in self._database.rows(query)]
        awake = [x for x in snoozed if not all(map(self.is_snoozed, x.camera_ids.split()))]
        for incident in awake:
            self._database.put("incidents", incident._replace(silenced=None))
        return bool(awake)

    def end_abandoned(self) -> None:
        """After a restart. The others end with their alerts."""
        for incident in self.search(Search(open=True), LARGEST_NUMBER):
            if not self.alerts_of(incident.id):
                self._database.put("incidents", incident._replace(ended=incident.time))

    def _add_alert(self, number: int, event: Event) -> None:
        incident_id, is_snoozed = event.get("incident") or event["id"], self.is_snoozed
        certainty = event.get("certainty") or "possible"
        if not (incident := self.get(incident_id)):
            incident = Incident(number, incident_id, event["time"], certainty=certainty)
            incident = incident._replace(silenced=self._upheld(event.get("silenced"), incident))
        camera_ids = _joined(incident.camera_ids, event["camera_id"])
        silenced = incident.silenced
        if silenced in (None, "snoozed"):
            is_quiet = silenced or incident.number == number
            silenced = "snoozed" if is_quiet and is_snoozed(event["camera_id"]) else None
        azimuth = event.get("azimuth") if incident.azimuth is None else incident.azimuth
        changed = incident._replace(camera_ids=camera_ids, azimuth=azimuth, silenced=silenced)
        self._database.put("incidents", changed)
        told = "drone", certainty, None
        self._database.put("alerts", (number, event["id"], incident.id, event["time"], None, *told))
        self._settle(incident.id, has_news=True)

    def _settle(self, incident_id: str, has_news: bool) -> None:
        """An incident is open while any of its alerts is, and as certain as the surest."""
        incident, alerts = self.get(incident_id), self.alerts_of(incident_id)
        if not (incident and alerts):
            return
        ends = [alert.ended for alert in alerts]
        incident = incident._replace(ended=max(filter(None, ends)) if all(ends) else None)
        if has_news:
            surest = min(reversed(alerts), key=lambda alert: alert.certainty or "withdrawn")
            incident = incident._replace(label=surest.label, certainty=surest.certainty)
        if incident.certainty == "identified" and incident.silenced == "known_aircraft":
            incident = incident._replace(silenced=None)  # ADS-B can be forged.
        self._database.put("incidents", incident)

    def _follow_fusion(self, number: int, event: Event) -> None:
        incident_id = event["incident"]
        incident = self.get(incident_id) or Incident(number, incident_id, event["time"])
        if incident.id != incident_id:  # The last word of one that has been merged.
            return
        incident = incident._replace(certainty=event.get("certainty"))
        silenced, camera_ids = self._upheld(event.get("silenced"), incident), incident.camera_ids
        if incident.number == number:
            camera_ids = _joined(camera_ids, event["camera_id"])
        if not silenced and (incident.silenced or incident.number == number):
            silenced = "snoozed" if all(map(self.is_snoozed, camera_ids.split())) else None
        incident = incident._replace(
            camera_ids=camera_ids,
            label=event.get("label", "drone"),
            silenced=silenced,
            ended=event["time"] if event["event"] == "incident_end" else incident.ended,
        )
        self._database.put("incidents", incident)
        for alert_id in event.get("alerts", ()):
            if (alert := self.alert(alert_id)) and alert.incident == alert_id:
                self._merge(alert_id, incident_id)  # It was raised before it had an incident.
        if merged_into := event.get("merged_into"):
            self._merge(incident_id, merged_into)

    def _upheld(self, silenced: str | None, incident: Incident) -> str | None:
        """The first of a swarm may have been snoozed, and so have woken nobody."""
        if silenced != "swarm":
            return silenced
        earlier = self.search(Search(), SWARM_REACH, before=incident.number)
        beside = (x for x in earlier if not x.ended or x.ended >= incident.time)
        as_sure = "identified", incident.certainty or "possible"
        return "swarm" if any(x.certainty in as_sure and not x.silenced for x in beside) else None

    def _merge(self, source_id: str, target_id: str) -> None:
        source, target = self.get(source_id), self.get(target_id)
        if not (source and target) or source.id == target.id:
            return
        for alert in self.alerts_of(source.id):
            self._database.put("alerts", alert._replace(incident=target.id))
        for merged_id in (source.id, *self.ids_merged_into(source)):
            (row,) = self._database.rows("SELECT * FROM all_incidents WHERE id = ?", merged_id)
            self._database.put("incidents", Incident(*row)._replace(merged_into=target.id))
        seen, first = target if target.acknowledged else source, min(source, target)
        target = target._replace(
            time=first.time,
            camera_ids=_joined(target.camera_ids, *source.camera_ids.split()),
            azimuth=first.azimuth if target.azimuth is None else target.azimuth,
            acknowledged=seen.acknowledged,
            acknowledged_by=seen.acknowledged_by,
            mark=target.mark or source.mark,
            held=target.held or source.held,
        )
        self._database.put("incidents", target)
        self._settle(target.id, has_news=not target.silenced)
        self.end_snoozes()  # It may now be on a camera that is awake.


def _joined(camera_ids: str, *more: str) -> str:
    return f" {' '.join(dict.fromkeys([*camera_ids.split(), *more]))} "
