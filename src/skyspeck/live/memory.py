"""Keeps a process that runs for months from holding memory that it no longer uses."""

import ctypes
import gc
import platform

GIVE_BACK_EVERY_S = 600


def give_back() -> None:
    """Only a full collection frees replaced cameras, and glibc holds freed memory until asked."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
