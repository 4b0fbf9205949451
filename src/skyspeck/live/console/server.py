"""Serves the console from a thread."""

import asyncio
import socket
import ssl
import threading

import uvicorn

from skyspeck.core.errors import InputError
from skyspeck.live.console.app import console_app
from skyspeck.live.console.listener import Listener
from skyspeck.live.supervisor import Supervisor


class Console(threading.Thread):
    """Listens from the moment it is made, so that a port in use is an error at the start."""

    def __init__(self, supervisor: Supervisor) -> None:
        super().__init__(name="console", daemon=True)
        config = supervisor.site.console
        is_six = config.listen.version == 6
        host = f"[{config.listen}]" if is_six else str(config.listen)
        family = socket.AF_INET6 if is_six else socket.AF_INET
        try:
            self._listener = Listener(
                socket.create_server((str(config.listen), config.port), family=family)
            )
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            raise InputError(f"{host}:{config.port}: {cause}; name another --port") from error
        settings = uvicorn.Config(
            self._listener.tracking(console_app(supervisor)),
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,  # `AccessMiddleware` reads them, from the site's own proxies.
            lifespan="off",
            ws="none",
            ssl_certfile=config.certificate,
            ssl_keyfile=config.key,
        )
        try:
            settings.load()
        except ssl.SSLError as error:
            self._listener.close()
            raise InputError(f"{config.certificate}: not a PEM certificate for this key") from error
        self._server = uvicorn.Server(settings)
        scheme = "https" if config.certificate else "http"
        shown = "localhost" if config.listen.is_unspecified else host
        self.url = f"{scheme}://{shown}:{self._listener.getsockname()[1]}/"

    def run(self) -> None:
        # Other kinds of loop accept connections without asking the listener.
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            timing_out = runner.get_loop().create_task(self._listener.time_out())
            runner.run(self._server.serve([self._listener]))
            timing_out.cancel()

    def stop(self) -> None:
        """Stops without waiting for clients, whose streams never end."""
        self._server.should_exit = self._server.force_exit = True
