"""Finds a pretrained encoder, and reads its tokenizer and limits, without torch where its files allow."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, pre_tokenizers

from spanflow.cache import remembered_sha256
from spanflow.errors import InputError, Origin, UnavailableError
from spanflow.files import digest, read_json
from spanflow.progress import reporting
from spanflow.redaction import unless_secret
from spanflow.settings.model import encoder_id

log = logging.getLogger(__name__)

TOKENIZER = "tokenizer.json"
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
    """The encoder's folder. A Hugging Face name, or `NAME@REVISION`, is downloaded only if the cache lacks it."""
    folder = Path(encoder).expanduser()
    if not folder.is_dir():
        folder = _from_hub(encoder_id(encoder))
    if not _is_whole(folder):
        raise InputError(
            f"{encoder} is not a whole encoder: it needs config.json, the weights and the tokenizer's files, "
            "as save_pretrained writes them for a model and its tokenizer"
        )
    return folder


def pin_encoder(encoder: str) -> str:
    """A Hugging Face name with the commit that it stands for on this machine. A folder stands for itself."""
    if Path(encoder).expanduser().is_dir():
        return encoder
    import huggingface_hub as hub

    name, _, revision = encoder_id(encoder).partition("@")
    with _explaining_download(encoder):
        config = hub.try_to_load_from_cache(name, "config.json", revision=revision or None)
        if not isinstance(config, str):
            config = hub.hf_hub_download(name, "config.json", revision=revision or None)
    return f"{name}@{Path(config).parent.name}"


def folder_fingerprint(folder: Path) -> str:
    return digest({file.name: remembered_sha256(file) for file in folder.iterdir() if file.is_file()})


def weights_fingerprint(folder: Path) -> str:
    """A hash of all that decides the states of given pieces."""
    files = [file for pattern in ("config.json", *_WEIGHTS) for file in folder.glob(pattern)]
    return digest({file.name: remembered_sha256(file) for file in files})


def shape_of(folder: Path) -> tuple[int, int]:
    """The encoder's number of layers and their width."""
    config = _settings(folder / "config.json")
    depth, width = config.get("num_hidden_layers", config.get("n_layers")), config.get("hidden_size", config.get("dim"))
    if not (depth and width):
        raise InputError(
            "this gives no number of layers or no width; choose an encoder such as xlm-r", Origin(str(folder))
        )
    return depth, width


def vocabulary_size(folder: Path) -> int | None:
    return _settings(folder / "config.json").get("vocab_size")


def _downloaded(name: str) -> str:
    from huggingface_hub.constants import HF_HUB_CACHE

    size = 0
    for path in Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "blobs").glob("*"):
        with suppress(OSError):
            size += path.stat().st_size
    return f"Downloading {name}: {size / 1e6:,.0f} MB so far"


@contextmanager
def _explaining_download(encoder: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise UnavailableError(
            f"the encoder {encoder} is not a folder, is not in the Hugging Face cache and could not be downloaded "
            f"({cause}). Check the name and the connection, log in with `hf auth login` if the model is gated, "
            "or set `encoder` to a folder that holds it"
        ) from unless_secret(error)


def _from_hub(encoder: str) -> Path:
    import huggingface_hub as hub

    name, _, revision = encoder.partition("@")
    with _explaining_download(encoder):
        cached = hub.try_to_load_from_cache(name, "config.json", revision=revision or None)
        if isinstance(cached, str) and _is_whole(Path(cached).parent):
            return Path(cached).parent
        log.info("Downloading the encoder %s", name)
        for weights in _WEIGHTS:
            with reporting(lambda: _downloaded(name)):
                patterns = [*_SETTINGS, *_VOCABULARIES, weights]
                folder = Path(hub.snapshot_download(name, revision=revision or None, allow_patterns=patterns))
            if _holds(folder, _WEIGHTS):
                break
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
