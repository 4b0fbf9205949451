"""Loops that Numba compiles once, on the first run, and loads quickly ever after."""

import logging
import re
import sys
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)


def kernel(function: Function) -> Function:
    """Called from Python, never from another kernel, and lets other threads run meanwhile.

    Each call is a chance to lose the interpreter to another thread, so one should do much.
    """
    return _stored(function, nogil=True)


def brief_kernel(function: Function) -> Function:
    """Over too soon to be worth giving the interpreter away."""
    return _stored(function, nogil=False)


def part(function: Function) -> Function:
    """Called only by kernels. Keep to plain loops: NumPy's routines take seconds to compile."""
    return _inlined(function)


def inner_loop(function: Function) -> Function:
    """A part that makes and returns no array, and so need not count references to each row."""
    return _inlined(function, _nrt=False)


def _inlined(function: Function, **options: Any) -> Function:
    """A call would reach whichever copy the process met first, and each copy rounds in its own way.

    Then the run that compiles would score differently from those that load.
    """
    options |= {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, _compiled(function, **options))


def _compiled(function: Function, **options: Any) -> Any:
    return numba.njit(fastmath=True, error_model="numpy", **options)(function)


def _stored(function: Function, *, nogil: bool) -> Function:
    compiled = _compiled(function, nogil=nogil, no_cfunc_wrapper=True)
    compiled._cache = _QuickCache(function)
    return cast(Function, compiled)


class _QuickCache(FunctionCache):
    """Numba's own first loads the whole compiler and SciPy, which doubles the time to start."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        self._cache_file._source_stamp = _stamp(function.__module__)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            if stored := self._load_overload(sig, target_context):  # type: ignore[no-untyped-call]
                return stored
        _announce_compiling()
        return None


@cache
def _stamp(module: str) -> str:
    """Numba watches only a kernel's own file, but parts and constants come from its imports too."""
    own, package = _source(module), module.partition(".")[0]
    imported = re.findall(rf"^from ({package}\.\S+) import", own, re.MULTILINE)
    return sha256("".join([own, *map(_source, imported)]).encode()).hexdigest()


def _source(module: str) -> str:
    return Path(str(sys.modules[module].__file__)).read_text("utf-8")


@cache
def _announce_compiling() -> None:
    log.info("Compiling for this processor. Only the first run waits for that.")
