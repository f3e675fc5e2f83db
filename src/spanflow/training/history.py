"""What each epoch scored, which one is kept, and when to stop."""

from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel, Field

from spanflow.files import write_versioned
from spanflow.settings.model import Training


class Epoch(BaseModel):
    """One epoch's loss, and its scores on dev."""

    epoch: int
    """Counts from 1 within its phase."""
    train_loss: float
    dev_loss: float | None = None
    """This and the scores are None if there is no dev sentence."""
    dev_span_f1: float | None = None
    dev_exact_match: float | None = None
    dev_macro_f1: float | None = None

    def __str__(self) -> str:
        if self.dev_loss is None:
            return f"loss {self.train_loss:.4f}"
        return (
            f"loss {self.train_loss:.4f}; dev loss {self.dev_loss:.4f}, span F1 {self.dev_span_f1:.1%}, "
            f"exact match {self.dev_exact_match:.1%}"
        )


EpochHook = Callable[[Epoch, str], object]
"""Called with each epoch that ends, and the name of the list in the history that gets it."""


class History(BaseModel):
    """A training's epochs and which of them was kept, as history.json stores them."""

    kept_epoch: int = 0
    epochs: list[Epoch] = Field(default_factory=list)
    first_phase: list[Epoch] = Field(default_factory=list)
    frozen: list[Epoch] = Field(default_factory=list)
    """The epochs on cached states, if `epochs` are those of fine-tuning afterwards."""
    device: str = ""
    """With the precision."""
    form: str = ""
    """The form that the model ships in, with what that costs on dev."""
    weak_weight: float | None = None
    """The weight of the weak sentences, if there were any."""
    weak_scores: dict[float, float] = Field(default_factory=dict)
    """The score in folds of each weight that was tried."""

    @property
    def done(self) -> int:
        return len(self.first_phase) + len(self.epochs)

    def add(self, epoch: Epoch, training: Training) -> bool:
        """Record an epoch on gold, and say whether it is the one to keep so far. The lower dev loss breaks a tie."""
        self.epochs.append(epoch)
        if training.keep_last or epoch.dev_loss is None:
            self.kept_epoch = epoch.epoch
            return True
        best = max(
            self.epochs, key=lambda each: (getattr(each, f"dev_{training.select_metric}"), -(each.dev_loss or 0))
        )
        self.kept_epoch = best.epoch
        return best is epoch

    def is_over(self, training: Training) -> bool:
        """Patience counts only from the first epoch that finds a span: rare spans can take several epochs."""
        if len(self.epochs) >= training.epochs:
            return True
        first_find = next((each.epoch for each in self.epochs if each.dev_span_f1), None)
        if training.patience is None or training.keep_last or first_find is None:
            return False
        return len(self.epochs) - max(self.kept_epoch, first_find) >= training.patience

    def write(self, path: Path) -> None:
        write_versioned(path, self.model_dump())
