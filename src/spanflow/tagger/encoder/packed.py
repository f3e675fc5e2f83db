"""A BERT-like encoder's forward pass over windows laid end to end: the same arithmetic, none of it on padding."""

from collections.abc import Callable, Collection

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from spanflow.tagger.encoder.devices import to_device
from spanflow.tagger.encoder.parts import EncoderParts
from spanflow.tagger.encoder.windows import Pack

Attend = Callable[[Tensor, Tensor, Tensor], Tensor]
"""Queries, keys and values, each (pieces, heads, size), to their mix (pieces, heads, size)."""

_LEVELS = 1 << 16
_LENGTH_STEP = 16
"""cuDNN plans its attention anew for each shape, so padded lengths are multiples of this."""


class Dropout:
    """Dropout that takes 16 random bits per value on the CPU, where torch's own draws cost more than the product."""

    def __init__(self, *, active: bool) -> None:
        self.active = active
        self._bits = np.random.SFC64(int(torch.randint(1 << 62, ()))) if active else None

    def __call__(self, values: Tensor, rate: float) -> Tensor:
        if self._bits is None or not rate:
            return values
        if not values.is_cpu:
            return functional.dropout(values, rate)
        dropped = round(rate * _LEVELS)
        draws = self._bits.random_raw(values.numel() // 4 + 1).view(np.uint16)[: values.numel()]
        mask = (draws >= dropped).astype(np.float32)
        mask *= _LEVELS / (_LEVELS - dropped)
        return values * torch.from_numpy(mask).view(values.shape)


def window_by_window(pack: Pack, dropout: Dropout, rate: float) -> Attend:
    """Best on a CPU: no work is wasted, and a call costs little."""
    lengths = pack.lengths.tolist()

    def within(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        query, key, value = (each.transpose(0, 1) for each in (query, key, value))  # (heads, pieces, size)
        return torch.bmm(dropout(torch.bmm(query, key.mT).softmax(2), rate), value).transpose(0, 1)

    def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):  # bfloat16 would compile a kernel for each length of window
            inputs = query.float() * query.shape[2] ** -0.5, key.float(), value.float()
            return torch.cat(list(map(within, *(each.split(lengths) for each in inputs))))

    return attend


def all_at_once(pack: Pack, device: torch.device, rate: float) -> Attend:
    """Best on a GPU: one fused kernel, with padding for attention alone."""
    real = pack.unpadded(_LENGTH_STEP)
    places = to_device(np.flatnonzero(real), device)
    mask = to_device(real, device)[:, None, None, :]
    windows, longest = real.shape

    def spread(values: Tensor) -> Tensor:
        padded = values.new_zeros(windows * longest, *values.shape[1:]).index_copy(0, places, values)
        return padded.unflatten(0, (windows, longest)).transpose(1, 2)

    def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        query, key, value = spread(query), spread(key), spread(value)
        if rate and not (query.requires_grad or query.is_cuda):  # in a frozen layer, MPS's kernel refuses dropout
            weights = (query @ key.mT * query.shape[3] ** -0.5).masked_fill(~mask, -torch.inf).softmax(3)
            mixed = functional.dropout(weights, rate) @ value
        else:
            mixed = functional.scaled_dot_product_attention(query, key, value, mask, rate)
        return mixed.transpose(1, 2).flatten(0, 1).index_select(0, places)

    return attend


def packed_states(
    parts: EncoderParts,
    ids: Tensor,
    positions: Tensor,
    rows: Tensor,
    attend: Attend,
    drop: Dropout,
    lower: Collection[int] = (),
) -> Tensor:
    """The last layer's states at `rows`, beside and after those of the `lower` layers, which count from 1."""
    rates = parts.dropouts
    states = parts.words(ids) + parts.positions(positions + parts.first_position)
    if parts.segments is not None:
        states = states + parts.segments.weight[0]
    states = drop(parts.norm(states), rates.embeddings)
    if parts.widen is not None:
        states = parts.widen(states)
    kept = []
    for depth, layer in enumerate(parts.layers, 1):
        inputs = (linear(states).unflatten(1, (parts.heads, -1)) for linear in (layer.query, layer.key, layer.value))
        mixed = attend(*inputs).flatten(1)
        if depth == len(parts.layers):
            states, mixed = states.index_select(0, rows), mixed.index_select(0, rows)
        states = layer.attention_norm(states + drop(layer.merge(mixed), rates.merge))
        inner = functional.gelu(layer.up(states), approximate=parts.gelu)
        states = layer.output_norm(states + drop(layer.down(inner), rates.down))
        if depth in lower:
            kept.append(states.index_select(0, rows))
    return torch.cat([*kept, states], 1) if kept else states
