"""Each contender runs in a process of its own, so that its memory is its own."""

import logging
import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


def _set_up() -> None:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # standard output is for the tables
    logging.basicConfig(format="%(message)s")
    logging.getLogger("spanflow").setLevel(logging.INFO)


def with_torchs_own_waiting() -> None:
    """Before a baseline imports torch: its idle threads spin as they would without spanflow, which is faster here."""
    os.environ["GOMP_SPINCOUNT"] = "300000"


def worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _set_up)


def once(function: Callable[..., T], *arguments: Any) -> T:
    with worker() as process:
        return process.submit(function, *arguments).result()


def peak_memory(device: str) -> float:
    """In GB: the process's resident memory, or torch's on the GPU."""
    if device == "cuda":
        import torch

        return torch.cuda.max_memory_allocated() / 1e9
    if sys.platform == "linux":  # where getrusage counts the parent's memory too
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


def clock(device: str) -> float:
    if device == "cuda":
        import torch

        torch.cuda.synchronize()
    return time.perf_counter()


def timed(action: Callable[[], object], device: str) -> float:
    start = clock(device)
    action()
    return clock(device) - start


def matrix_peak(device: str) -> float:
    """The best rate of large matrix products in GFLOP/s: float32 on a CPU, bfloat16 on a GPU."""
    import torch

    from spanflow.tagger.encoder.devices import faster_products_on_amd

    size, dtype = (8192, torch.bfloat16) if device == "cuda" else (1536, torch.float32)
    left, right, out = torch.randn(3, size, size, dtype=dtype, device=device)
    with faster_products_on_amd():
        return 2 * size**3 / min(timed(lambda: torch.mm(left, right, out=out), device) for _ in range(20)) / 1e9
