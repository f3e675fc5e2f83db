"""The files that exporting makes of an encoder. A frozen one is exported once, and kept in the user's cache.

That one is quantised on the bundled samples. So its files depend on no user's corpus, and are alike in every version.
"""

import logging
import shutil
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from spanflow.cache import encoders_folder, keep_entry, take_entry
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError
from spanflow.files import digest, sha256_of
from spanflow.tagger.encoder.shortlist import SHORTLIST_FILES, load_splitter, write_shortlist
from spanflow.tagger.encoder.sources import TOKENIZER
from spanflow.tagger.folder import ONNX_ENCODER, ONNX_WEIGHTS, Manifest

log = logging.getLogger(__name__)

ENCODER_FILES = (ONNX_ENCODER, ONNX_WEIGHTS, *SHORTLIST_FILES)
FORMAT = 1
"""Raise it when exporting comes to give other files."""

_SAMPLES = {"grouping/train.csv": 24, "slang/train.conll": 24}


class NotExportableError(InputError):
    """The encoder is of a family that has no int8 form."""


def write_encoder(model: Path, folder: Path, sample: Sequence[Sentence]) -> None:
    """Add the encoder to `folder`, which has the tokenizer. It is quantised for text like `sample`."""
    from spanflow.tagger.encoder.pretrained import TorchEncoder
    from spanflow.tagger.export.graph import write_graph
    from spanflow.tagger.export.quantise import observe

    manifest, encoder = Manifest.read(model), TorchEncoder(model)
    if encoder.parts is None:
        raise NotExportableError(
            f"a {encoder.model.config.model_type} encoder can't be exported; BERT, RoBERTa, XLM-R, ALBERT, DistilBERT "
            "and ELECTRA ones can"
        )
    log.info("Exporting the encoder as int8")
    write_shortlist(folder)
    splitter, every_piece = load_splitter(folder, normalise=manifest.normalise), manifest.context is not None
    cut = (manifest.frame.cut(splitter.split(sentence.words), every_piece=every_piece) for sentence in sample)
    # A frozen encoder's sample is not its users' text, and rounding together was found to gain little on other text.
    seen = observe(encoder, [window for each in cut for window in each], products=not manifest.pretrained)
    write_graph(encoder.parts, seen, folder, manifest.lower_layers, every_piece=every_piece)
    shutil.copymode(folder / ONNX_ENCODER, folder / ONNX_WEIGHTS)  # onnx makes a file that only its owner can read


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
