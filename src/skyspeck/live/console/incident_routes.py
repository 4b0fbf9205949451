"""`/api/incidents`, and the report on a period."""

import os
import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Depends, HTTPException, Query
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import Field
from starlette.background import BackgroundTask

from skyspeck.live.config.values import Section
from skyspeck.live.console.parameters import ByGuard, Limit, Moment, Number
from skyspeck.live.reports.evidence import EXPORTED, write_evidence
from skyspeck.live.reports.period import LONGEST_PERIOD_DAYS, Period, span_of
from skyspeck.live.reports.site import SiteFacts
from skyspeck.live.storage.descriptions import Descriptions
from skyspeck.live.storage.incidents import LARGEST_NUMBER, IncidentRow, Mark, Search
from skyspeck.live.storage.retention import DAY_S
from skyspeck.live.storage.sight import downtime
from skyspeck.live.storage.store import Verdict
from skyspeck.live.supervisor import Supervisor
from skyspeck.outputs.publishers.events import unix_time, utc_text

MOST_STEPS = 1000
SOUNDED_ANEW = "the incident has just sounded anew, so look at it again"


class Chosen(Section):
    incidents: list[str] = Field(max_length=1000)


class Marking(Section):
    mark: Verdict | None


class Holding(Section):
    held: bool


@dataclass
class Filter:
    since: Moment | None = None
    until: Moment | None = None
    camera: str | None = None
    certainty: Literal["identified", "possible", "withdrawn"] | None = None
    mark: Literal[Mark, "none"] | None = None
    acknowledged: bool | None = None
    waiting: bool | None = None
    held: bool | None = None
    open: bool | None = None
    in_view_since: Moment | None = None


