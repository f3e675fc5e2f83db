"""A run's state after each epoch. The tensors are written first and the file that names them last."""

import logging
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, Field
from safetensors.torch import load_file, save_file
from torch import Tensor

from spanflow.errors import InputError
from spanflow.files import read_versioned, sha256_of, staged, write_versioned
from spanflow.training.history import History

log = logging.getLogger(__name__)

_KEY_LENGTH = 24
_STATE = "state.json"


class State(BaseModel):
    """All that a training must remember between epochs, apart from its tensors."""

    history: History = Field(default_factory=History)
    shrinkage: float = 1.0
    """What weight decay has made of an embedding row that no gradient reached."""
    kept_shrinkage: float = 1.0
    averaged: list[tuple[int, float]] = Field(default_factory=list)
    """The epochs whose weights' mean is kept, counted through both phases, each with its shrinkage."""
    hashes: dict[str, str] = Field(default_factory=dict)
    """Of each file of tensors, by its name."""

    @property
    def kept(self) -> int:
        """The kept epoch, counted through both phases."""
        return len(self.history.first_phase) + self.history.kept_epoch


class Checkpoints:
    """The folder from which a training that was stopped goes on."""

    def __init__(self, root: Path, key: str) -> None:
        """Those under `root` that were made with another key, a hash of the settings and the data, are removed."""
        self.folder = root / key[:_KEY_LENGTH]
        for other in root.glob("*"):
            if other != self.folder and re.fullmatch(f"[0-9a-f]{{{_KEY_LENGTH}}}", other.name):
                shutil.rmtree(other)

    def _path(self, kind: str, epoch: int) -> Path:
        return self.folder / f"{kind}-{epoch}.safetensors"

    def _needed(self, state: State) -> set[Path]:
        done = state.history.done
        epochs = done, state.kept, *(epoch for epoch, _ in state.averaged)
        return {self._path("moments", done), *(self._path("weights", epoch) for epoch in epochs)}

    def latest(self) -> State | None:
        if not (self.folder / _STATE).is_file():
            return None
        try:
            state = State(**read_versioned(self.folder / _STATE))
            for path in self._needed(state):
                if sha256_of(path) != state.hashes.get(path.name):
                    raise InputError(f"{path.name} has changed")
        except (InputError, FileNotFoundError) as error:
            log.warning("the checkpoint is damaged (%s), so training starts anew", error)
            return None
        return state

    def load(self, kind: str, epoch: int) -> dict[str, Tensor]:
        return load_file(self._path(kind, epoch))

    def kept_weights(self, state: State) -> dict[str, Tensor]:
        first, *others = [epoch for epoch, _ in state.averaged] or [state.kept]
        mean = self.load("weights", first)
        for count, epoch in enumerate(others, 2):
            for name, tensor in self.load("weights", epoch).items():
                mean[name] = mean[name].lerp(tensor, 1 / count) if tensor.is_floating_point() else tensor
        return mean

    def save(self, state: State, weights: Mapping[str, Tensor], moments: Mapping[str, Tensor]) -> None:
        for kind, tensors in (("weights", weights), ("moments", moments)):
            with staged(path := self._path(kind, state.history.done)) as draft:
                save_file({name: tensor.detach().contiguous() for name, tensor in tensors.items()}, draft)
            state.hashes[path.name] = sha256_of(path)
        write_versioned(self.folder / _STATE, state.model_dump())
        for path in set(filter(Path.is_file, self.folder.iterdir())) - self._needed(state) - {self.folder / _STATE}:
            path.unlink()

    def remove(self) -> None:
        shutil.rmtree(self.folder)
