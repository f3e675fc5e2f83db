"""The files that exporting makes of a model's encoder and tokenizer."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError
from spanflow.tagger.encoder.shortlist import SHORTLIST_FILES, load_splitter, write_shortlist
from spanflow.tagger.folder import ONNX_ENCODER, ONNX_WEIGHTS, Manifest

log = logging.getLogger(__name__)

ENCODER_FILES = (ONNX_ENCODER, ONNX_WEIGHTS, *SHORTLIST_FILES)


def write_encoder(model: Path, folder: Path, sample: Sequence[Sentence]) -> None:
    """Add the encoder to `folder`, which has the tokenizer. It is quantised for text like `sample`."""
    from spanflow.tagger.encoder.pretrained import TorchEncoder
    from spanflow.tagger.export.graph import write_graph
    from spanflow.tagger.export.quantise import observe

    manifest, encoder = Manifest.read(model), TorchEncoder(model)
    if encoder.parts is None:
        raise InputError(
            f"a {encoder.model.config.model_type} encoder can't be exported; BERT, RoBERTa, XLM-R, ALBERT, DistilBERT "
            "and ELECTRA ones can. `spanflow tag` takes the model as it is"
        )
    log.info("Exporting the encoder as int8")
    write_shortlist(folder)
    splitter, every_piece = load_splitter(folder, normalise=manifest.normalise), manifest.context is not None
    cut = (manifest.frame.cut(splitter.split(sentence.words), every_piece=every_piece) for sentence in sample)
    # A frozen encoder's sample is not its users' text, and rounding together was found to gain little on other text.
    seen = observe(encoder, [window for each in cut for window in each], products=not manifest.pretrained)
    write_graph(encoder.parts, seen, folder, manifest.lower_layers, every_piece=every_piece)
    shutil.copymode(folder / ONNX_ENCODER, folder / ONNX_WEIGHTS)  # onnx makes a file that only its owner can read
