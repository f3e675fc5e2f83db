"""What the parts of the benchmark share: the corpus, the encoders, the models and the options."""

import os
import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

from benchmarks.encoders import build_encoder
from benchmarks.workers import once
from spanflow.corpus.reading import read_corpus
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError, UnavailableError
from spanflow.settings.loading import load_params
from spanflow.settings.model import Fit, Training
from spanflow.tagger.encoder.sources import locate_encoder
from spanflow.training.prepare import prepare

ROOT = Path(__file__).parent.parent
MIRROR = Path(os.environ.get("SPANFLOW_MIRROR") or ROOT.parent / "shared" / "data")
Splits = dict[str, list[Sentence]]


def _train(prepared: Path, fit: Fit, folder: Path, keep_weights: bool) -> None:
    from spanflow.training.run import train

    train(prepared, fit, folder / "trained", folder / "checkpoints", keep_weights=keep_weights)


def _export(model: Path, target: Path, sentences: Sequence[Sentence]) -> None:
    from spanflow.tagger.export.run import export

    export(model, target, sentences, max_loss=100)


@dataclass(frozen=True)
class Bench:
    work: Path
    encoders: tuple[str, ...]
    device: str
    runs: int
    sentences: int
    from_config: bool

    @cached_property
    def corpus_folder(self) -> Path:
        indicwg = MIRROR / "indicwg"
        return indicwg if indicwg.is_dir() else Path(str(files("spanflow") / "samples" / "grouping"))

    @property
    def corpus_name(self) -> str:
        return "IndicWG" if self.corpus_folder.name == "indicwg" else "the model-written word-grouping sample"

    @cached_property
    def splits(self) -> Splits:
        return {name: read_corpus(self.corpus_folder / f"{name}.csv").sentences for name in ("train", "dev", "test")}

    def sample(self, pool: Sequence[Sentence], seed: int) -> list[Sentence]:
        if self.sentences > len(pool):
            raise InputError(f"--sentences is {self.sentences}, but {self.corpus_name} has {len(pool)} to draw from")
        return random.Random(seed).sample(pool, self.sentences)

    def encoder(self, name: str) -> Path:
        if name in ("tiny", "thin") or self.from_config:
            folder = self.work / "encoders" / name
            if not folder.is_dir():
                once(build_encoder, name, folder, [word for each in self.splits["train"] for word in each.words])
            return folder
        try:
            return locate_encoder(name)
        except UnavailableError as error:
            raise UnavailableError(f"{error}. For timings, --from-config builds one of the same shape") from error

    def fit(self, encoder: str, seed: int = 1, **training: Any) -> Fit:
        return Fit(
            encoder=str(self.encoder(encoder)),
            seed=seed,
            training=Training.model_validate({"device": self.device} | training),
        )

    def default_fit(self, encoder: str, seed: int = 1) -> Fit:
        fit = load_params(ROOT / "params.yaml").recipes["default"].fit
        return fit.model_copy(update={"encoder": str(self.encoder(encoder)), "seed": seed})

    def prepared(self, name: str, fit: Fit, splits: Splits) -> Path:
        prepare(splits, fit.encoder, fit.subwords, self.work / name / "prepared")
        return self.work / name / "prepared"

    def trained(self, name: str, fit: Fit, splits: Splits, *, keep_weights: bool = True) -> Path:
        """The output of training, which is reused if the work folder has it."""
        folder = self.work / name
        if not (folder / "trained").is_dir():
            once(_train, self.prepared(name, fit, splits), fit, folder, keep_weights)
        return folder / "trained"

    def exported(self, model: Path, sentences: Sequence[Sentence]) -> Path:
        target = model.parent.parent / "exported"
        if not target.is_dir():
            once(_export, model, target, sentences)
        return target

    def any_model(self, encoder: str, layers: int | None = None) -> tuple[Path, Path]:
        """A model after a single step, and its export: speed and memory don't depend on the weights' values."""
        few = self.splits["train"][:4]
        fit, name = self.fit(encoder, epochs=1, layers=layers), f"step-{encoder}" + (f"-{layers}" if layers else "")
        model = self.trained(name, fit, {"train": few, "dev": few}) / "model"
        return model, self.exported(model, few)
