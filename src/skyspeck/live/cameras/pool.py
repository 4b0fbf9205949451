"""The site's worker processes, each of which is replaced alone if it crashes, hangs or grows."""

import logging
import os
import queue
import signal
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from itertools import count
from typing import IO, TypeVar

import psutil

from skyspeck.core.errors import InputError
from skyspeck.live.cameras.messages import (
    Done,
    Logged,
    News,
    Order,
    Show,
    Shown,
    Unload,
    decode,
    encode,
)
from skyspeck.live.worker import cause_of
from skyspeck.runtime.devices import usable_cores

HUNG_AFTER_S = 30
SETTLED_AFTER_CHECKS = 12
MOST_GROWTH, SPARE_BYTES_A_CAMERA = 1.5, 200_000_000
"""How far a worker may outgrow its settled size. The spare bytes allow for footage in memory."""
ENDS_WITHIN_S = 1.0
WORKER_PROGRAM = "-m", "skyspeck.live.cameras.worker"

T = TypeVar("T")
log = logging.getLogger(__name__)


class WorkerLostError(InputError):
    """Its cameras are offline until they have been loaded into another."""


class WorkerPool:
    def __init__(self) -> None:
        self.size, self.cores = 1, usable_cores()
        self.replaced = 0
        self._workers: list[WorkerProcess] = []
        self._lock, self._numbers = threading.Lock(), count()

    @property
    def workers(self) -> list["WorkerProcess"]:
        return [worker for worker in self._workers if not worker.end]

    def make_room(self, cameras: int, workers: int | None) -> None:
        """Sets the number of workers for the cameras that are placed from now on.

        Two cameras in one process hardly wait for each other, and save a worker's memory.
        """
        self.size = workers or min(self.cores, cameras // 2 + 1)

    def place(
        self, name: str, weight: float, lost: "Link | None" = None, *, alone: bool = False
    ) -> "Link":
        """Puts a camera in a new worker while there is room, and then in the least busy one.

        The cameras of a `lost` worker stay together, since one of them may be the cause.
        """
        with self._lock:
            self._workers = self.workers
            shared = [worker for worker in self._workers if not worker.is_for_one]
            group = lost.worker.group if lost else next(self._numbers)
            if not lost and len(shared) >= self.size:
                group = min(shared, key=lambda x: sum(y.weight for y in x.links.values())).group
            worker = None if alone else next((x for x in shared if x.group == group), None)
            if not worker:
                self._workers.append(worker := WorkerProcess(self, group, is_for_one=alone))
            link = Link(self, worker, next(self._numbers), name, weight)
            worker.links = worker.links | {link.number: link}
            worker.expect_growth()
            if worker.ident is None:
                worker.start()
        return link

    def release(self, link: "Link") -> None:
        """A worker ends with its last camera."""
        with self._lock:
            worker = link.worker
            worker.links = {number: x for number, x in worker.links.items() if x is not link}
            if not worker.links:
                worker.kill()

    def check(self) -> None:
        """Replaces workers that have grown too large. Call it every few seconds."""
        for worker in self.workers:
            worker.check_memory()

    def close(self) -> None:
        for worker in (workers := self._workers):
            worker.kill()
        for worker in workers:
            worker.join(ENDS_WITHIN_S)


class WorkerProcess(threading.Thread):
    """The thread that starts a process, and hands its news to the cameras."""

    def __init__(self, pool: WorkerPool, group: int, *, is_for_one: bool) -> None:
        super().__init__(name="worker", daemon=True)
        self.is_for_one, self._pool = is_for_one, pool
        self.group = group
        """The process that replaces this one has the same group, and so the same cameras."""
        self.links: dict[int, Link] = {}
        """It is replaced whole, for other threads to read."""
        self.end: str | None = None
        """Why it is gone, in the words that its cameras go offline with."""
        self.orders: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        """A thread of its own writes them, so that a worker that reads none holds up nobody."""
        self.process: subprocess.Popen[bytes] | None = None
        self._settled_bytes = self._checks = 0

    @property
    def memory_bytes(self) -> int:
        with suppress(psutil.Error):
            return psutil.Process(self.process.pid).memory_info().rss if self.process else 0
        return 0

    def expect_growth(self) -> None:
        self._checks = 0

    def check_memory(self) -> None:
        used, self._checks = self.memory_bytes, self._checks + 1
        if self._checks <= SETTLED_AFTER_CHECKS:
            self._settled_bytes = max(self._settled_bytes, used)
        elif used > MOST_GROWTH * self._settled_bytes + SPARE_BYTES_A_CAMERA * len(self.links):
            self.replace(f"grew from {self._settled_bytes / 1e6:.0f} to {used / 1e6:.0f} MB")

    def replace(self, why: str) -> None:
        self._pool.replaced += not self.end
        self.kill(f"its worker process {why}, and is being replaced")

    def kill(self, why: str = "stopped") -> None:
        self.end = self.end or why
        self.orders.put(b"")
        if process := self.process:
            process.kill()
        for link in self.links.values():
            link.wake()

    def run(self) -> None:
        try:
            # Linux ends the process with the thread that started it.
            process = self.process = start_worker()
        except OSError as error:
            self.replace(f"did not start ({cause_of(error)})")
            return
        assert process.stdin and process.stdout
        threading.Thread(target=self._write, args=[process.stdin], daemon=True).start()
        with process.stdout as lines, suppress(ValueError, KeyError):
            for camera, news in map(decode, () if self.end else lines):
                if isinstance(news, Logged):
                    log.log(news.level, "%s", news.text)
                elif link := self.links.get(camera):
                    link.deliver(news)
        with suppress(subprocess.TimeoutExpired):
            process.wait(ENDS_WITHIN_S)
        self.replace(_fate(process.returncode))
        process.wait()

    def _write(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            for line in iter(self.orders.get, b""):
                pipe.write(line)
                pipe.flush()


class Link:
    """One camera's line to its worker. Any thread may send, and the camera's own receives."""

    def __init__(
        self, pool: WorkerPool, worker: WorkerProcess, number: int, name: str, weight: float
    ) -> None:
        self.worker, self.number, self.weight, self._pool = worker, number, weight, pool
        self._name = name
        self._shown: queue.SimpleQueue[Shown] = queue.SimpleQueue()
        self._showing = threading.Lock()
        self._inbox: queue.SimpleQueue[News | None] = queue.SimpleQueue()
        self._passed_over: deque[News] = deque()

    def send(self, order: Order) -> None:
        if not self.worker.end:
            self.worker.orders.put(encode(self.number, order))

    def deliver(self, news: News) -> None:
        if isinstance(news, Shown):
            self._shown.put(news)
        else:
            self._inbox.put(news)

    def wake(self) -> None:
        """Makes `receive` return None."""
        self._inbox.put(None)

    def receive(self, patience_s: int) -> News | None:
        """The next news, even of a lost worker. One that is silent for so long is replaced."""
        return self._passed_over.popleft() if self._passed_over else self._next(patience_s)

    def ask(self, order: Order, answer: type[T]) -> T:
        """Other news that comes meanwhile is kept for `receive`."""
        self.send(order)
        while not isinstance(news := self._next(HUNG_AFTER_S), answer):
            self._passed_over.extend([news] if news else [])
            if isinstance(news, Done):
                raise WorkerLostError("the connection has ended")
        return news

    def show(self, order: Show, timeout_s: float) -> Shown:
        """Any thread may call it. Raises `queue.Empty` if no picture comes in time."""
        with self._showing:
            # A new queue, so that no late answer is taken for this one.
            self._shown = queue.SimpleQueue()
            self.send(order)
            return self._shown.get(timeout=timeout_s)

    def close(self) -> None:
        self.send(Unload())
        self._pool.release(self)

    def _next(self, patience_s: int) -> News | None:
        # Seconds are counted, since the clock would run on while the machine is suspended.
        for _ in range(patience_s):
            if self.worker.end and self._inbox.empty():
                break
            with suppress(queue.Empty):
                return self._inbox.get(timeout=1)
        self.worker.replace(f"hung for {patience_s} s on {self._name}")
        raise WorkerLostError(self.worker.end)


def start_worker() -> "subprocess.Popen[bytes]":
    """It runs in a process group of its own, so that Ctrl-C reaches only the site."""
    path = os.pathsep.join(filter(None, sys.path))
    return subprocess.Popen(
        [sys.executable, "-P", *WORKER_PROGRAM],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # Otherwise glibc lets each thread keep the frames that it has freed.
        env={"MALLOC_ARENA_MAX": "2", **os.environ, "PYTHONPATH": path},
        process_group=0,
    )


def _fate(status: int | None) -> str:
    if status is None:
        return "sent an unreadable message"
    return f"crashed ({signal.strsignal(-status) if status < 0 else f'status {status}'})"
