"""Loops that Numba compiles once, on the first run, and loads quickly ever after."""

import atexit
import logging
import multiprocessing
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from skyspeck.runtime.devices import usable_cores

Function = TypeVar("Function", bound=Callable[..., Any])

HELPER, HELPER_VARIABLE = "skyspeck.pipeline.head_start", "SKYSPECK_IS_HELPER"

log = logging.getLogger(__name__)


def kernel(function: Function) -> Function:
    """Compiles a function that Python calls, never another kernel. It releases the GIL.

    Each call may lose the GIL to another thread for a while, so one call should do much.
    """
    return _stored(function, nogil=True)


def brief_kernel(function: Function) -> Function:
    """Compiles a kernel that ends too soon for releasing the GIL to pay."""
    return _stored(function, nogil=False)


def part(function: Function) -> Function:
    """Compiles a function that only kernels call. Keep to loops: NumPy calls compile slowly."""
    return _inlined(function)


def inner_loop(function: Function) -> Function:
    """Compiles a `part` that makes and returns no array, and so needs no reference counting."""
    return _inlined(function, _nrt=False)


def _inlined(function: Function, **options: Any) -> Function:
    """Inlines it, as a call would reach whichever copy was loaded first, and copies round apart.

    Otherwise the run that compiles would score differently from those that load.
    """
    options |= {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, _compiled(function, **options))


def _compiled(function: Function, **options: Any) -> Any:
    return numba.njit(fastmath=True, error_model="numpy", **options)(function)


def _stored(function: Function, *, nogil: bool) -> Function:
    """Caches a kernel, under a name that changes with its module and all that this imports.

    Numba watches only a kernel's own file, and would load stale code when an import changed.
    """
    function.__qualname__ += "_" + _fingerprint(function.__module__)[:12]
    return cast(Function, _compiled(function, cache=True, nogil=nogil, no_cfunc_wrapper=True))


@cache
def _fingerprint(module: str) -> str:
    """A hash of a module's source, and of all that it imports from its own package."""
    source = Path(str(sys.modules[module].__file__)).read_text("utf-8")
    package = module.partition(".")[0]
    imported = re.findall(rf"^from ({package}\.\S+) import", source, re.MULTILINE)
    return sha256("".join([source, *map(_fingerprint, imported)]).encode()).hexdigest()


class _Announcer(event.Listener):
    """Tells the user once that Numba is compiling, and starts a helper on another core."""

    has_spoken = False

    def on_start(self, compiling: event.Event) -> None:
        is_ours = compiling.data["dispatcher"].py_func.__module__.startswith("skyspeck.")
        if is_ours and not self.has_spoken:
            self.has_spoken = True
            log.info("Compiling for this processor, which takes 10 to 20 s. Later runs need not.")
            with suppress(OSError):
                _start_helper()

    def on_end(self, compiling: event.Event) -> None:
        pass


def _start_helper() -> None:
    """Starts a process that compiles later kernels into the cache, as Numba uses one thread."""
    is_helped = HELPER_VARIABLE in os.environ or multiprocessing.parent_process()
    # Where Python is embedded, `sys.executable` is the program that it is embedded in.
    is_python = Path(sys.executable or "").name.startswith("python")
    if is_helped or usable_cores() < 2 or not is_python:
        return
    command, nowhere = [sys.executable, "-P", "-m", HELPER], subprocess.DEVNULL
    variables = os.environ | {HELPER_VARIABLE: "1"}
    helper = subprocess.Popen(command, env=variables, stdin=nowhere, stdout=nowhere, stderr=nowhere)
    threading.Thread(target=helper.wait, daemon=True).start()
    atexit.register(helper.kill)


event.register("numba:compile", _Announcer())  # type: ignore[no-untyped-call]
