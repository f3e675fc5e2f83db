"""Encoders with random weights, for checks and timings on a machine with no network."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

from spanflow.files import staged

XLM_R = {"model_type": "xlm-roberta", "vocab_size": 250_002, "max_position_embeddings": 514, "type_vocab_size": 1}
TINY = XLM_R | {
    "vocab_size": 4000,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
_SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]


def write_untrained(config: Mapping[str, Any], folder: Path, words: Iterable[str]) -> None:
    """An encoder of this configuration, with a tokenizer that is fitted to `words`."""
    from transformers import AutoConfig, AutoModel, PreTrainedTokenizerFast, set_seed

    from spanflow.tagger.encoder.pretrained import quietly

    tokenizer = Tokenizer(models.Unigram())
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    trainer = trainers.UnigramTrainer(vocab_size=4000, special_tokens=_SPECIAL, unk_token="<unk>", show_progress=False)
    tokenizer.train_from_iterator(words, trainer)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)])
    set_seed(0)
    with staged(folder) as draft, quietly():
        AutoModel.from_config(AutoConfig.for_model(**config)).save_pretrained(draft)
        PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>", unk_token="<unk>").save_pretrained(draft)
