"""A model folder: its files, and the manifest that says how to use them."""

import os
import shutil
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from spanflow.errors import InputError, Origin
from spanflow.files import read_versioned, staged, write_versioned
from spanflow.settings.base import Settings, unless_default
from spanflow.settings.model import Decoder, Frozen, Head
from spanflow.tagger.decoders import Grammar, known_decoder
from spanflow.tagger.encoder.windows import Frame

FORMAT = 2
MANIFEST = "spanflow.json"
TOKENIZER = "tokenizer.json"
HEAD_WEIGHTS = "head.safetensors"
CONTEXT_WEIGHTS = "context.safetensors"
ONNX_ENCODER = "encoder.onnx"
ONNX_WEIGHTS = "encoder.onnx.data"

_KEYS_OF_FORMAT_1 = {"runtime", "grammar", "head", "decoder", "normalise", "frame"}


class Manifest(Settings):
    runtime: Literal["torch", "onnx"]
    grammar: Grammar
    head: Head
    decoder: Decoder
    normalise: bool
    frame: Frame
    context: Frozen | None = unless_default(None)
    """The context layers' settings, with the encoder's layers that they read."""
    pretrained: str | None = unless_default(None)
    """If training left the encoder's weights as they were, the hash under which their states are cached."""
    word_rules: int = unless_default(1)
    """The version of the rules that split the model's training text into words, and so must split its input."""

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
        try:
            return cls(**read_versioned(path, FORMAT))
        except ValidationError as error:
            fault = error.errors()[0]
            key = ".".join(map(str, fault["loc"]))
            raise InputError(f"this file is damaged ({key}: {fault['msg']})", Origin(str(path))) from error

    def write(self, folder: Path) -> None:
        """In the earliest format that can hold it: a registered model is known by its files' bytes."""
        stored = self.model_dump(mode="json")
        write_versioned(folder / MANIFEST, stored, FORMAT if stored.keys() - _KEYS_OF_FORMAT_1 else 1)


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(os.path.realpath(source), target)
    except OSError:
        shutil.copyfile(source, target)


def copy_model(source: Path, target: Path, *, decoder: str) -> None:
    """Make `target` the model in `source` with another default decoder, sharing its files where the disk can."""
    manifest = Manifest.read(source).model_copy(update={"decoder": known_decoder(decoder)})
    with staged(target) as draft:
        shutil.copytree(source, draft, ignore=shutil.ignore_patterns(MANIFEST), copy_function=_link_or_copy)
        manifest.write(draft)
