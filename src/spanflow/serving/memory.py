"""Hands the memory of a version that is no longer served back to the system."""

import ctypes
import gc


def release_memory() -> None:
    """Its tokenizer is held in a cycle, and glibc keeps freed pages that lie between used ones."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
