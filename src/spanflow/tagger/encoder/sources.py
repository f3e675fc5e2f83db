"""Finds a pretrained encoder, and reads its tokenizer and limits, without torch where its files allow."""

import logging
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, pre_tokenizers

from spanflow.errors import InputError, Origin, UnavailableError
from spanflow.files import read_json
from spanflow.settings.model import encoder_id

log = logging.getLogger(__name__)

POSITIONS_AFTER_PADDING = ("roberta", "xlm-roberta", "camembert", "mpnet")
"""Model types whose first position is the one after the padding token's id."""

_VOCABULARIES = ["tokenizer.json", "vocab.txt", "vocab.json", "merges.txt", "*.model"]
_SETTINGS = ["config.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "*.index.json"]
_WEIGHTS = ["model*.safetensors", "pytorch_model*.bin"]


def _holds(folder: Path, patterns: list[str]) -> bool:
    return any(next(folder.glob(pattern), None) for pattern in patterns)


def _is_whole(folder: Path) -> bool:
    return all(_holds(folder, patterns) for patterns in (["config.json"], _VOCABULARIES, _WEIGHTS))


def locate_encoder(encoder: str) -> Path:
    """The encoder's folder. A Hugging Face name is downloaded only if the cache lacks it."""
    folder = Path(encoder).expanduser()
    if not folder.is_dir():
        folder = _from_hub(encoder_id(encoder))
    if not _is_whole(folder):
        raise InputError(
            f"{encoder} is not a whole encoder: it needs config.json, the weights and the tokenizer's files, "
            "as save_pretrained writes them for a model and its tokenizer"
        )
    return folder


def _from_hub(name: str) -> Path:
    import huggingface_hub as hub

    try:
        cached = hub.try_to_load_from_cache(name, "config.json")
        if isinstance(cached, str) and _is_whole(Path(cached).parent):
            return Path(cached).parent
        log.info("Downloading the encoder %s", name)
        for weights in _WEIGHTS:
            folder = Path(hub.snapshot_download(name, allow_patterns=[*_SETTINGS, *_VOCABULARIES, weights]))
            if _holds(folder, _WEIGHTS):
                break
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise UnavailableError(
            f"the encoder {name} is not a folder, is not in the Hugging Face cache and could not be downloaded "
            f"({cause}). Check the name and the connection, log in with `hf auth login` if the model is gated, "
            "or set `encoder` to a folder that holds it"
        ) from error
    return folder


def _settings(path: Path) -> dict[str, Any]:
    try:
        return dict(read_json(path)) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"this file of the encoder is damaged ({error})", Origin(str(path))) from error


def length_limit(folder: Path) -> int | None:
    """The most pieces that the encoder reads at once, if it says."""
    config = _settings(folder / "config.json")
    positions = config.get("max_position_embeddings")
    if positions and config.get("model_type") in POSITIONS_AFTER_PADDING:
        positions -= config.get("pad_token_id", 1) + 1
    limits = (positions, _settings(folder / "tokenizer_config.json").get("model_max_length"))
    return min((int(limit) for limit in limits if limit and limit > 0), default=None)


def read_tokenizer(path: Path) -> Tokenizer:
    try:
        return Tokenizer.from_file(str(path))
    except Exception as error:  # tokenizers raises nothing narrower
        raise InputError(f"this tokenizer is missing or damaged ({error})", Origin(str(path))) from error


def load_tokenizer(folder: Path) -> Tokenizer:
    """The encoder's tokenizer, set to take single words and to cut nothing off."""
    # ALBERT's tokenizer drops combining marks, and so Devanagari vowel signs, unless it is built anew to keep them.
    if (folder / "tokenizer.json").is_file() and _settings(folder / "config.json").get("model_type") != "albert":
        tokenizer = read_tokenizer(folder / "tokenizer.json")
    else:
        tokenizer = _build_tokenizer(folder)
    if isinstance(tokenizer.pre_tokenizer, pre_tokenizers.ByteLevel):
        tokenizer.pre_tokenizer.add_prefix_space = True
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def _build_tokenizer(folder: Path) -> Tokenizer:
    from transformers import AutoTokenizer

    try:
        built = AutoTokenizer.from_pretrained(folder, keep_accents=True, trust_remote_code=False)
        return built.backend_tokenizer
    except (ValueError, OSError, AttributeError) as error:
        raise InputError(f"this encoder's tokenizer can't be used ({error})", Origin(str(folder))) from error
