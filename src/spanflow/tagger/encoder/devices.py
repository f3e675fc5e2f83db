"""Where torch computes, and in what precision."""

import ctypes
import logging
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from numpy.typing import NDArray

from spanflow.errors import InputError
from spanflow.settings.model import Training

log = logging.getLogger(__name__)

_CHOICES = ("auto", "cpu", "cuda", "mps")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def _why_not_cuda() -> str | None:
    """For a GPU that torch finds. Its kernels run on later minor versions, and its PTX on any later GPU."""
    major, minor = torch.cuda.get_device_capability()
    built = [found.groups() for arch in torch.cuda.get_arch_list() if (found := re.match(r"(sm|compute)_(\d+)", arch))]
    if not built or any(
        int(number) <= 10 * major + minor and (kind == "compute" or int(number) // 10 == major)
        for kind, number in built
    ):
        return None
    build = "CUDA 12.6, which has kernels for a V100 or P100" if (major, minor) < (7, 5) else "the newest CUDA"
    return (
        f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name()} (compute capability "
        f"{major}.{minor}). Install torch's build for {build}; see https://pytorch.org/get-started/locally/"
    )


def pick_device(choice: str = "auto") -> torch.device:
    if choice not in _CHOICES:
        raise InputError(f"there is no device {choice!r}; choose one of {', '.join(_CHOICES)}")
    if choice in ("auto", "cuda") and torch.cuda.is_available():
        if (problem := _why_not_cuda()) is None:
            return torch.device("cuda")
        if choice == "cuda":
            raise InputError(problem)
        log.warning("%s. Until then the CPU is used", problem)
    if choice in ("auto", "mps") and torch.backends.mps.is_available():
        return torch.device("mps")
    if choice in ("cuda", "mps"):
        advice = "install a CUDA build of torch" if choice == "cuda" else "it needs a Mac with Apple silicon"
        raise InputError(f"the device is {choice}, but torch finds no GPU; {advice}, or choose auto")
    return torch.device("cpu")


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def pick_precision(choice: str, device: torch.device) -> torch.dtype:
    """`auto` means 16 bits on CUDA alone. Hardware without bfloat16 gets what is faster there than emulating it."""
    if choice == "auto":
        choice = "bfloat16" if device.type == "cuda" else "float32"
    if choice == "bfloat16" and not _has_bfloat16(device):
        choice = "float16" if device.type == "cuda" else "float32"
    return getattr(torch, choice)


def gpu_is_full(error: BaseException) -> bool:
    """Whether the error says that a GPU ran out of memory. Only CUDA's has a class of its own."""
    on_mps = any(words in str(error) for words in ("MPS backend out of memory", "Invalid buffer size"))
    return on_mps or isinstance(error, torch.OutOfMemoryError)


def autocast(device: torch.device, precision: torch.dtype) -> torch.autocast:
    full = precision == torch.float32
    return torch.autocast(device.type, None if full else precision, enabled=not full)


@contextmanager
def faster_products_on_amd() -> Iterator[None]:
    """Has oneDNN multiply float32 matrices, which on AMD's processors with AVX-512 is about twice as fast as MKL.

    torch turns to oneDNN only when rounding to bfloat16 is allowed, but oneDNN rounds only on AMX, which these lack.
    It keeps a kernel for each shape, up to about 1 GB, which pays only in fine-tuning.
    """
    products, cpu = torch.backends.mkldnn.matmul, torch.cpu.get_capabilities()  # type: ignore[attr-defined]
    before = products.fp32_precision
    if str(cpu.get("cpu_name")).startswith("AMD") and cpu.get("avx512_f") and not cpu.get("amx_bf16"):
        products.fp32_precision = "bf16"
    try:
        yield
    finally:
        products.fp32_precision = before


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """glibc would give each step's gradients and states back to the system, and have them zeroed again for the next.

    That takes a fifth of fine-tuning's time. Afterwards the limits are the highest that glibc sets by itself.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    libc.mallopt(_M_TRIM_THRESHOLD, (1 << 31) - 1)
    try:
        yield
    finally:
        libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        libc.malloc_trim(0)


def describe(device: torch.device, precision: torch.dtype = torch.float32) -> str:
    detail = {"cuda": torch.cuda.get_device_name, "cpu": lambda: f"threads: {torch.get_num_threads()}"}
    name = f"{device.type} ({detail[device.type]()})" if device.type in detail else device.type
    return f"{name} in {str(precision).removeprefix('torch.')}"


def describe_device(training: Training) -> str:
    """The device and the precision that an encoder is trained in under these settings."""
    device = pick_device(training.device)
    return describe(device, pick_precision(training.precision, device))


def to_device(array: NDArray[Any], device: torch.device) -> torch.Tensor:
    """A copy from pinned memory doesn't wait for the GPU's queue to empty."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)