def incident_routes(supervisor: Supervisor) -> APIRouter:
    routes, store = APIRouter(prefix="/api"), supervisor.store
    describe, exporting = Descriptions(store), threading.Lock()

    def incident_of(some_id: str) -> IncidentRow:
        if incident := store.incidents.containing(some_id):
            return incident
        raise HTTPException(404, "no such incident")

    def search_of(asked: Annotated[Filter, Depends()]) -> Search:
        site = SiteFacts.of(supervisor.site)
        moments = {key: getattr(asked, key) for key in ("since", "in_view_since", "until")}
        resolved: dict[str, Any] = {k: utc_text(site.unix_time(x)) for k, x in moments.items() if x}
        if "until" in resolved and any(
            x >= resolved["until"] for key, x in resolved.items() if key != "until"
        ):
            raise HTTPException(422, "query.until: must be later than the start")
        ids = {camera.name: camera.id for camera in supervisor.site.camera}
        resolved["camera"] = ids.get(asked.camera or "", asked.camera)
        return Search(**vars(asked) | resolved)

    searched = Annotated[Search, Depends(search_of)]

    @routes.get("/incidents")
    def list_incidents(
        search: searched,
        before: Number = LARGEST_NUMBER,
        after: Number | None = None,
        limit: Limit = 50,
    ) -> list[dict[str, Any]]:
        """The newest first. `after=0` gives the page that ends with the very first."""
        return [describe.brief(x) for x in store.incidents.search(search, limit, before, after)]

    @routes.get("/incidents/count")
    def count_incidents(search: searched, through: Number | None = None) -> dict[str, int]:
        return {"count": store.incidents.count(replace(search, through=through))}

    @routes.get("/incidents/timeline")
    def get_timeline(
        search: searched, step: Annotated[int, Query(ge=1, le=10**9)] = 600
    ) -> dict[str, Any]:
        """How many incidents began in each `step` seconds, and when nothing was watched."""
        if not (search.since and search.until):
            raise HTTPException(422, "query: since and until are needed")
        start, end = unix_time(search.since), unix_time(search.until)
        if (end - start) / step > MOST_STEPS:
            raise HTTPException(422, f"query.step: more steps than the limit of {MOST_STEPS}")
        counts = defaultdict[int, Counter[str]](Counter)
        for place, certainty, count in store.incidents.count_by_time(search, step):
            counts[place][certainty] = count
        return {
            "steps": [{"time": utc_text(start + n * step), **counts[n]} for n in sorted(counts)],
            "down": [
                {"since": utc_text(stop), "until": utc_text(restart)}
                for stop, restart in downtime(store.uptime())
                if restart > start and stop < end
            ],
        }

    @routes.post("/incidents/acknowledge", status_code=204)
    def acknowledge_many(
        search: searched,
        user: ByGuard,
        through: Number | None = None,
        chosen: Chosen | None = None,
        seen: Number = LARGEST_NUMBER,
    ) -> None:
        """Acknowledges the listed incidents, or all that the filter finds up to `through`."""
        if chosen and through is None and search == Search():
            store.acknowledge_many([incident_of(x).id for x in chosen.incidents], user, seen)
        elif through is not None and not chosen:
            store.acknowledge_through(through, user, search, seen)
        else:
            raise HTTPException(422, "give either a body with incidents, or through and a filter")

    @routes.get("/incidents/{incident_id}")
    def get_incident(incident_id: str) -> dict[str, Any]:
        """An alert's id leads to its incident."""
        return describe.whole(incident_of(incident_id))

    @routes.post("/incidents/{incident_id}/acknowledge", status_code=204)
    def acknowledge(incident_id: str, user: ByGuard, seen: Number = LARGEST_NUMBER) -> None:
        if not store.acknowledge(incident_of(incident_id).id, user, seen):
            raise HTTPException(409, SOUNDED_ANEW)

    @routes.put("/incidents/{incident_id}/mark", status_code=204)
    def put_mark(
        incident_id: str, marking: Marking, user: ByGuard, seen: Number = LARGEST_NUMBER
    ) -> None:
        if not store.mark(incident_of(incident_id).id, marking.mark, user, seen):
            raise HTTPException(409, SOUNDED_ANEW)

    @routes.put("/incidents/{incident_id}/hold", status_code=204)
    def put_hold(incident_id: str, holding: Holding, user: ByGuard) -> None:
        store.hold(incident_of(incident_id).id, holding.held, user)

    @routes.get("/incidents/{incident_id}/evidence.zip", response_class=StreamingResponse)
    def get_evidence(incident_id: str, user: ByGuard) -> StreamingResponse:
        incident, site = incident_of(incident_id), SiteFacts.of(supervisor.site)
        file = tempfile.TemporaryFile()  # noqa: SIM115  It is closed when the reply is dropped.
        with exporting:  # Annotating takes a core from the cameras, so one at a time.
            digest = write_evidence(store, incident, site, file, user)
        store.record(user, EXPORTED, incident.id, f"SHA-256 {digest}")
        headers = {
            "Content-Disposition": f'attachment; filename="incident-{incident.id}.zip"',
            "Content-Length": str(os.fstat(file.fileno()).st_size),
        }
        blocks = iter(lambda: file.read(1 << 18), b"")
        return StreamingResponse(
            blocks, 200, headers, "application/zip", BackgroundTask(file.close)
        )

    @routes.get("/report", response_class=FileResponse)
    def get_report(
        search: searched, timezone: ZoneInfo | None = None, format: Literal["html", "csv"] = "html"
    ) -> FileResponse:
        """Reports on all that the filter finds. `timezone` is used if the site names none."""
        site = SiteFacts.of(supervisor.site)
        start, end = span_of(store, search)
        if not 0 < end - start <= LONGEST_PERIOD_DAYS * DAY_S:
            limit = f"by {LONGEST_PERIOD_DAYS} days at most"
            raise HTTPException(422, f"query.until: must be later than the start, {limit}")
        names = {camera.id: camera.name for camera in supervisor.site.camera}
        period = Period(store, site._replace(zone=site.zone or timezone), start, end, search, names)
        write = period.write_csv if format == "csv" else period.write_html
        return _download(f"{period.file_stem}.{format}", write)

    return routes


def _download(name: str, write: Callable[[Path], None]) -> FileResponse:
    # If the download fails, the folder is removed when this object is collected.
    folder = tempfile.TemporaryDirectory(prefix="skyspeck-")
    path = Path(folder.name, name)
    write(path)
    return FileResponse(path, filename=name, background=BackgroundTask(folder.cleanup))
