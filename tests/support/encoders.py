"""Real, untrained encoders that are small enough to train in a second."""

import json
import shutil
import string
from itertools import product
from pathlib import Path

COMMON_WORDS = """
राम सीता मोहन गीता लड़का लड़की घर बाज़ार स्कूल गाँव शहर किताब पानी खाना दोस्त माँ
ने को से में पर का की के जा आ खा पढ़ देख रहा रही गया है था थी हैं
आज कल फिर बहुत और लेकिन वह यह मैं हम नहीं भी ही तो
नौ दो ग्यारह हवा हवाई चूना लगाया टाँग खींची
""".split()  # noqa: SIM905
CHARACTERS = [*map(chr, range(0x900, 0x980)), *string.ascii_letters, *string.digits, *string.punctuation]
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
OTHER_SIZES = {
    "albert": {**SIZES, "embedding_size": 16, "pad_token_id": 0},
    "distilbert": {"dim": 32, "n_layers": 2, "n_heads": 2, "hidden_dim": 64},
    "xlm-roberta": {**SIZES, "max_position_embeddings": 130, "type_vocab_size": 1},
    "electra": {**SIZES, "embedding_size": 16},
    "deberta-v2": {**SIZES, "relative_attention": True, "pos_att_type": ["p2c", "c2p"], "position_buckets": 16},
    "modernbert": {**SIZES, "local_attention": 8, "pad_token_id": 0}
    | {f"{name}_token_id": id_ for name, id_ in (("cls", 2), ("bos", 2), ("sep", 3), ("eos", 3))},
}


def make_encoder(folder, kind="bert", *, strip_accents=False, **config):
    """Write an encoder of the model type `kind` into `folder`.

    `albert` has only a SentencePiece file, like IndicBERT; `xlm-roberta` has a Unigram tokenizer; any other type has
    WordPiece. Each knows every Devanagari and ASCII character, and COMMON_WORDS as single pieces.
    """
    import torch
    from transformers import AutoConfig, AutoModel
    from transformers.utils.logging import disable_progress_bar

    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    if kind == "albert":
        size = _sentencepiece(folder)
    else:
        tokenizer = _unigram() if kind == "xlm-roberta" else _wordpiece(strip_accents)
        tokenizer.save(str(folder / "tokenizer.json"))
        (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "PreTrainedTokenizerFast"}))
        size = tokenizer.get_vocab_size()
    config = {"vocab_size": size, "max_position_embeddings": 128, **OTHER_SIZES.get(kind, SIZES), **config}
    disable_progress_bar()
    with torch.random.fork_rng():
        torch.manual_seed(0)
        AutoModel.from_config(AutoConfig.for_model(kind, **config)).save_pretrained(folder)
    return folder


def _wordpiece(strip_accents):
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    pieces = dict.fromkeys([*special, *COMMON_WORDS, *CHARACTERS, *("##" + character for character in CHARACTERS)])
    tokenizer = Tokenizer(models.WordPiece({piece: index for index, piece in enumerate(pieces)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False, strip_accents=strip_accents)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.add_special_tokens(special)
    return tokenizer


def _unigram():
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    pieces = [
        *((piece, 0.0) for piece in special),
        *(("▁" + word, -5.0) for word in COMMON_WORDS),
        *((piece, -6.0) for piece in ("▁the", "ing", "ना", "ता")),
        *((character, -8.0) for character in ("▁", *CHARACTERS)),
    ]
    tokenizer = Tokenizer(models.Unigram(pieces, unk_id=3))
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)])
    tokenizer.add_special_tokens(special)
    return tokenizer


def _sentencepiece(folder):
    import sentencepiece

    with (folder / "spiece.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([*map(" ".join, product(COMMON_WORDS, repeat=2)), *CHARACTERS]),
            model_writer=file,
            vocab_size=400,
            hard_vocab_limit=False,
            character_coverage=1.0,
            pad_id=0,
            unk_id=1,
            bos_id=-1,
            eos_id=-1,
            control_symbols=["[CLS]", "[SEP]", "[MASK]"],
            num_threads=1,
            minloglevel=2,
        )
    return sentencepiece.SentencePieceProcessor(str(folder / "spiece.model")).get_piece_size()


def cache_as(encoder, name, cache):
    """Lay the encoder out as a download from the hub would. One given by its name is what tempts a request."""
    folder, revision = cache / f"models--{name.replace('/', '--')}", "a" * 40
    shutil.copytree(encoder, folder / "snapshots" / revision)
    (folder / "refs").mkdir()
    (folder / "refs" / "main").write_text(revision)
