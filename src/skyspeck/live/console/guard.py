"""Decides who may use the console, before any route sees the request."""

import hashlib
import hmac
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skyspeck.live.config.console import ConsoleConfig

LOOPBACK_NAMES = {"localhost", "127.0.0.1", "::1"}
OPEN_PATHS = {"/", "/healthz"}
LARGEST_BODY_BYTES = 250_000
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def session_cookie(token: str) -> tuple[str, str]:
    """Name and value. The name differs between sites, as cookies take no notice of ports."""
    digest = hmac.new(token.encode(), b"console session", hashlib.sha256).hexdigest()
    return f"skyspeck-{digest[:6]}", digest


class Guard:
    def __init__(self, app: ASGIApp, config: ConsoleConfig) -> None:
        self._app, self._token = app, config.token
        self._names = LOOPBACK_NAMES | {_host_name(host) or host for host in config.hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        app = self._app
        if refusal := self._refusal(Request(scope)):
            status, detail = refusal
            challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
            app = JSONResponse({"detail": detail}, status, challenge)
        await app(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        headers, path = request.headers, request.scope["path"]
        host, own_address = headers.get("host", ""), request.scope["server"][0]
        # A hostile page can have its own name resolve to this machine, but cannot change the name.
        if _host_name(host) not in {*self._names, own_address}:
            return 403, "this host name is not listed in console.hosts"
        if headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}"):
            return 403, "requests from other sites are refused"
        if not (path in OPEN_PATHS or path.startswith("/static/") or self._has_token(request)):
            return 401, "the token is missing or wrong"
        if "transfer-encoding" in headers:
            return 411, "a Content-Length is needed"
        if int(headers.get("content-length", 0)) > LARGEST_BODY_BYTES:
            return 413, f"the body is larger than the limit of {LARGEST_BODY_BYTES} bytes"
        return None

    def _has_token(self, request: Request) -> bool:
        if self._token is None:
            return True
        name, session = session_cookie(self._token)
        scheme, _, offered = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return hmac.compare_digest(offered.encode(), self._token.encode())
        return hmac.compare_digest(request.cookies.get(name, "").encode(), session.encode())


def _host_name(host: str) -> str | None:
    with suppress(ValueError):
        return urlsplit(f"//{host}").hostname
    return None
