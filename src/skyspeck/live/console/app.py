"""The console's routes, behind its guard."""

import asyncio
import json
import mimetypes
import sqlite3
from collections.abc import AsyncIterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, StreamingResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client.exposition import choose_encoder
from starlette.types import ASGIApp

from skyspeck.live.console.alert_routes import alert_routes
from skyspeck.live.console.camera_routes import camera_routes
from skyspeck.live.console.guard import Guard, session_cookie
from skyspeck.live.console.metrics import registry_of
from skyspeck.live.console.status import site_status
from skyspeck.live.supervisor import Supervisor

STATIC = Path(__file__).parent / "static"
SESSION_S = 365 * 24 * 3600
TICK_S, TICKS_A_STATUS = 0.1, 10


def console_app(supervisor: Supervisor) -> ASGIApp:
    # FastAPI's own documentation pages load their scripts from elsewhere.
    app = FastAPI(
        title="Skyspeck",
        version=version("skyspeck"),
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
    )
    # Windows may call them plain text, which browsers refuse to run.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/static", StaticFiles(directory=STATIC))
    app.include_router(camera_routes(supervisor))
    app.include_router(alert_routes(supervisor))
    app.exception_handler(sqlite3.Error)(_on_store_error)
    app.exception_handler(RequestValidationError)(_on_bad_request)
    registry = registry_of(supervisor)

    @app.get("/", include_in_schema=False)
    def get_page() -> FileResponse:
        return FileResponse(STATIC / "index.html")

    @app.get("/healthz")
    def get_health() -> dict[str, Any]:
        """Needs no token, and so names nothing."""
        online = sum(camera.state == "online" for camera in supervisor.cameras.values())
        is_well = online == len(supervisor.cameras) and not supervisor.problems()
        status = "ok" if is_well else "degraded"
        return {"status": status, "cameras": len(supervisor.cameras), "online": online}

    @app.get("/metrics", response_class=Response)
    def get_metrics(request: Request) -> Response:
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(registry), media_type=media_type)

    @app.get("/api/status")
    def get_status() -> dict[str, Any]:
        return site_status(supervisor)

    @app.get("/api/status/stream", response_class=StreamingResponse)
    def stream_status() -> StreamingResponse:
        """Server-sent events, for programs. A browser has too few connections to spare one."""
        return StreamingResponse(_statuses(supervisor), media_type="text/event-stream")

    @app.post("/api/session", status_code=204)
    def open_session(request: Request, response: Response) -> None:
        """Trades the token for a cookie, since pictures and video cannot send a header."""
        if token := supervisor.site.console.token:
            name, value = session_cookie(token)
            is_secure = request.url.scheme == "https"
            response.set_cookie(
                name, value, SESSION_S, secure=is_secure, httponly=True, samesite="strict"
            )

    return Guard(app, supervisor.site.console)


async def _statuses(supervisor: Supervisor) -> AsyncIterator[str]:
    while True:
        status = await run_in_threadpool(site_status, supervisor)
        yield f"data: {json.dumps(status)}\n\n"
        for _ in range(TICKS_A_STATUS):
            await asyncio.sleep(TICK_S)
            if supervisor.store.revision != status["revision"]:
                break


def _on_store_error(_: Request, error: sqlite3.Error) -> JSONResponse:
    return JSONResponse({"detail": f"it could not be stored: {error}"}, 507)


def _on_bad_request(_: Request, error: RequestValidationError) -> JSONResponse:
    fault = error.errors()[0]
    return JSONResponse({"detail": f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"}, 422)
