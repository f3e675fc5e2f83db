"""Where torch computes."""

import logging
from typing import Any

import torch
from numpy.typing import NDArray

from spanflow.errors import InputError

log = logging.getLogger(__name__)


def pick_device(choice: str = "auto") -> torch.device:
    if choice == "cuda" and not torch.cuda.is_available():
        raise InputError("training.device is cuda, but torch finds no GPU; install a CUDA build of torch, or set auto")
    return torch.device("cuda" if choice != "cpu" and torch.cuda.is_available() else "cpu")


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def uses_bfloat16(precision: str, device: torch.device) -> bool:
    """`auto` means bfloat16 on a GPU alone. Hardware without it gets float32, which is faster than emulating it."""
    if precision == "bfloat16" and not _has_bfloat16(device):
        log.info("Computing in float32, as this %s has no bfloat16", "GPU" if device.type == "cuda" else "CPU")
    wanted = device.type == "cuda" if precision == "auto" else precision == "bfloat16"
    return wanted and _has_bfloat16(device)


def to_device(array: NDArray[Any], device: torch.device) -> torch.Tensor:
    """A copy from pinned memory doesn't wait for the GPU's queue to empty."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor
