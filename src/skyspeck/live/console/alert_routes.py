"""`/api/alerts` and `/api/events`."""

from typing import Any

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

from skyspeck.live.config.values import Section
from skyspeck.live.console.parameters import ByGuard, Limit, Number
from skyspeck.live.storage.descriptions import Descriptions
from skyspeck.live.storage.incidents import LARGEST_NUMBER
from skyspeck.live.storage.store import Store, StoredAlert, Verdict


class Review(Section):
    verdict: Verdict | None


def alert_routes(store: Store) -> APIRouter:
    routes, describe = APIRouter(prefix="/api"), Descriptions(store)

    def alert_of(alert_id: str) -> StoredAlert:
        if alert := store.alert(alert_id):
            return alert
        raise HTTPException(404, "no such alert")

    @routes.get("/events")
    def list_events(after: Number = 0, limit: Limit = 100) -> list[dict[str, Any]]:
        """The oldest first."""
        return [{**event, "number": number} for number, event in store.events_after(after, limit)]

    @routes.get("/alerts")
    def list_alerts(before: Number = LARGEST_NUMBER, limit: Limit = 50) -> list[dict[str, Any]]:
        """The newest first."""
        return [describe.alert(alert) for alert in store.alerts(limit, before)]

    @routes.post("/alerts/acknowledge", status_code=204)
    def acknowledge_all(through: Number, user: ByGuard) -> None:
        """Acknowledges alerts up to a number, so that a new one is not acknowledged unseen."""
        store.acknowledge_through(through, user)

    @routes.get("/alerts/{alert_id}")
    def get_alert(alert_id: str) -> dict[str, Any]:
        return describe.alert(alert_of(alert_id))

    @routes.post("/alerts/{alert_id}/acknowledge", status_code=204)
    def acknowledge(alert_id: str, user: ByGuard) -> None:
        """Acknowledges its incident."""
        store.acknowledge(alert_of(alert_id).incident, user)

    @routes.put("/alerts/{alert_id}/verdict", status_code=204)
    def put_verdict(alert_id: str, review: Review, user: ByGuard) -> None:
        """Marks the alert as a training example. Null removes the mark."""
        store.judge(alert_of(alert_id).event["id"], review.verdict, user)

    @routes.get("/alerts/{alert_id}/{name}", response_class=FileResponse)
    def get_file(alert_id: str, name: str) -> FileResponse:
        event = alert_of(alert_id).event
        if path := describe.files(event["id"]).get(name):
            saved_as = f"{event['camera_id']}-{event['id']}-{name}"
            return FileResponse(path, filename=saved_as, content_disposition_type="inline")
        raise HTTPException(404, "the alert has no such file")

    return routes
