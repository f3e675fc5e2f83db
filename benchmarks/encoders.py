"""Untrained encoders of the real ones' shapes, for machines with no network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spanflow.files import read_json
from spanflow.tagger.encoder.untrained import TINY, XLM_R, write_untrained

SHAPES: dict[str, dict[str, Any]] = {
    "xlm-r": XLM_R,
    "minilm": {"model_type": "bert", "vocab_size": 250_037, "hidden_size": 384, "intermediate_size": 1536},
    "thin": XLM_R | {"num_hidden_layers": 3, "intermediate_size": 64},
    "tiny": TINY,
}


def build_encoder(name: str, folder: Path, words: Sequence[str]) -> None:
    write_untrained(SHAPES[name], folder, words)


def operations_per_piece(encoder: Path) -> int:
    """The multiplications and additions of the linear layers, in one forward pass."""
    config = read_json(encoder / "config.json")
    width = config["hidden_size"]
    return 2 * config["num_hidden_layers"] * (4 * width * width + 2 * width * config["intermediate_size"])
