"""A frozen encoder is exported once, and kept in the user's cache for every model that has it.

It is quantised on the bundled samples. So its files depend on no user's corpus, and are the same in every version.
"""

import logging
import os
import shutil
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from spanflow.cache import cache_folder, remembered_sha256
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError
from spanflow.files import digest, read_versioned, sha256_of, staged, write_versioned
from spanflow.tagger.export.encoder import ENCODER_FILES, write_encoder
from spanflow.tagger.folder import TOKENIZER, Manifest

log = logging.getLogger(__name__)

FORMAT = 1
"""Raise it when exporting comes to give other files."""

_HASHES = "hashes.json"
_SAMPLES = {"grouping/train.csv": 24, "slang/train.conll": 24}


def encoders_folder() -> Path:
    return cache_folder() / "encoders"


def add_shared_encoder(model: Path, folder: Path) -> None:
    """As `write_encoder`, for a model whose encoder is as it was pretrained."""
    read = {"pretrained": True, "normalise": True, "frame": True, "context": {"layers"}}
    settings = Manifest.read(model).model_dump(mode="json", include=read)  # type: ignore[arg-type]
    entry = encoders_folder() / digest([FORMAT, settings, sha256_of(model / TOKENIZER)])[:24]
    if not _taken(entry, folder):
        write_encoder(model, folder, sample_sentences())
        _keep(folder, entry)


def sample_sentences() -> list[Sentence]:
    from spanflow.corpus.reading import read_corpus

    found: list[Sentence] = []
    for name, count in _SAMPLES.items():
        sentences = read_corpus(Path(str(files("spanflow") / "samples" / name))).sentences
        found += sentences[:: len(sentences) // count][:count]
    return found


def _taken(entry: Path, folder: Path) -> bool:
    """Copy the entry's files, unless one is missing or damaged."""
    try:
        hashes = read_versioned(entry / _HASHES)
        if any(remembered_sha256(entry / name) != content for name, content in hashes.items()):
            return False
        for name in hashes:
            shutil.copyfile(entry / name, folder / name)
    except (OSError, InputError):
        for name in ENCODER_FILES:
            (folder / name).unlink(missing_ok=True)  # onnx would append to it
        return False
    with suppress(OSError):
        os.utime(entry)
    return True


def _keep(folder: Path, entry: Path) -> None:
    names = [name for name in ENCODER_FILES if (folder / name).exists()]
    try:
        with staged(entry) as draft:
            draft.mkdir()
            for name in names:
                shutil.copyfile(folder / name, draft / name)
        write_versioned(entry / _HASHES, {name: remembered_sha256(entry / name) for name in names})
    except OSError as error:
        log.warning("the exported encoder could not be cached in %s (%s)", entry.parent, error)
