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
from spanflow.scoring.statistics import ALPHA, permutation_p_value, sentence_counts
from spanflow.settings.base import Metric
from spanflow.tagger.export.encoder import ENCODER_FILES, Source, add_encoder
from spanflow.tagger.folder import (
    CALIBRATION,
    CONTEXT_WEIGHTS,
    FLOAT_ENCODER,
    LISTS,
    MANIFEST,
    ONNX_ENCODER,
    TABLE,
    TEACHER,
    TRAINED_ON,
    Manifest,
    has_float_weights,
)
from spanflow.tagger.profile.summary import PROFILE
from spanflow.tagger.spelling import SPELLINGS
from spanflow.tagger.tagger import Tagger

log = logging.getLogger(__name__)

METRICS: dict[Metric, str] = {"exact_match": "exact match", "span_f1": "span F1"}
_SAMPLE = 48


@dataclass(frozen=True)
class Check:
    """The original's and the export's scores on dev."""

    before: dict[str, float]
    after: dict[str, float]
    changed: int
    sentences: int
    p_values: dict[Metric, float]
    """For each metric, how often changes that help as often as they harm would move it this far."""

    @classmethod
    def of(cls, dev: Sequence[Sentence], before: Sequence[Sentence], after: Sequence[Sentence]) -> Self:
        changed = sum(one.spans != other.spans for one, other in zip(before, after, strict=True))
        counts = {name: [sentence_counts(dev, each, name) for each in (before, after)] for name in METRICS}
        p_values = {name: permutation_p_value(*each, resamples=2000) for name, each in counts.items()}
        return cls(score(dev, before), score(dev, after), changed, len(dev), p_values)

    @property
    def loss(self) -> float:
        """In points, of the metric that lost more."""
        return max(map(self._loss_of, METRICS))

    def _loss_of(self, metric: Metric) -> float:
        return round(100 * (self.before[metric] - self.after[metric]), 6)

    def exceeds(self, max_loss: float) -> bool:
        """Whether a metric loses more points than this, and more than chance explains, by a one-sided test."""
        return any(self._loss_of(name) > max_loss and chance / 2 < ALPHA for name, chance in self.p_values.items())

    def __str__(self) -> str:
        moves = (f"{title} {self.before[name]:.1%} to {self.after[name]:.1%}" for name, title in METRICS.items())
        return f"{', '.join(moves)}; {self.changed} of {self.sentences} dev sentences are tagged differently"


def export(model: Path, target: Path, dev: Sequence[Sentence], *, max_loss: float = 1.0, device: str = "auto") -> Check:
    """Write `model` to `target` as int8 ONNX, unless that clearly costs more than `max_loss` points on `dev`.

    The loss is against the form that the model answers in on `device`, so one that ships in int8 loses nothing.
    """
    require_exportable(model, dev)
    require_replaceable(target, model)
    with staged(target) as draft:
        write_export(model, draft, dev)
        log.info("Checking the export on %d dev sentences", len(dev))
        before = list(Tagger(model, device=device).stream(dev))
        check = Check.of(dev, before, list(Tagger.load(draft).stream(dev)))
        if check.exceeds(max_loss):
            raise SpanflowError(
                f"nothing was written: exporting loses {check.loss:.1f} points, over the limit of {max_loss:g} "
                f"({check}). Tag with the original model, or accept the loss with --max-loss"
            )
    return check


def require_exportable(model: Path, dev: Sequence[Sentence]) -> None:
    if Manifest.read(model).runtime == "lists":
        raise InputError("this model is only word lists, so it has no network to make smaller or to learn from")
    if not has_float_weights(model):
        raise InputError(f"{model} is already an exported model; give the model that it was made from")
    if not any(sentence.spans for sentence in dev):
        raise InputError("the dev sentences have no spans, so they can't show what exporting costs; give labelled ones")


def write_export(model: Path, folder: Path, dev: Sequence[Sentence]) -> None:
    """Make `folder` the model's int8 form without its float weights, unchecked."""
    folder.mkdir(parents=True)
    for name in _carried(model):
        shutil.copyfile(model / name, folder / name)
    if Manifest.read(model).runtime != "onnx":
        add_int8(model, folder, dev)


def add_int8(model: Path, folder: Path, text: Sequence[Sentence]) -> None:
    """Make the copy of `model` in `folder` answer in int8. An encoder that learnt is quantised for `text`."""
    worded = [sentence for sentence in text if sentence]
    add_encoder(Source.of(model), folder, random.Random(0).sample(worded, min(len(worded), _SAMPLE)))
    Manifest.read(model).model_copy(update={"runtime": "onnx"}).write(folder)


def _carried(model: Path) -> set[str]:
    """The files that an export has in common with its model."""
    names = (path.name for path in model.iterdir() if path.is_file())
    return {name for name in names if not any(fnmatch(name, pattern) for pattern in FLOAT_ENCODER)}


def require_replaceable(target: Path, model: Path) -> None:
    """Refuse a target that holds anything but an earlier export or student."""
    if not target.exists():
        return
    names = {path.name for path in target.iterdir()} if target.is_dir() else {target.name}
    optional = CALIBRATION, CONTEXT_WEIGHTS, LISTS, PROFILE, SPELLINGS, TABLE, TEACHER, TRAINED_ON
    known = {*_carried(model), *optional, *ENCODER_FILES}
    if names and not (MANIFEST in names and names & {ONNX_ENCODER, TABLE} and names <= known):
        raise InputError("this holds something other than an exported model. Name a new folder", Origin(str(target)))
