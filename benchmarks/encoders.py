"""Untrained encoders of the real ones' shapes, for machines with no network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spanflow.files import read_json, staged

_XLM_R = {"model_type": "xlm-roberta", "vocab_size": 250_002, "max_position_embeddings": 514, "type_vocab_size": 1}
SHAPES: dict[str, dict[str, Any]] = {
    "xlm-r": _XLM_R,
    "minilm": {"model_type": "bert", "vocab_size": 250_037, "hidden_size": 384, "intermediate_size": 1536},
    "tiny": _XLM_R
    | {
        "vocab_size": 4000,
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
    },
}
_SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]


def build_encoder(name: str, folder: Path, words: Sequence[str]) -> None:
    """Random weights, with a tokenizer that is fitted to `words`."""
    from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers
    from transformers import AutoConfig, AutoModel, PreTrainedTokenizerFast, set_seed

    tokenizer = Tokenizer(models.Unigram())
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    trainer = trainers.UnigramTrainer(vocab_size=4000, special_tokens=_SPECIAL, unk_token="<unk>", show_progress=False)
    tokenizer.train_from_iterator(words, trainer)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)])
    set_seed(0)
    with staged(folder) as draft:
        AutoModel.from_config(AutoConfig.for_model(**SHAPES[name])).save_pretrained(draft)
        PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>", unk_token="<unk>").save_pretrained(draft)


def operations_per_piece(encoder: Path) -> int:
    """The multiplications and additions of the linear layers, in one forward pass."""
    config = read_json(encoder / "config.json")
    width = config["hidden_size"]
    return 2 * config["num_hidden_layers"] * (4 * width * width + 2 * width * config["intermediate_size"])
