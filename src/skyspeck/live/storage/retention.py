"""Deletes incidents, with their alerts and events, at the age that the site file names."""

import time

from skyspeck.live.storage.incidents import IncidentRow
from skyspeck.live.storage.sight import downtime
from skyspeck.live.storage.store import Store, Uptime
from skyspeck.outputs.publishers.events import utc_text

DAY_S = 24 * 3600
LONGEST_BELIEVED_GAP_S = 3 * DAY_S
"""If `watch` seems to have been stopped for longer, the clock may be wrong."""
INCIDENTS_AT_A_TIME = 20
"""Deleting only so many at once keeps alerts from waiting for the database."""


def days_ago(store: Store, days: float) -> float:
    """The Unix time `days` ago, not counting long stops, so that a wrong clock ages nothing."""
    now, keep_s = time.time(), days * DAY_S
    ends = [Uptime(0, moment, moment, 0) for moment in (0, now)]
    believed_s, then = min(LONGEST_BELIEVED_GAP_S, keep_s / 2), now - keep_s
    for stop, restart in reversed(downtime([*ends, *store.uptime()])):
        if restart - stop > believed_s and then < restart <= now:
            then -= restart - stop
    return max(then, 0)


def delete_some(store: Store, ended_before: float) -> bool:
    """Deletes a few old incidents that are not held, and returns whether it deleted any."""
    query = """SELECT * FROM all_incidents
        WHERE time < ?1 AND ended < ?1 AND NOT held AND merged_into IS NULL LIMIT ?2"""
    database, incidents = store.database, store.incidents
    with database.lock:
        old = [
            IncidentRow(*x)
            for x in database.rows(query, utc_text(ended_before), INCIDENTS_AT_A_TIME)
        ]
        if not old:
            return False
        ids = [x.id for incident in old for x in (incident, *incidents.merged_into(incident))]
        alerts = [alert.id for x in ids for alert in incidents.alerts_of(x)]
        store.note_deletion(ended_before)
        return database.delete(
            {"events.subject": [*ids, *alerts], "alerts.id": alerts, "incidents.id": ids}
        )
