"""The parts of a BERT-like encoder under common names, for the packed forward pass and for export."""

from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from torch import nn

from spanflow.tagger.encoder.sources import POSITIONS_AFTER_PADDING

_APPROXIMATE = {"gelu": "none", "gelu_new": "tanh", "gelu_pytorch_tanh": "tanh"}
_BERT_TYPES = ("bert", "roberta", "xlm-roberta", "camembert", "electra")
_BERT = attrgetter(
    *("attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense"),
    *("attention.output.LayerNorm", "intermediate.dense", "output.dense", "output.LayerNorm"),
)
_ALBERT = attrgetter(
    *("attention.query", "attention.key", "attention.value", "attention.dense"),
    *("attention.LayerNorm", "ffn", "ffn_output", "full_layer_layer_norm"),
)
_DISTILBERT = attrgetter(
    *("attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin"),
    *("sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"),
)


@dataclass(frozen=True)
class Layer:
    """One transformer layer: its attention, and then its feed-forward part."""

    query: nn.Linear
    key: nn.Linear
    value: nn.Linear
    merge: nn.Linear
    attention_norm: nn.LayerNorm
    up: nn.Linear
    down: nn.Linear
    output_norm: nn.LayerNorm


@dataclass(frozen=True)
class Dropouts:
    """An encoder's dropout rates, by where they apply."""

    embeddings: float
    attention: float
    merge: float
    down: float


@dataclass(frozen=True)
class EncoderParts:
    """The modules and the sizes of a BERT-like encoder, which `parts_of` finds."""

    words: nn.Embedding
    positions: nn.Embedding
    first_position: int
    segments: nn.Embedding | None
    norm: nn.LayerNorm
    widen: nn.Linear | None
    layers: list[Layer]
    heads: int
    gelu: str
    """How GELU is approximated: `none` or `tanh`."""
    dropouts: Dropouts


def parts_of(model: Any) -> EncoderParts | None:
    """None for an encoder that is built in another way; that one runs through its own forward pass."""
    config, kind = model.config, model.config.model_type
    if kind not in (*_BERT_TYPES, "albert", "distilbert") or getattr(config, "is_decoder", False):
        return None
    activation = config.activation if kind == "distilbert" else config.hidden_act
    if activation not in _APPROXIMATE or getattr(config, "position_embedding_type", "absolute") != "absolute":
        return None
    layers, widen, dropouts = _body(model)
    embeddings = model.embeddings
    return EncoderParts(
        words=embeddings.word_embeddings,
        positions=embeddings.position_embeddings,
        first_position=config.pad_token_id + 1 if kind in POSITIONS_AFTER_PADDING else 0,
        segments=getattr(embeddings, "token_type_embeddings", None),
        norm=embeddings.LayerNorm,
        widen=widen,
        layers=layers,
        heads=config.num_attention_heads,
        gelu=_APPROXIMATE[activation],
        dropouts=dropouts,
    )


def _body(model: Any) -> tuple[list[Layer], nn.Linear | None, Dropouts]:
    config = model.config
    if config.model_type == "distilbert":
        layers = [Layer(*_DISTILBERT(layer)) for layer in model.transformer.layer]
        return layers, None, Dropouts(config.dropout, config.attention_dropout, 0, config.dropout)
    hidden, attention = config.hidden_dropout_prob, config.attention_probs_dropout_prob
    if config.model_type == "albert":
        groups, depth = model.encoder.albert_layer_groups, config.num_hidden_layers
        passes = (groups[index * len(groups) // depth] for index in range(depth))
        layers = [Layer(*_ALBERT(layer)) for group in passes for layer in group.albert_layers]
        return layers, model.encoder.embedding_hidden_mapping_in, Dropouts(hidden, attention, hidden, 0)
    layers = [Layer(*_BERT(layer)) for layer in model.encoder.layer]
    return layers, getattr(model, "embeddings_project", None), Dropouts(hidden, attention, hidden, hidden)
