"""Decides who may use the console, before any route sees the request."""

import re
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skyspeck.live.config.console import LOOPBACK_NAMES, ConsoleConfig
from skyspeck.live.console.access import Access

OPEN_PATHS = {"/", "/healthz", "/api/sign-in"}
STREAM_PATH = re.compile(r"/api/cameras/[^/]+/stream\.mjpg")
LARGEST_BODY_BYTES = 250_000
POLICY = "default-src 'self'; base-uri 'none'; frame-ancestors 'none'; img-src 'self' data:"
HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class AccessMiddleware:
    """Routes find who is asking in `request.user`, and from where in `request.client`."""

    def __init__(self, app: ASGIApp, access: Access, linked_host: Callable[[], str | None]) -> None:
        self._app, self._access, self._linked_host = app, access, linked_host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = f"{POLICY} {self._access.config.map.tile_origin}".rstrip()
                MutableHeaders(scope=message).update(HEADERS | {"Content-Security-Policy": policy})
            await send(message)

        app, request = self._app, Request(scope)
        scope["client"] = _client_address(request, self._access.config), 0
        if request.headers.get("x-forwarded-proto") == "https":
            # Believed from anyone, since it only makes the sender's own cookie stricter.
            scope["scheme"] = "https"
        authorization = request.headers.get("authorization", "")
        is_stream = STREAM_PATH.fullmatch(scope["path"])
        identify = self._access.stream_user_of if is_stream else self._access.user_of
        scope["user"] = identify(authorization, request.cookies)
        if refusal := self._refusal(request):
            status, detail = refusal
            scheme = 'Basic realm="Skyspeck"' if is_stream else "Bearer"
            challenge = {"WWW-Authenticate": scheme} if status == 401 else None
            app = JSONResponse({"detail": detail}, status, challenge)
        await app(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        headers, path, config = request.headers, request.scope["path"], self._access.config
        host, own_address = headers.get("host", ""), request.scope["server"][0]
        listed = [_host_name(name) or name for name in config.hosts]
        if not config.is_open and (linked := self._linked_host()):
            listed.append(linked)
        # A hostile page can have its own name resolve to this machine, but cannot change the name.
        if _host_name(host) not in {*LOOPBACK_NAMES, *listed, own_address}:
            return 403, "this host name is not listed in console.hosts"
        if headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}"):
            return 403, "requests from other sites are refused"
        if not (path in OPEN_PATHS or path.startswith("/static/") or request.user):
            return 401, "sign in first" if config.token is None else "the token is missing or wrong"
        if "transfer-encoding" in headers:
            return 411, "a Content-Length is needed"
        if int(headers.get("content-length", 0)) > LARGEST_BODY_BYTES:
            return 413, f"the body is larger than the limit of {LARGEST_BODY_BYTES} bytes"
        return None


def _client_address(request: Request, config: ConsoleConfig) -> str:
    """Each proxy appends the address that it sees, and only our own proxies are believed."""
    address = ip_address(request.scope["client"][0])
    hops = ",".join(request.headers.getlist("x-forwarded-for")).split(",")
    with suppress(ValueError):
        while hops and any(address in proxy for proxy in config.proxy):
            hop = hops.pop().strip().partition("%")[0]  # An IPv6 scope may be any text.
            has_port = hop.count(":") == 1 or hop.startswith("[")
            address = ip_address((_host_name(hop) or "") if has_port else hop)
    return str(address)


def _host_name(host: str) -> str | None:
    with suppress(ValueError):
        return urlsplit(f"//{host}").hostname
    return None
