"""Workers on this machine's cores.

A pool from the standard library loses all its tasks when one process dies, cannot say which of
them was to blame, and cannot be stopped in the middle of one.
"""

import multiprocessing
import os
import signal
import threading
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path

from skyspeck.batch.tasks import EndedTask, Task
from skyspeck.core.errors import InputError

THREAD_LIMITS = "NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"


class LocalWorkers:
    def __init__(self, count: int) -> None:
        self._count = count
        self._idle: list[_Worker] = []
        self._busy: dict[_Worker, Path] = {}

    def capacity(self) -> int:
        return self._count

    def threads_each(self) -> int:
        # Imported here, since a new worker must set its limits before it loads any library.
        from skyspeck.runtime.devices import usable_cores

        return max(usable_cores() // self._count, 1)

    def start(self, task: Task) -> None:
        worker = self._idle.pop() if self._idle else _Worker(task.settings.threads)
        self._busy[worker] = task.workspace
        with suppress(ConnectionError):  # `wait` will find it dead.
            worker.pipe.send(task)

    def wait(self, timeout_s: float) -> list[EndedTask]:
        ready = wait([worker.pipe for worker in self._busy], timeout_s)
        return [self._collect(worker) for worker in [*self._busy] if worker.pipe in ready]

    def close(self) -> None:
        for worker in [*self._idle, *self._busy]:
            worker.kill()

    def _collect(self, worker: "_Worker") -> EndedTask:
        try:
            error = worker.pipe.recv()
        except (EOFError, ConnectionError):
            worker.kill()
            return EndedTask(self._busy.pop(worker), has_died=True)
        if error:
            raise error
        self._idle.append(worker)
        return EndedTask(self._busy.pop(worker), has_died=False)


class _Worker:
    def __init__(self, threads: int) -> None:
        # Forking a process that has threads is unsafe, and Windows cannot.
        context = multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe()
        with far_end:
            self._process = context.Process(target=_serve, args=(far_end, threads), daemon=True)
            self._process.start()

    def kill(self) -> None:
        self._process.kill()
        self._process.join()
        self.pipe.close()


def _serve(pipe: Connection, threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the main process to act on.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.environ.update(dict.fromkeys(THREAD_LIMITS, str(threads)))

    from skyspeck.batch.worker import examine

    with suppress(EOFError, ConnectionError):
        while True:
            task = pipe.recv()
            try:
                examine(task)
            except (InputError, OSError) as error:
                pipe.send(error)
            else:
                pipe.send(None)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
