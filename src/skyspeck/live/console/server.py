"""Serves the console from a thread."""

import socket
import ssl
import threading

import uvicorn

from skyspeck.core.errors import InputError
from skyspeck.live.console.app import console_app
from skyspeck.live.supervisor import Supervisor


class Console(threading.Thread):
    """Listens from the moment it is made, so that a port in use is an error at the start."""

    def __init__(self, supervisor: Supervisor) -> None:
        super().__init__(name="console", daemon=True)
        config = supervisor.site.console
        settings = uvicorn.Config(
            console_app(supervisor),
            log_config=None,
            access_log=False,
            server_header=False,
            lifespan="off",
            ws="none",
            ssl_certfile=config.certificate,
            ssl_keyfile=config.key,
        )
        try:
            settings.load()
        except ssl.SSLError as error:
            raise InputError(f"{config.certificate}: not a PEM certificate for this key") from error
        self._server = uvicorn.Server(settings)
        is_six = config.listen.version == 6
        host = f"[{config.listen}]" if is_six else str(config.listen)
        try:
            self._socket = socket.create_server(
                (str(config.listen), config.port),
                family=socket.AF_INET6 if is_six else socket.AF_INET,
            )
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            raise InputError(f"{host}:{config.port}: {cause}; name another --port") from error
        scheme = "https" if config.certificate else "http"
        shown = "localhost" if config.listen.is_unspecified else host
        self.url = f"{scheme}://{shown}:{self._socket.getsockname()[1]}/"

    def run(self) -> None:
        self._server.run([self._socket])

    def stop(self) -> None:
        """Without waiting for clients, whose streams never end."""
        self._server.should_exit = self._server.force_exit = True
