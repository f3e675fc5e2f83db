"""Where torch computes."""

from typing import Any

import torch
from numpy.typing import NDArray

from spanflow.errors import InputError


def pick_device(choice: str = "auto") -> torch.device:
    if choice == "cuda" and not torch.cuda.is_available():
        raise InputError("training.device is cuda, but torch finds no GPU; install a CUDA build of torch, or set auto")
    return torch.device("cuda" if choice != "cpu" and torch.cuda.is_available() else "cpu")


def to_device(array: NDArray[Any], device: torch.device) -> torch.Tensor:
    """A copy from pinned memory doesn't wait for the GPU's queue to empty."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor
