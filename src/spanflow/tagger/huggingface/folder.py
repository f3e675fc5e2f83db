"""Writes a trained model as a Hugging Face folder."""

import copy
import shutil
from collections.abc import Collection
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from tokenizers import pre_tokenizers
from transformers import MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING

from spanflow.corpus.sentence import GROUP
from spanflow.errors import InputError, Origin
from spanflow.files import read_json, write_json, write_text
from spanflow.receipts import RECEIPT, ChangedFileError, replacing_in
from spanflow.settings.model import HEADS
from spanflow.tagger import heads
from spanflow.tagger.encoder.pretrained import TorchEncoder, quietly
from spanflow.tagger.encoder.sources import TOKENIZER, read_tokenizer
from spanflow.tagger.encoder.subwords import Splitter
from spanflow.tagger.export.encoder import ENCODER_FILES
from spanflow.tagger.folder import (
    CALIBRATION,
    CONTEXT_WEIGHTS,
    FLOAT_ENCODER,
    HEAD_WEIGHTS,
    LISTS,
    MANIFEST,
    TRAINED_ON,
    Manifest,
    has_float_weights,
)
from spanflow.tagger.huggingface import modeling
from spanflow.tagger.huggingface.card import TASK, readme
from spanflow.tagger.huggingface.modules import copy_code, flat_name
from spanflow.tagger.profile.summary import guessed_passages
from spanflow.tagger.spelling import SPELLINGS
from spanflow.tagger.tagger import Tagger

_CONFIG, _TOKENIZER_CONFIG, _README, _REQUIREMENTS = (
    "config.json",
    "tokenizer_config.json",
    "README.md",
    "requirements.txt",
)
_OPTIONAL = {LISTS: "spanflow.tagger.lists.WordLists", SPELLINGS: "spanflow.tagger.spelling.unmasking.Unmasker"}
"""Files that not every model has, with the class that reads each."""
_IN_CONFIG = (MANIFEST, CALIBRATION, *_OPTIONAL)
_RESTATED = (*FLOAT_ENCODER, *_IN_CONFIG, HEAD_WEIGHTS, CONTEXT_WEIGHTS)
"""The files of a spanflow model whose contents move into the configuration and the weights."""
_LEFT_BEHIND = (*_RESTATED, *ENCODER_FILES, TRAINED_ON)
"""Other files are copied. With those hashes, anyone could tell if a text was in a published model's corpus."""
_LIBRARIES = ("pydantic>=2.12,<3", "torch>=2.13", "transformers>=5.27,<6")
_FOR_SPELLING = ("anyascii", "confusable-homoglyphs", "pyahocorasick")
_ENTRY = flat_name(modeling.__name__)
_AUTO_CLASS = "AutoModelForTokenClassification"


def export_to_hugging_face(model: Path, target: Path, card: str | None = None, *, force: bool = False) -> bool:
    """Whether `target` became a stock token classifier. Else only the code that is written beside it can load it."""
    manifest = Manifest.read(model)
    if manifest.runtime == "lists":
        raise InputError(f"{model} is only word lists, so it has no weights for transformers")
    if not has_float_weights(model):
        raise InputError(f"{model} is already an exported model; give the model that it was made from")
    copied = [path for path in model.iterdir() if path.is_file() and not _matches(path, _LEFT_BEHIND)]
    _check_target(target, force=force)
    encoder = TorchEncoder(model)
    Tagger(model, encoder=encoder)  # refuses damaged files
    stock = _stock_model(model, manifest, encoder.model)
    built = stock or _own_model(model, manifest, encoder.model)
    _describe(built.config, model, manifest, stock=stock is not None)
    with replacing_in(target, "replace" if force else "refuse") as draft:
        with quietly():
            built.save_pretrained(draft)
        for path in copied:
            shutil.copyfile(path, draft / path.name)
        for weights in draft.glob("*.safetensors"):
            shutil.copymode(draft / TOKENIZER, weights)  # safetensors makes files that only their owner can read
        write_json(draft / _TOKENIZER_CONFIG, _tokenizer_config(model, manifest, encoder.padding))
        readers = [reader for name, reader in _OPTIONAL.items() if (model / name).is_file()]
        copy_code(modeling.__name__, [f"{heads.__name__}.{HEADS[manifest.head.kind].readout}", *readers], draft)
        libraries = (*_LIBRARIES, *(_FOR_SPELLING if readers else ()))
        write_text(draft / _REQUIREMENTS, "".join(f"{library}\n" for library in libraries))
        write_text(draft / _README, readme(manifest, card, stock=stock is not None))
    return stock is not None


def _matches(path: Path, patterns: Collection[str]) -> bool:
    return any(fnmatch(path.name, pattern) for pattern in patterns)


def _check_target(target: Path, *, force: bool) -> None:
    if (target / MANIFEST).exists():
        raise InputError("this holds a spanflow model, which would be lost. Name a new folder", Origin(str(target)))
    if not force and target.is_dir() and not (target / RECEIPT).exists() and any(target.glob("[!.]*")):
        raise ChangedFileError(target)


def _stock_model(model: Path, manifest: Manifest, encoder: Any) -> Any:
    """None unless transformers has a class that is just this encoder under one linear layer."""
    if manifest.head.kind != "softmax" or manifest.context:
        return None
    if type(encoder.config) not in MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING:
        return None
    config = copy.deepcopy(encoder.config)
    config.num_labels = len(manifest.grammar.labels)
    with torch.device("meta"):
        stock = MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING[type(config)](config)
    weights = encoder.state_dict(prefix=f"{stock.base_model_prefix}.") | load_file(model / HEAD_WEIGHTS)
    if weights.keys() != stock.state_dict().keys():
        return None
    stock.load_state_dict(weights, assign=True)
    return stock


def _own_model(model: Path, manifest: Manifest, encoder: Any) -> Any:
    files = {file: load_file(model / file) for file in (HEAD_WEIGHTS, *([CONTEXT_WEIGHTS] if manifest.context else []))}
    shapes = {file: {name: list(value.shape) for name, value in weights.items()} for file, weights in files.items()}
    config = modeling.SpanflowConfig(encoder_config=read_json(model / _CONFIG), weight_shapes=shapes)
    with torch.device("meta"):
        own = modeling.SpanflowForTokenClassification(config)
    own.backbone = encoder
    own.readout.to_empty(device="cpu")
    for file, weights in own.readout_weights().items():
        for name, parameter in weights.items():
            parameter.copy_(files[file][name])
    return own


def _describe(config: Any, model: Path, manifest: Manifest, *, stock: bool) -> None:
    # The stock pipeline joins only labels that have a type.
    labels = [f"{label}-{GROUP}" if label in ("B", "I") else label for label in manifest.grammar.labels]
    config.id2label = dict(enumerate(labels))
    config.label2id = {label: number for number, label in enumerate(labels)}
    config.spanflow = {name: read_json(model / name) for name in _IN_CONFIG if (model / name).is_file()}
    passages = manifest.passages or guessed_passages(model)
    config.spanflow[MANIFEST] |= {"runtime": "torch", "passages": passages.model_dump()}
    pipeline = {"impl": f"{_ENTRY}.{modeling.SpanTaggingPipeline.__name__}", "pt": [_AUTO_CLASS]}
    config.custom_pipelines = dict.fromkeys([TASK] if stock else [TASK, "token-classification", "ner"], pipeline)
    if not stock:
        own = f"{_ENTRY}.{modeling.SpanflowForTokenClassification.__name__}"
        config.auto_map = {"AutoConfig": f"{_ENTRY}.{type(config).__name__}", "AutoModel": own, _AUTO_CLASS: own}


def _tokenizer_config(model: Path, manifest: Manifest, padding: int) -> dict[str, Any]:
    """A class of the encoder's own would build its tokenizer anew, and ALBERT's would then drop vowel signs."""
    tokenizer, frame = read_tokenizer(model / TOKENIZER), manifest.frame
    special = {id_: token.content for id_, token in tokenizer.get_added_tokens_decoder().items() if token.special}
    roles = {"pad_token": padding, "unk_token": Splitter(tokenizer, normalise=False).unknown}
    if frame.prefix and frame.suffix:
        roles |= {"cls_token": frame.prefix[0], "sep_token": frame.suffix[0]}
    return {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_max_length": frame.max_length,
        "model_input_names": ["input_ids", "attention_mask"],
        "add_prefix_space": isinstance(tokenizer.pre_tokenizer, pre_tokenizers.ByteLevel),
        **{role: special[id_] for role, id_ in roles.items() if id_ in special},
    }
