"""Exports a model, and keeps the export only if it scores as the original does."""

import logging
import random
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Self

from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError, Origin, SpanflowError
from spanflow.files import staged
from spanflow.scoring.metrics import score
from spanflow.tagger.export.encoder import ENCODER_FILES, add_shared_encoder, write_encoder
from spanflow.tagger.folder import CONTEXT_WEIGHTS, MANIFEST, ONNX_ENCODER, Manifest
from spanflow.tagger.tagger import Tagger

log = logging.getLogger(__name__)

_METRICS = {"exact_match": "exact match", "span_f1": "span F1"}
_TORCH_ENCODER = ("config.json", "model*.safetensors*")
_SAMPLE = 48


@dataclass(frozen=True)
class Check:
    """The original's and the export's scores on dev."""

    before: dict[str, float]
    after: dict[str, float]
    changed: int
    sentences: int

    @classmethod
    def of(cls, dev: Sequence[Sentence], before: Sequence[Sentence], after: Sequence[Sentence]) -> Self:
        changed = sum(one.spans != other.spans for one, other in zip(before, after, strict=True))
        return cls(score(dev, before), score(dev, after), changed, len(dev))

    @property
    def loss(self) -> float:
        """In points, of the metric that lost more."""
        return round(100 * max(self.before[name] - self.after[name] for name in _METRICS), 6)

    def __str__(self) -> str:
        moves = (f"{title} {self.before[name]:.1%} to {self.after[name]:.1%}" for name, title in _METRICS.items())
        return f"{', '.join(moves)}; {self.changed} of {self.sentences} dev sentences are tagged differently"


def export(model: Path, target: Path, dev: Sequence[Sentence], *, max_loss: float = 1.0, device: str = "auto") -> Check:
    """Write `model` to `target` as int8 ONNX, unless that costs more than `max_loss` points on `dev`.

    `device` is where the original runs for that check.
    """
    require_exportable(model, dev)
    _require_replaceable(target, model)
    with staged(target) as draft:
        write_export(model, draft, dev)
        log.info("Checking the export on %d dev sentences", len(dev))
        before = list(Tagger.load(model, device=device).stream(dev))
        check = Check.of(dev, before, list(Tagger.load(draft).stream(dev)))
        if not check.loss <= max_loss:
            raise SpanflowError(
                f"nothing was written: exporting loses {check.loss:.1f} points, over the limit of {max_loss:g} "
                f"({check}). Tag with the original model, or accept the loss with --max-loss"
            )
    return check


def require_exportable(model: Path, dev: Sequence[Sentence]) -> None:
    if Manifest.read(model).runtime == "lists":
        raise InputError("this model is only word lists, which the small install runs as they are; copy its folder")
    if Manifest.read(model).runtime == "onnx":
        raise InputError(f"{model} is already an exported model; give the model that it was made from")
    if not any(sentence.spans for sentence in dev):
        raise InputError("the dev sentences have no spans, so they can't show what exporting costs; give labelled ones")


def write_export(model: Path, folder: Path, dev: Sequence[Sentence]) -> None:
    """Make `folder` the model's export, unchecked. An encoder that learnt is quantised for text like `dev`."""
    manifest = Manifest.read(model)
    folder.mkdir(parents=True)
    for name in _carried(model):
        shutil.copyfile(model / name, folder / name)
    manifest.model_copy(update={"runtime": "onnx"}).write(folder)
    if manifest.pretrained:
        add_shared_encoder(model, folder)
    else:
        worded = [sentence for sentence in dev if sentence]
        write_encoder(model, folder, random.Random(0).sample(worded, min(len(worded), _SAMPLE)))


def _carried(model: Path) -> set[str]:
    """The files that an export has in common with its model."""
    names = (path.name for path in model.iterdir() if path.is_file())
    return {name for name in names if not any(fnmatch(name, pattern) for pattern in _TORCH_ENCODER)}


def _require_replaceable(target: Path, model: Path) -> None:
    if not target.exists():
        return
    names = {path.name for path in target.iterdir()} if target.is_dir() else {target.name}
    if names and not ({MANIFEST, ONNX_ENCODER} <= names <= {*_carried(model), CONTEXT_WEIGHTS, *ENCODER_FILES}):
        raise InputError("this holds something other than an exported model. Name a new folder", Origin(str(target)))
