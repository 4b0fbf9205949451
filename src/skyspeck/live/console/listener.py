"""Bounds the console's connections, which share the process's descriptors with the cameras."""

import asyncio
import socket
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from starlette.types import ASGIApp, Receive, Scope, Send

MOST_CONNECTIONS = 200
"""A browser opens six. Each may also hold a file, and a service usually has 1,024 descriptors."""
LONGEST_IDLE_S = 30.0


@dataclass(slots=True)
class Connection:
    link: socket.socket
    idle_since: float
    request: Scope | None = None
    is_hung_up: bool = False

    @property
    def is_idle(self) -> bool:
        """A connection is idle, whatever it sends, unless it serves someone who has signed in."""
        return not (self.is_hung_up or (self.request and self.request.get("user")))

    def hang_up(self) -> None:
        """The event loop owns the socket, and closes it on seeing it end."""
        self.is_hung_up = True
        with suppress(OSError):
            self.link.shutdown(socket.SHUT_RDWR)


class Listener(socket.socket):
    """Counts connections as it accepts them, since the server sees none before its TLS handshake.

    Only the thread of the event loop may use it.
    """

    def __init__(self, listening: socket.socket) -> None:
        super().__init__(fileno=listening.detach())
        self._connections: dict[tuple[str, int], Connection] = {}

    def accept(self) -> tuple[socket.socket, Any]:
        self._connections = {k: x for k, x in self._connections.items() if x.link.fileno() >= 0}
        if len(self._connections) >= MOST_CONNECTIONS:
            self._make_room()
            raise BlockingIOError  # The event loop asks again on its next turn.
        link, peer = super().accept()
        self._connections[peer[:2]] = Connection(link, time.monotonic())
        return link, peer

    def tracking(self, app: ASGIApp) -> ASGIApp:
        """Wraps the app, to note which connection serves each request."""

        async def serve(scope: Scope, receive: Receive, send: Send) -> None:
            if not (connection := self._connections.get(scope["client"])):
                return  # The client has gone.
            connection.request = scope
            try:
                await app(scope, receive, send)
            finally:
                if scope.get("user"):
                    connection.idle_since = time.monotonic()
                if connection.request is scope:
                    connection.request = None

        return serve

    async def time_out(self) -> None:
        while True:
            await asyncio.sleep(LONGEST_IDLE_S / 10)
            for connection in self._connections.values():
                if connection.is_idle and time.monotonic() - connection.idle_since > LONGEST_IDLE_S:
                    connection.hang_up()

    def _make_room(self) -> None:
        """The address with the most idle connections loses one, so that guards still get in."""
        idle = [(host, x) for (host, _), x in self._connections.items() if x.is_idle]
        counts = Counter(host for host, _ in idle)
        if idle:
            min(idle, key=lambda pair: (-counts[pair[0]], pair[1].idle_since))[1].hang_up()
        else:
            super().accept()[0].close()
