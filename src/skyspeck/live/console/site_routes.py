"""What concerns the whole site: its map, its flights, its file and its audit log."""

import time
from typing import Any

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

from skyspeck.core.errors import InputError
from skyspeck.live.areas import draw_area, drawn_areas, erase_area
from skyspeck.live.config.traffic import AreaConfig
from skyspeck.live.console.parameters import ByAdministrator, ByGuard, Limit, Number
from skyspeck.live.console.status import all_flights, flight_status
from skyspeck.live.controls import FlightPlan
from skyspeck.live.storage.incidents import LARGEST_NUMBER
from skyspeck.live.supervisor import Supervisor


def site_routes(supervisor: Supervisor) -> APIRouter:
    routes, store = APIRouter(prefix="/api"), supervisor.store

    @routes.get("/map")
    def get_map() -> dict[str, Any]:
        """What the map is drawn on, and the named areas."""
        config = supervisor.site.console.map
        plan = config.plan and [config.south_west, config.north_east]
        areas = [area.model_dump() | {"in_site_file": True} for area in supervisor.site.area]
        areas += [area.model_dump() | {"in_site_file": False} for area in drawn_areas(store)]
        return {
            "tiles": config.tiles,
            "attribution": config.attribution,
            "plan": plan,
            "areas": areas,
        }

    @routes.post("/areas", status_code=204)
    def add_area(area: AreaConfig, user: ByAdministrator) -> None:
        try:
            draw_area(area, supervisor.site, store, user)
        except ValueError as error:
            raise HTTPException(409, str(error)) from None
        supervisor.incidents.read_landmarks()

    @routes.delete("/areas", status_code=204)
    def remove_area(name: str, user: ByAdministrator) -> None:
        if not erase_area(name, store, user):
            raise HTTPException(404, "no area of that name was drawn")
        supervisor.incidents.read_landmarks()

    @routes.get("/map/plan", response_class=FileResponse)
    def get_plan() -> FileResponse:
        if (plan := supervisor.site.console.map.plan) and plan.is_file():
            return FileResponse(plan)
        raise HTTPException(404, "the site has no plan")

    @routes.get("/flights")
    def list_flights() -> list[dict[str, Any]]:
        """Authorised flights that are under way or to come."""
        return all_flights(supervisor, time.time())

    @routes.post("/flights", status_code=201)
    def authorise_flight(plan: FlightPlan, user: ByGuard) -> dict[str, Any]:
        if plan.end.timestamp() <= time.time():
            raise HTTPException(422, "body.end: this time has passed")
        return flight_status(supervisor.controls.authorise(plan, user))

    @routes.delete("/flights/{flight_id}", status_code=204)
    def revoke_flight(flight_id: str, user: ByGuard) -> None:
        if not supervisor.controls.revoke(flight_id, user):
            raise HTTPException(404, "no such flight was authorised in the console")

    @routes.post("/reload", status_code=204)
    def reload_site(user: ByAdministrator) -> None:
        """Reads the site file again. If it has a fault, the old one stays in force."""
        try:
            supervisor.reload(user)
        except InputError as error:
            raise HTTPException(422, str(error)) from None

    @routes.get("/audit")
    def list_audit(
        _: ByAdministrator, before: Number = LARGEST_NUMBER, limit: Limit = 50
    ) -> list[dict[str, Any]]:
        """Who did what, the newest first."""
        entries = store.audit(limit, before)
        return [x._asdict() | {"incident": outline_of(x.subject)} for x in entries]

    def outline_of(subject: str | None) -> dict[str, Any] | None:
        if not (incident := store.incidents.get(subject or "")):
            return None
        told = {key: getattr(incident, key) for key in ("id", "time", "label", "certainty")}
        return told | {"camera_ids": incident.camera_ids.split()}

    return routes
