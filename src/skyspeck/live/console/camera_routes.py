"""`/api/cameras`."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, HTTPException, Response

from skyspeck.live.cameras.camera import Camera, View
from skyspeck.live.config.values import Zones
from skyspeck.live.console.pictures import Pictures
from skyspeck.live.console.status import camera_status
from skyspeck.live.supervisor import Supervisor


def camera_routes(supervisor: Supervisor) -> APIRouter:
    routes = APIRouter(prefix="/api/cameras")
    pictures = {camera_id: Pictures() for camera_id in supervisor.cameras}

    def camera_of(camera_id: str) -> Camera:
        if camera_id not in supervisor.cameras:
            raise HTTPException(404, "no such camera")
        return supervisor.cameras[camera_id]

    def view_of(camera_id: str) -> View:
        if view := camera_of(camera_id).view:
            return view
        raise HTTPException(503, "the camera has no picture now")

    @routes.get("")
    def list_cameras() -> list[dict[str, Any]]:
        return [camera_status(camera) for camera in supervisor.cameras.values()]

    @routes.get("/{camera_id}/picture.jpg", response_class=Response)
    def get_picture(camera_id: str) -> Response:
        view = view_of(camera_id)
        return Response(pictures[camera_id].plain(view), media_type="image/jpeg")

    @routes.get("/{camera_id}/view")
    def get_view(camera_id: str) -> dict[str, Any]:
        """The newest picture together with its tracks."""
        view = view_of(camera_id)
        return pictures[camera_id].with_tracks(view)

    @routes.put("/{camera_id}/zones", status_code=204)
    def put_zones(camera_id: str, zones: Annotated[Zones, Body(embed=True)]) -> None:
        """Replaces the drawn ignore zones. Those of the site file stay."""
        camera_of(camera_id).coverage.draw_zones(zones)

    @routes.post("/{camera_id}/in-place", status_code=204)
    def confirm_aim(camera_id: str) -> None:
        """Gives bearings again after a move."""
        camera_of(camera_id).coverage.confirm_aim()

    return routes
