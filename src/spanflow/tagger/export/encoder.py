"""The files that exporting makes of an encoder. A frozen one is exported once, and kept in the user's cache.

That one is quantised on the bundled samples. So its files depend on no user's corpus, and are alike in every version.
"""

import logging
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Self

from spanflow.cache import encoders_folder, keep_entry, take_entry
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError
from spanflow.files import digest
from spanflow.tagger.encoder.cached import key_of_int8
from spanflow.tagger.encoder.sources import load_tokenizer
from spanflow.tagger.encoder.subwords import Splitter
from spanflow.tagger.encoder.windows import Encoder, Frame
from spanflow.tagger.folder import ONNX_ENCODER, ONNX_WEIGHTS, Manifest

log = logging.getLogger(__name__)

_GRAPH_FILES = (ONNX_ENCODER, ONNX_WEIGHTS)
ENCODER_FILES = (*_GRAPH_FILES, "shortlist-tokenizer.json", "shortlist-ids.json")
"""Only the exports of earlier releases have the last two, which are not read."""
FORMAT = 1
"""Raise it when exporting comes to give other files."""

_SAMPLES = {"grouping/train.csv": 24, "slang/train.conll": 24}


class NotExportableError(InputError):
    """The encoder is of a family that has no int8 form."""


@dataclass(frozen=True)
class Source:
    """An encoder's float weights, and how a model reads them."""

    weights: Path
    tokenizer: Path
    """Each is a folder in Hugging Face's layout."""
    frame: Frame
    normalise: bool
    layers: tuple[int, ...] | None
    """Those whose states context layers read. Without context layers, only the last layer's first pieces are read."""
    pretrained: str | None
    """The weights' hash, if training left them as they were."""

    @classmethod
    def of(cls, model: Path) -> Self:
        own = Manifest.read(model)
        layers = own.context.layers if own.context else None
        return cls(model, model, own.frame, own.normalise, layers, own.pretrained)


def write_encoder(source: Source, folder: Path, sample: Sequence[Sentence]) -> None:
    """Write the graph and its weights into `folder`. They are quantised for text like `sample`."""
    from spanflow.tagger.encoder.pretrained import TorchEncoder
    from spanflow.tagger.export.graph import write_graph
    from spanflow.tagger.export.quantise import observe

    *lower, top = source.layers or (None,)
    encoder, every_piece = TorchEncoder(source.weights, layers=top), source.layers is not None
    if encoder.parts is None:
        raise NotExportableError(
            f"a {encoder.model.config.model_type} encoder can't be exported; BERT, RoBERTa, XLM-R, ALBERT, DistilBERT "
            "and ELECTRA ones can"
        )
    log.info("Exporting the encoder as int8")
    splitter = Splitter(load_tokenizer(source.tokenizer), normalise=source.normalise)
    cut = (source.frame.cut(splitter.split(sentence.words), every_piece=every_piece) for sentence in sample)
    # A frozen encoder's sample is not its users' text, and rounding together was found to gain little on other text.
    seen = observe(encoder, [window for each in cut for window in each], products=not source.pretrained)
    write_graph(encoder.parts, seen, folder, list(filter(None, lower)), every_piece=every_piece)
    shutil.copymode(folder / ONNX_ENCODER, folder / ONNX_WEIGHTS)  # onnx makes a file that only its owner can read


def add_encoder(source: Source, folder: Path, sample: Sequence[Sentence] = ()) -> None:
    """As `write_encoder`. One that is as it was pretrained comes from the cache, and takes no `sample`."""
    if not source.pretrained:
        write_encoder(source, folder, sample)
        return
    key = [source.pretrained, source.frame.model_dump(), source.normalise, source.layers]
    if not take_entry(entry := encoders_folder() / digest([FORMAT, key])[:24], folder):
        write_encoder(source, folder, sample_sentences())
        keep_entry([folder / name for name in _GRAPH_FILES], entry)


@lru_cache(1)
def open_shared(source: Source) -> tuple[str, Encoder]:
    """The int8 form of a pretrained encoder, after the hash under which its states are cached."""
    from spanflow.tagger.encoder.exported import OnnxEncoder

    assert source.pretrained
    with tempfile.TemporaryDirectory(prefix="spanflow-", ignore_cleanup_errors=True) as name:  # a map outlasts its file
        add_encoder(source, Path(name))
        graph = Path(name, ONNX_ENCODER)
        return key_of_int8(source.pretrained, graph), OnnxEncoder(graph)


def sample_sentences() -> list[Sentence]:
    from spanflow.corpus.reading import read_corpus

    found: list[Sentence] = []
    for name, count in _SAMPLES.items():
        sentences = read_corpus(Path(str(files("spanflow") / "samples" / name))).sentences
        found += sentences[:: len(sentences) // count][:count]
    return found
