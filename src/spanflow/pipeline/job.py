"""One training, as the train stage and a cluster's worker both run it."""

import gc
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from spanflow.settings.model import Fit

if TYPE_CHECKING:
    from spanflow.training.history import Epoch


@dataclass(frozen=True)
class TrainingJob:
    prepared: Path
    fit: Fit
    """Its encoder is a folder, or a Hub model with its commit."""
    keep_weights: bool
    teacher: Path | None
    """The model whose encoder's weights training starts with."""

    def run(self, out: Path, checkpoints: Path, on_epoch: "Callable[[Epoch, str], None] | None" = None) -> None:
        from spanflow.training.run import train

        train(
            self.prepared,
            self.fit,
            out,
            checkpoints,
            keep_weights=self.keep_weights,
            teacher=self.teacher,
            on_epoch=on_epoch,
        )
        gc.collect()  # the process lives on, and the network is held in cycles
