"""The console's routes, behind the check of who is asking."""

import asyncio
import json
import mimetypes
from collections.abc import AsyncIterator, Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, StreamingResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client.exposition import choose_encoder
from starlette.types import ASGIApp

from skyspeck.live.console.access import Access, User
from skyspeck.live.console.alert_routes import alert_routes
from skyspeck.live.console.camera_routes import camera_routes
from skyspeck.live.console.incident_routes import incident_routes
from skyspeck.live.console.metrics import registry_of
from skyspeck.live.console.middleware import AccessMiddleware
from skyspeck.live.console.parameters import refuse_unknown_parameters
from skyspeck.live.console.session_routes import session_routes
from skyspeck.live.console.site_routes import site_routes
from skyspeck.live.console.status import site_status
from skyspeck.live.reports.site import SiteFacts
from skyspeck.live.supervisor import Supervisor

STATIC = Path(__file__).parent / "static"
TICK_S, TICKS_A_STATUS = 0.1, 10


def console_app(supervisor: Supervisor) -> ASGIApp:
    # FastAPI's own documentation pages load their scripts from elsewhere.
    app = FastAPI(
        title="Skyspeck",
        version=version("skyspeck"),
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        dependencies=[Depends(refuse_unknown_parameters)],
    )
    access = Access(lambda: supervisor.site.console, supervisor.store)
    supervisor.after_reload.append(access.end_orphaned_sessions)
    SiteFacts.of(supervisor.site).keep(supervisor.store)
    # Windows may call them plain text, which browsers refuse to run.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/static", StaticFiles(directory=STATIC))
    for routes_of in (incident_routes, site_routes):
        app.include_router(routes_of(supervisor))
    app.include_router(camera_routes(supervisor, access))
    app.include_router(alert_routes(supervisor.store))
    app.include_router(session_routes(access))
    app.exception_handler(OSError)(_on_disk_error)
    app.exception_handler(RequestValidationError)(_on_bad_request)
    registry = registry_of(supervisor)

    @app.get("/", include_in_schema=False)
    def get_page() -> FileResponse:
        return FileResponse(STATIC / "index.html")

    @app.get("/healthz")
    def get_health() -> dict[str, Any]:
        """Needs no token, and so names nothing."""
        cameras = supervisor.cameras.values()
        online = sum(camera.state == "online" for camera in cameras)
        is_ill = online < len(cameras) or any(x.degraded for x in cameras) or supervisor.problems()
        return {"status": "degraded" if is_ill else "ok", "cameras": len(cameras), "online": online}

    @app.get("/metrics", response_class=Response)
    def get_metrics(request: Request) -> Response:
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(registry), media_type=media_type)

    @app.get("/api/status")
    def get_status(request: Request) -> dict[str, Any]:
        return site_status(supervisor) | {"user": request.user._asdict()}

    @app.get("/api/status/stream", response_class=StreamingResponse)
    def stream_status(request: Request) -> StreamingResponse:
        """Server-sent events, for programs. A browser has too few connections to spare one."""
        who = partial(access.user_of, request.headers.get("authorization", ""), request.cookies)
        return StreamingResponse(_statuses(supervisor, who), media_type="text/event-stream")

    return AccessMiddleware(app, access, lambda: supervisor.site.linked_host)


async def _statuses(supervisor: Supervisor, who: Callable[[], User | None]) -> AsyncIterator[str]:
    """Streams until the user signs out, or the site file no longer lets them in."""
    while who():
        status = await run_in_threadpool(site_status, supervisor)
        yield f"data: {json.dumps(status)}\n\n"
        for _ in range(TICKS_A_STATUS):
            await asyncio.sleep(TICK_S)
            if supervisor.store.revision != status["revision"]:
                break


def _on_disk_error(_: Request, error: OSError) -> JSONResponse:
    return JSONResponse({"detail": f"it could not be written: {error.strerror}"}, 507)


def _on_bad_request(_: Request, error: RequestValidationError) -> JSONResponse:
    fault = error.errors()[0]
    return JSONResponse({"detail": f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"}, 422)
