"""A frozen encoder is exported once, and kept in the user's cache for every model that has it.

It is quantised on the bundled samples. So its files depend on no user's corpus, and are the same in every version.
"""

from importlib.resources import files
from pathlib import Path

from spanflow.cache import encoders_folder, keep_entry, take_entry
from spanflow.corpus.sentence import Sentence
from spanflow.files import digest, sha256_of
from spanflow.tagger.export.encoder import ENCODER_FILES, write_encoder
from spanflow.tagger.folder import TOKENIZER, Manifest

FORMAT = 1
"""Raise it when exporting comes to give other files."""

_SAMPLES = {"grouping/train.csv": 24, "slang/train.conll": 24}


def add_shared_encoder(model: Path, folder: Path) -> None:
    """As `write_encoder`, for a model whose encoder is as it was pretrained."""
    read = {"pretrained": True, "normalise": True, "frame": True, "context": {"layers"}}
    settings = Manifest.read(model).model_dump(mode="json", include=read)  # type: ignore[arg-type]
    entry = encoders_folder() / digest([FORMAT, settings, sha256_of(model / TOKENIZER)])[:24]
    if not take_entry(entry, folder):
        write_encoder(model, folder, sample_sentences())
        keep_entry([folder / name for name in ENCODER_FILES if (folder / name).exists()], entry)


def sample_sentences() -> list[Sentence]:
    from spanflow.corpus.reading import read_corpus

    found: list[Sentence] = []
    for name, count in _SAMPLES.items():
        sentences = read_corpus(Path(str(files("spanflow") / "samples" / name))).sentences
        found += sentences[:: len(sentences) // count][:count]
    return found
