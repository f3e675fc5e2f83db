"""The span head, which learns spans directly and so can give those that nest, overlap or have gaps.

A span's envelope is its first and last word. Each envelope has a sigmoid for each label, and each word inside one has a
sigmoid for whether it belongs to the span.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spanflow.settings.model import SpansHead
from spanflow.tagger.encoder.devices import to_device
from spanflow.tagger.encoder.subwords import Floats, Indices, starts_of
from spanflow.tagger.heads.envelopes import Target, room_of
from spanflow.tagger.heads.softmax import Trainable

_FIRST_LOG_ODDS = -5.0
"""Nearly every envelope is no span, and training need not spend its first steps on finding that out."""
_EASY_ENVELOPES = 1.5
"""An envelope of `n` words, neither end of which is in a span, is trained on with this chance over `n`."""


class Spans(Trainable):
    """The span head as it is trained. It scores spans, and not tags."""

    settings: SpansHead

    def __init__(self, settings: SpansHead, width: int, labels: int) -> None:
        """`labels` counts the tags: a `B` and an `I` for each type of span, and `O`."""
        super().__init__(settings)
        assert settings.longest
        # Each word is projected once, so that an envelope costs only sums and one product of short vectors.
        self.envelope = nn.Linear(width, 5 * settings.width)
        self.sizes = nn.Parameter(torch.zeros(settings.longest, settings.width))
        self.types = nn.Linear(settings.width, labels // 2)
        nn.init.constant_(self.types.bias, _FIRST_LOG_ODDS)
        if settings.gaps:
            self.inside = nn.Linear(width, 3 * settings.width)
            self.belongs = nn.Linear(settings.width, 1)

    def envelope_logits(self, states: Tensor, firsts: Indices, lasts: Indices) -> Tensor:
        """(envelopes, types), from (words, width) and each envelope's first and last word."""
        first, last = (to_device(each, states.device) for each in (firsts, lasts))
        opening, closing, left, right, within = self.envelope(states).chunk(5, 1)
        sums = within.cumsum(0)
        at_first = torch.cat([opening, left, sums - within], 1).index_select(0, first).chunk(3, 1)
        at_last = torch.cat([closing, right, sums], 1).index_select(0, last).chunk(3, 1)
        mean = (at_last[2] - at_first[2]) / (last - first + 1)[:, None]
        hidden = at_first[0] + at_last[0] + at_first[1] * at_last[1] + mean + self.sizes.index_select(0, last - first)
        return self.types(hidden.relu())

    def member_logits(self, states: Tensor, places: Indices) -> Tensor:
        """For each row of `places`, which is an envelope's first word, its last and one between them."""
        parts = self.inside(states).unflatten(1, (3, -1)).flatten(0, 1)  # (words * 3, width)
        rows = to_device((3 * places + np.arange(3)).ravel(), states.device)
        return self.belongs(parts.index_select(0, rows).unflatten(0, (-1, 3)).sum(1).relu())[:, 0]

    def loss(self, states: Tensor, lengths: Indices, spans: Sequence[Sequence[Target]]) -> Tensor:
        """The negative log likelihood of each sentence's spans, summed. Those that are too wide are passed over."""
        longest, device = len(self.sizes), states.device
        gold = [
            ([start + word for word in words], kind)
            for start, own in zip(starts_of(lengths).tolist(), spans, strict=True)
            for words, kind in own
        ]
        chances = self._chances(room_of(lengths), [word for words, _ in gold for word in words])
        gold = [(words, kind) for words, kind in gold if words[-1] - words[0] < longest]
        taken = torch.rand(chances.shape).numpy() < chances
        firsts, reaches = np.nonzero(taken)
        rows = taken.cumsum().reshape(taken.shape) - 1
        targets = np.zeros((len(firsts), self.types.out_features), dtype=np.float32)
        for words, kind in gold:
            targets[rows[words[0], words[-1] - words[0]], kind] = 1
        total = functional.binary_cross_entropy_with_logits(
            self.envelope_logits(states, firsts, firsts + reaches),
            to_device(targets, device),
            to_device(1 / chances[taken][:, None], device),
            reduction="sum",
            pos_weight=states.new_full((), self.settings.span_weight or 1),
        )
        between = [(own[0], own[-1], word, word in own) for own, _ in gold for word in range(own[0] + 1, own[-1])]
        if self.settings.gaps and between:
            places = np.array(between, dtype=np.int64)
            logits, belong = self.member_logits(states, places[:, :3]), places[:, 3].astype(np.float32)
            total = total + functional.binary_cross_entropy_with_logits(
                logits, to_device(belong, device), reduction="sum"
            )
        return total

    def _chances(self, room: Indices, in_spans: Sequence[int]) -> Floats:
        """(words, longest): each envelope's chance of being scored. The loss weighs it by the inverse."""
        sizes = np.arange(1, len(self.sizes) + 1)
        chances = (sizes <= room[:, None]).astype(np.float32)
        if self.training:
            marked = np.zeros(len(room) + len(sizes), dtype=bool)
            marked[list(in_spans)] = True
            ends = np.lib.stride_tricks.sliding_window_view(marked, len(sizes))[: len(room)]
            chances *= np.where(ends[:, :1] | ends, 1, np.minimum(1, _EASY_ENVELOPES / sizes))
        return chances
