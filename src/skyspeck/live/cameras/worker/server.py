"""A worker's end of the line to its site."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import IO

from skyspeck.live.cameras.messages import Load, Logged, News, Show, Unload, decode, encode
from skyspeck.live.cameras.worker.examiner import Examiner

NO_CAMERA = -1


class Server(logging.Handler):
    """Hands each order to its camera's thread. As a handler, it sends the log to the site."""

    def __init__(self, news: IO[bytes]) -> None:
        super().__init__()
        self._news, self._sending = news, threading.Lock()

    def serve(self, orders: IO[bytes]) -> None:
        examiners: dict[int, Examiner] = {}
        # Live pictures have a thread of their own, so that no camera waits for them.
        with ThreadPoolExecutor(1) as showing:
            for camera, order in (decode(line) for line in orders if line.endswith(b"\n")):
                if isinstance(order, Load):
                    examiners[camera] = Examiner(order, partial(self.send, camera))
                    examiners[camera].start()
                if camera not in examiners:  # The order came after the camera was unloaded.
                    continue
                if isinstance(order, Show):
                    showing.submit(examiners[camera].show, order)
                else:
                    examiners[camera].take(order)
                if isinstance(order, Unload):
                    del examiners[camera]
        for examiner in examiners.values():
            examiner.take(Unload())

    def send(self, camera: int, news: News) -> None:
        line = encode(camera, news)
        # If the main process has gone, the orders end too, and that stops this worker.
        with self._sending, suppress(OSError, ValueError):
            self._news.write(line)
            self._news.flush()

    def emit(self, record: logging.LogRecord) -> None:
        self.send(NO_CAMERA, Logged(record.levelno, record.getMessage()))
