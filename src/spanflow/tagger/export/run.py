"""Exports a model, and keeps the export only if it scores as the original does."""

import logging
import random
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError, Origin, SpanflowError
from spanflow.files import staged
from spanflow.scoring.metrics import score
from spanflow.tagger.encoder.pretrained import TorchEncoder
from spanflow.tagger.encoder.shortlist import SHORTLIST_FILES, load_splitter, write_shortlist
from spanflow.tagger.export.graph import write_graph
from spanflow.tagger.export.quantise import observe
from spanflow.tagger.folder import (
    CALIBRATION,
    CONTEXT_WEIGHTS,
    HEAD_WEIGHTS,
    MANIFEST,
    ONNX_ENCODER,
    ONNX_WEIGHTS,
    TOKENIZER,
    Manifest,
)
from spanflow.tagger.tagger import Tagger

log = logging.getLogger(__name__)

_METRICS = {"exact_match": "exact match", "span_f1": "span F1"}
_FILES = {MANIFEST, CALIBRATION, TOKENIZER, HEAD_WEIGHTS, CONTEXT_WEIGHTS, ONNX_ENCODER, ONNX_WEIGHTS, *SHORTLIST_FILES}
_SAMPLE = 48


@dataclass(frozen=True)
class Check:
    """The original's and the export's scores on dev."""

    before: dict[str, float]
    after: dict[str, float]
    changed: int
    sentences: int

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
    manifest = Manifest.read(model)
    if manifest.runtime == "onnx":
        raise InputError(f"{model} is already an exported model; give the model that it was made from")
    if not any(sentence.spans for sentence in dev):
        raise InputError("the dev sentences have no spans, so they can't show what exporting costs; give labelled ones")
    _require_replaceable(target)
    worded = [sentence for sentence in dev if sentence]
    with staged(target) as draft:
        draft.mkdir()
        for name in (TOKENIZER, HEAD_WEIGHTS, *([CONTEXT_WEIGHTS] if manifest.context else [])):
            shutil.copyfile(model / name, draft / name)
        if (model / CALIBRATION).is_file():
            shutil.copyfile(model / CALIBRATION, draft / CALIBRATION)
        manifest.model_copy(update={"runtime": "onnx"}).write(draft)
        write_shortlist(draft)
        _write_encoder(model, draft, manifest, random.Random(0).sample(worded, min(len(worded), _SAMPLE)))
        log.info("Checking the export on %d dev sentences", len(dev))
        check = _compare(model, draft, dev, device)
        if not check.loss <= max_loss:
            raise SpanflowError(
                f"nothing was written: exporting loses {check.loss:.1f} points, over the limit of {max_loss:g} "
                f"({check}). Tag with the original model, or accept the loss with --max-loss"
            )
    return check


def _require_replaceable(target: Path) -> None:
    if not target.exists():
        return
    names = {path.name for path in target.iterdir()} if target.is_dir() else {target.name}
    if names and not ({MANIFEST, ONNX_ENCODER} <= names <= _FILES):
        raise InputError("this holds something other than an exported model. Name a new folder", Origin(str(target)))


def _write_encoder(model: Path, draft: Path, manifest: Manifest, sample: Sequence[Sentence]) -> None:
    encoder = TorchEncoder(model)
    if encoder.parts is None:
        raise InputError(
            f"a {encoder.model.config.model_type} encoder can't be exported; BERT, RoBERTa, XLM-R, ALBERT, DistilBERT "
            "and ELECTRA ones can. `spanflow tag` takes the model as it is"
        )
    splitter = load_splitter(draft, normalise=manifest.normalise)
    every_piece = manifest.context is not None
    cut = (manifest.frame.cut(splitter.split(sentence.words), every_piece=every_piece) for sentence in sample)
    windows = [window for each in cut for window in each]
    write_graph(encoder.parts, observe(encoder, windows), draft, manifest.lower_layers)
    shutil.copymode(draft / ONNX_ENCODER, draft / ONNX_WEIGHTS)  # onnx makes a file that only its owner can read


def _compare(original: Path, exported: Path, dev: Sequence[Sentence], device: str) -> Check:
    before, after = list(Tagger.load(original, device=device).stream(dev)), list(Tagger.load(exported).stream(dev))
    changed = sum(one.tags != other.tags for one, other in zip(before, after, strict=True))
    return Check(score(dev, before), score(dev, after), changed, len(dev))
