"""Keeps the memory that a training step frees for the next step."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def keep_freed_memory() -> None:
    """glibc hands each step's gradients back to the kernel, and faulting them in again takes a tenth of the next step.

    This lasts as long as the process. Blocks over 32 MB, such as a whole embedding table, still go back at once.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_TRIM_THRESHOLD, 2**31 - 1)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
