"""A model folder: its files, and the manifest that says how to use them."""

import os
import shutil
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import ValidationError

from spanflow.corpus.codec import OUTSIDE
from spanflow.corpus.posts import Passages
from spanflow.corpus.words import WORD_RULES
from spanflow.errors import InputError, Origin
from spanflow.files import read_json, read_versioned, staged, write_json, write_text, write_versioned
from spanflow.migrations import Stored
from spanflow.scoring.calibration import Calibration
from spanflow.settings.base import Settings
from spanflow.settings.model import Decoder, Frozen, Head, SoftmaxHead
from spanflow.tagger.encoder.windows import Frame
from spanflow.tagger.heads.decoders import TagSet, known_decoder

MANIFEST = "spanflow.json"
CALIBRATION = "calibration.json"
TRAINED_ON = "trained_on.json"
LISTS = "lists.json"
HEAD_WEIGHTS = "head.safetensors"
CONTEXT_WEIGHTS = "context.safetensors"
ONNX_ENCODER = "encoder.onnx"
ONNX_WEIGHTS = "encoder.onnx.data"
FLOAT_ENCODER = ("config.json", "model*.safetensors*")
TABLE = "table.safetensors"
TEACHER = "teacher"

Kind = TypeVar("Kind", bound=Settings)


def _read(kind: type[Kind], path: Path, stored: Stored) -> Kind:
    try:
        return kind(**read_versioned(path, stored))
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        raise InputError(f"this file is damaged ({key}: {fault['msg']})", Origin(str(path))) from error


class Manifest(Settings):
    """A model's spanflow.json: how its files fit together."""

    runtime: Literal["torch", "onnx", "table", "lists"]
    """The form in which the model answers. An `onnx` one is int8, and may have its float weights beside that.

    `table` has no transformer. `lists` has learnt nothing and has no encoder: its word lists are all of it.
    """
    grammar: TagSet
    head: Head
    decoder: Decoder
    normalise: bool
    frame: Frame
    context: Frozen | None = None
    """The context layers' settings, with the encoder's layers that they read."""
    pretrained: str | None = None
    """If training left the encoder's weights as they were, the hash under which their states are cached."""
    word_rules: int = 1
    """The version of the rules that split the model's training text into words, and so must split its input."""
    passages: Passages | None = None
    """How many sentences of a post it reads at once. Before format 3, `guessed_passages` stand in."""
    hands_over_above: float | None = None
    """A text that the model doubts more than this is tagged by the model in its `TEACHER` folder."""

    @property
    def flat(self) -> bool:
        """Whether the head's spans never overlap or have gaps."""
        return not (self.head.kind == "spans" and (self.head.gaps or self.head.overlaps))

    @property
    def lower_layers(self) -> tuple[int, ...]:
        """The layers that are read beside the encoder's last."""
        return (self.context.layers or ())[:-1] if self.context else ()

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST
        if not path.is_file():
            raise InputError(
                f"{folder} is not a spanflow model: it has no {MANIFEST}. "
                "Give an experiment's name, a folder such as runs/NAME/trained/model, or an exported model"
            )
        return _read(cls, path, Stored.MODEL)

    def write(self, folder: Path) -> None:
        write_versioned(folder / MANIFEST, self.model_dump(mode="json"), Stored.MODEL)


def has_float_weights(folder: Path) -> bool:
    """Whether the encoder can be trained further, or run on a GPU. An export's and a student's can't."""
    return (folder / FLOAT_ENCODER[0]).is_file()


def read_calibration(folder: Path) -> Calibration | None:
    """None for a model of an earlier release, which scores a span by the mean of its words' probabilities."""
    path = folder / CALIBRATION
    return _read(Calibration, path, Stored.CALIBRATION) if path.is_file() else None


def write_calibration(folder: Path, calibration: Calibration) -> None:
    write_versioned(folder / CALIBRATION, calibration.model_dump(), Stored.CALIBRATION)


def read_trained_on(folder: Path) -> set[str] | None:
    """The `sentence_key` of each sentence that the model, or a teacher of it, learnt from. They are hashes, not text.

    A model of an earlier release has them only if it was registered, and then in its package, beside its folder.
    """
    in_a_package = (folder.parent / "MLmodel").is_file()
    for path in (folder / TRAINED_ON, *[folder.parent / TRAINED_ON] * in_a_package):
        if path.is_file():
            return set(read_versioned(path)["keys"])
    return None


def write_unlearnt(folder: Path) -> None:
    """Write a model that finds nothing until word lists are put into its folder."""
    frame = Frame(prefix=(), suffix=(), max_length=0, overlap=0)
    parts: dict[str, Any] = {"grammar": TagSet(labels=(OUTSIDE,)), "head": SoftmaxHead(), "frame": frame}
    Manifest(runtime="lists", decoder="argmax", normalise=False, word_rules=WORD_RULES, **parts).write(folder)
    write_versioned(folder / TRAINED_ON, {"keys": []})


def write_threshold(source: Path, target: Path, threshold: float, flag_threshold: float | None = None) -> None:
    """Write into `target` the file by which the model in `source` gets these thresholds. 0 and None change nothing."""
    if (threshold or flag_threshold is not None) and (own := read_calibration(source)):
        texts = own.texts
        if flag_threshold is not None:
            texts = (texts or Calibration()).model_copy(update={"threshold": flag_threshold})
        write_calibration(target, own.model_copy(update={"threshold": threshold or own.threshold, "texts": texts}))


def write_choices(
    source: Path,
    target: Path,
    *,
    decoder: str,
    threshold: float = 0.0,
    flag_threshold: float | None = None,
    lists: Path | None = None,
) -> None:
    """Write the files by which the model in `source` gets what needs no training. `lists` is a `LISTS` file."""
    Manifest.read(source)
    # The manifest keeps the version that it was stored in, since a registered model is known by its files' bytes.
    write_json(target / MANIFEST, read_json(source / MANIFEST) | {"decoder": known_decoder(decoder)})
    write_threshold(source, target, threshold, flag_threshold)
    if lists:
        write_text(target / LISTS, lists.read_text(encoding="utf-8"))


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(os.path.realpath(source), target)
    except OSError:
        shutil.copyfile(source, target)


def copy_model(source: Path, target: Path, *, decoder: str) -> None:
    """Make `target` the model in `source` with another default decoder, sharing its files where the disk can."""
    with staged(target) as draft:
        shutil.copytree(source, draft, copy_function=_link_or_copy)
        (draft / MANIFEST).unlink()
        write_choices(source, draft, decoder=decoder)
