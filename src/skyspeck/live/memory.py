"""Keeps a process that runs for months from holding memory that it no longer uses."""

import ctypes
import gc
import platform

GIVE_BACK_EVERY_S = 600


def give_back() -> None:
    """Replaced cameras wait for a full collection, and glibc keeps what each thread has freed."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
