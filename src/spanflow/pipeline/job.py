"""One training, as the train stage and a cluster's worker both run it."""

import gc
import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from spanflow.settings.model import Fit
from spanflow.settings.optional_stages import Export

if TYPE_CHECKING:
    from spanflow.training.history import Epoch

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingJob:
    prepared: Path
    fit: Fit
    """Its encoder is a folder, or a Hub model with its commit."""
    keep_weights: bool
    teacher: Path | None
    """The model whose encoder's weights training starts with, or to which a student hands what it doubts."""
    export: Export | None = None
    """Without it the model stays as it was trained, as in a sweep."""

    def run(self, out: Path, checkpoints: Path, on_epoch: "Callable[[Epoch, str], None] | None" = None) -> None:
        from spanflow.training.run import train

        history = train(
            self.prepared,
            self.fit,
            out,
            checkpoints,
            keep_weights=self.keep_weights,
            teacher=self.teacher,
            export=self.export,
            on_epoch=on_epoch,
        )
        if history.form:
            log.info("The model ships as %s", history.form)
        gc.collect()  # the process lives on, and the network is held in cycles
