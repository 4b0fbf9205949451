"""`/api/alerts` and `/api/events`."""

from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import FileResponse
from pydantic import BaseModel

from skyspeck.live.storage.incidents import LARGEST_NUMBER
from skyspeck.live.storage.store import Alert, Verdict
from skyspeck.live.supervisor import Supervisor

Limit = Annotated[int, Query(ge=1, le=1000)]
Number = Annotated[int, Query(ge=0, le=LARGEST_NUMBER)]


class Review(BaseModel):
    verdict: Verdict | None


def alert_routes(supervisor: Supervisor) -> APIRouter:
    routes, store = APIRouter(prefix="/api"), supervisor.store

    def alert_of(alert_id: str) -> Alert:
        if alert := store.alert(alert_id):
            return alert
        raise HTTPException(404, "no such alert")

    def files_of(alert: Alert) -> dict[str, Path]:
        folder = supervisor.archive.folder(alert.event["id"])
        paths = folder.snapshot, folder.close_up, folder.clip, folder.tracks
        return {path.name: path for path in paths if path.is_file()}

    def described(alert: Alert) -> dict[str, Any]:
        return {
            **alert.event,
            "number": alert.number,
            "end": alert.end,
            "acknowledged": alert.acknowledged,
            "verdict": alert.mark and ("drone" if alert.mark == "drone" else "not_drone"),
            "mark": alert.mark,
            "files": list(files_of(alert)),
            "recording": bool(supervisor.archive.folder(alert.event["id"]).originals()),
        }

    @routes.get("/events")
    def list_events(after: Number = 0, limit: Limit = 100) -> list[dict[str, Any]]:
        """The oldest first."""
        return [{**event, "number": number} for number, event in store.events_after(after, limit)]

    @routes.get("/alerts")
    def list_alerts(before: Number = LARGEST_NUMBER, limit: Limit = 50) -> list[dict[str, Any]]:
        """The newest first."""
        return [described(alert) for alert in store.alerts(limit, before)]

    @routes.post("/alerts/acknowledge", status_code=204)
    def acknowledge_all(through: Number) -> None:
        """Up to a number, so that one that has only just come is not acknowledged unseen."""
        store.acknowledge_through(through)

    @routes.get("/alerts/{alert_id}")
    def get_alert(alert_id: str) -> dict[str, Any]:
        return described(alert_of(alert_id))

    @routes.post("/alerts/{alert_id}/acknowledge", status_code=204)
    def acknowledge(alert_id: str) -> None:
        store.acknowledge(alert_of(alert_id).event["id"])

    @routes.put("/alerts/{alert_id}/verdict", status_code=204)
    def put_verdict(alert_id: str, review: Review) -> None:
        """Keeps the alert as a training example, or with null lets it go again."""
        store.judge(alert_of(alert_id).event["id"], review.verdict)

    @routes.get("/alerts/{alert_id}/{name}", response_class=FileResponse)
    def get_file(alert_id: str, name: str) -> FileResponse:
        if path := files_of(alert_of(alert_id)).get(name):
            return FileResponse(path)
        raise HTTPException(404, "the alert has no such file")

    return routes
