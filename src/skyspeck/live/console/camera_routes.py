"""`/api/cameras`."""

import threading
from typing import Annotated, Any
from weakref import WeakKeyDictionary

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from skyspeck.live.cameras.camera import Camera
from skyspeck.live.config.values import Section, Zones
from skyspeck.live.console.access import Access
from skyspeck.live.console.parameters import ByAdministrator, ByGuard
from skyspeck.live.console.pictures import MOTION_JPEG, LivePicture, PictureCache, motion_jpeg
from skyspeck.live.console.status import camera_status
from skyspeck.live.controls import LONGEST_SNOOZE_S
from skyspeck.live.supervisor import Supervisor
from skyspeck.live.zones import HIDE_EVERYTHING, has_area, hide_everything
from skyspeck.outputs.files.views import data_url

NO_PICTURE = "the camera has no picture now"


class Drawing(Section):
    zones: Zones
    replaces: Zones | None = None
    """The zones that the drawing began from, so that nobody else's change is lost unseen."""


class Arming(Section):
    armed: bool | None


class Snoozing(Section):
    minutes: float = Field(ge=0, le=LONGEST_SNOOZE_S / 60)


def camera_routes(supervisor: Supervisor, access: Access) -> APIRouter:
    routes, store = APIRouter(prefix="/api/cameras"), supervisor.store
    pictures, drawing_zones = WeakKeyDictionary[Camera, PictureCache](), threading.Lock()

    drawn = WeakKeyDictionary[Camera, PictureCache]()

    def camera_of(camera_id: str) -> Camera:
        if camera := supervisor.cameras.get(camera_id):
            return camera
        raise HTTPException(404, "no such camera")

    def picture_of(camera_id: str) -> LivePicture:
        camera = camera_of(camera_id)
        if picture := pictures.setdefault(camera, PictureCache(is_drawn=False)).newest(camera):
            return picture
        raise HTTPException(503, NO_PICTURE)

    @routes.get("")
    def list_cameras() -> list[dict[str, Any]]:
        return [camera_status(x, supervisor) for x in supervisor.cameras.values()]

    @routes.get("/{camera_id}/picture.jpg", response_class=Response)
    def get_picture(camera_id: str) -> Response:
        return Response(picture_of(camera_id).jpeg, media_type="image/jpeg")

    @routes.get("/{camera_id}/view")
    def get_view(camera_id: str) -> dict[str, Any]:
        """The newest picture together with its tracks."""
        time, jpeg, tracks = picture_of(camera_id)
        return {"time": time, "picture": data_url(jpeg), "tracks": tracks}

    @routes.get("/{camera_id}/stream.mjpg", response_class=StreamingResponse)
    def get_stream(
        camera_id: str, request: Request, fps: Annotated[float, Query(ge=0.1, le=25)] = 5
    ) -> StreamingResponse:
        """Motion JPEG with the tracks drawn, which a video system can add as a camera."""

        authorization = request.headers.get("authorization", "")

        def newest() -> LivePicture | None:
            camera = supervisor.cameras.get(camera_id)
            if not (camera and access.stream_user_of(authorization, request.cookies)):
                return None
            return drawn.setdefault(camera, PictureCache(is_drawn=True)).newest(camera)

        camera_of(camera_id)
        if not (first := newest()):
            raise HTTPException(503, NO_PICTURE)
        return StreamingResponse(motion_jpeg(first, newest, fps), media_type=MOTION_JPEG)

    @routes.put("/{camera_id}/zones", status_code=204)
    def put_zones(camera_id: str, drawing: Drawing, user: ByAdministrator) -> None:
        """Replaces the drawn ignore zones. Those of the site file stay."""
        camera = camera_of(camera_id)
        coverage = camera.coverage
        if drawing.zones and hide_everything([*camera.config.ignore, *drawing.zones]):
            raise HTTPException(422, f"body.zones: {HIDE_EVERYTHING}; disarm the camera instead")
        with drawing_zones:
            present = [[tuple(corner) for corner in zone] for zone in coverage.drawn_zones]
            if drawing.replaces not in (None, present):
                raise HTTPException(409, "someone else has changed the zones meanwhile")
            if not all(has_area(zone) or zone in present for zone in drawing.zones):
                raise HTTPException(422, "body.zones: a zone's corners all lie in one line")
            coverage.draw_zones(drawing.zones)
        detail = f"from {len(present)} to {len(drawing.zones)}"
        store.record(user, "changed the zones", camera_id, detail)

    @routes.post("/{camera_id}/in-place", status_code=204)
    def confirm_aim(camera_id: str, user: ByGuard) -> None:
        """Gives bearings again after a move."""
        camera_of(camera_id).coverage.confirm_aim()
        store.record(user, "confirmed the aim", camera_id)

    @routes.put("/{camera_id}/armed", status_code=204)
    def put_armed(camera_id: str, arming: Arming, user: ByGuard) -> None:
        """With null, the site file's hours decide again."""
        supervisor.controls.arm(camera_of(camera_id).config.id, arming.armed, user)

    @routes.delete("/{camera_id}/disarming", status_code=204)
    def undo_disarming(camera_id: str, user: ByGuard) -> None:
        """Restores what held before the camera was last disarmed."""
        supervisor.controls.undo_disarming(camera_of(camera_id).config.id, user)

    @routes.put("/{camera_id}/snooze", status_code=204)
    def put_snooze(camera_id: str, snoozing: Snoozing, user: ByGuard) -> None:
        """0 minutes ends a snooze."""
        supervisor.controls.snooze(camera_of(camera_id).config.id, 60 * snoozing.minutes, user)

    return routes
