"""Workers on the nodes of a Ray cluster, which all see the same files at the same paths."""

import logging
import math
import socket
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from skyspeck.batch.tasks import EndedTask, Task
from skyspeck.core.errors import InputError
from skyspeck.core.settings import Device
from skyspeck.sources.urls import masked

CONNECT_TIMEOUT_S = 10
QUEUED_SHARE = 0.25
"""Tasks that wait keep the cores busy, and make an autoscaling cluster grow."""
GPU_SHARE = 0.25

log = logging.getLogger(__name__)


class RayWorkers:
    """`address` is the head's `HOST:PORT`, or `auto`. No cluster is ever started here."""

    def __init__(self, address: str, device: Device | None = None) -> None:
        self._busy: dict[ray.ObjectRef[Any], Path] = {}
        try:
            if address != "auto":
                _knock(address)
            ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL)
        except (OSError, RayError, RuntimeError) as error:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise InputError(f"{masked(address)}: no Ray cluster was reached: {cause}") from None
        gpus = GPU_SHARE if device in ("cuda", "tensorrt") else 0
        # We retry by ourselves, in a clean workspace. `max_calls=0` keeps a GPU's worker alive.
        self._examine = ray.remote(num_cpus=1, num_gpus=gpus, max_retries=0, max_calls=0)(_examine)
        if not ray.cluster_resources().get(needed := "GPU" if gpus else "CPU"):
            log.warning("%s: waiting for a node with a %s to join", address, needed)

    def capacity(self) -> int:
        cores: float = ray.cluster_resources().get("CPU", 1)
        return math.ceil(cores * (1 + QUEUED_SHARE))

    def threads_each(self) -> int:
        return 1

    def start(self, task: Task) -> None:
        self._busy[self._examine.remote(task)] = task.workspace

    def wait(self, timeout_s: float) -> list[EndedTask]:
        ray.wait([*self._busy], timeout=timeout_s)
        ready, _ = ray.wait([*self._busy], num_returns=len(self._busy), timeout=0)
        return [self._collect(reference) for reference in ready]

    def close(self) -> None:
        ray.shutdown()  # The cluster ends a job's workers with the job.

    def _collect(self, reference: "ray.ObjectRef[Any]") -> EndedTask:
        workspace = self._busy.pop(reference)
        try:
            ray.get(reference)
        except RayTaskError as error:
            if isinstance(error.cause, InputError | OSError):
                raise error.cause from None
            raise InputError(f"a node cannot run Skyspeck: {error.cause!r}") from None
        except RayError:  # The worker or its node died, or ran out of memory.
            return EndedTask(workspace, has_died=True)
        return EndedTask(workspace, has_died=False)


def _examine(task: Task) -> None:
    from skyspeck.batch.worker import examine

    examine(task)


def _knock(address: str) -> None:
    """Checks that the head answers.

    Ray tries a wrong address for minutes, and `local` starts one.
    """
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16) or "/" in host:
        raise InputError(f"{masked(address)}: expected the Ray head's HOST:PORT, or auto")
    socket.create_connection((host.strip("[]"), int(port)), CONNECT_TIMEOUT_S).close()
