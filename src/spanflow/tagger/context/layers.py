"""Context layers that learn. Several members learn side by side, each with its own weights and dropout."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spanflow.settings.model import Frozen
from spanflow.tagger.context.features import ROWS, Words
from spanflow.tagger.encoder.devices import to_device
from spanflow.tagger.encoder.packed import Dropout
from spanflow.tagger.encoder.subwords import starts_of

_SPELLING_DROPOUT = 0.6
_FEWEST_USES = 4
"""A rarer spelling feature is not learned: it would only hold one word's label, right or wrong."""


def _uniform(inputs: int, *shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-1, 1) / inputs**0.5)


class Context(nn.Module):
    """Convolutions over a sentence's words, between the encoder's states and the head."""

    centre: Tensor
    scale: Tensor
    learned: Tensor

    def __init__(self, settings: Frozen, layers: int, state_width: int) -> None:
        """A piece's state is that of `layers` layers, side by side, each `state_width` wide."""
        super().__init__()
        self.settings, self.members = settings, settings.members
        members, width, inputs = settings.members, settings.width, state_width + settings.spelling
        self.register_buffer("centre", torch.zeros(layers, state_width))
        self.register_buffer("scale", torch.ones(layers, state_width))
        self.register_buffer("learned", torch.ones(ROWS, dtype=torch.bool))
        self.spelling = nn.Parameter(torch.zeros(ROWS, settings.spelling), requires_grad=settings.spelling > 0)
        self.entry = _uniform(inputs, members, inputs, width)
        self.entry_bias = nn.Parameter(torch.zeros(members * width))
        self.kernels = nn.ParameterList(_uniform(3 * width, members, 3 * width, width) for _ in settings.context)
        self.biases = nn.ParameterList(nn.Parameter(torch.zeros(members * width)) for _ in settings.context)

    def _means(self, states: Tensor, words: Words) -> Tensor:
        rows, starts = (to_device(each, states.device) for each in (np.arange(len(states)), starts_of(words.pieces)))
        return functional.embedding_bag(rows, states, starts, mode="mean").unflatten(1, self.centre.shape)

    @torch.no_grad()
    def standardise(self, batches: Iterable[tuple[Tensor, Words]]) -> None:
        """Give each layer's dimensions a mean of 0 and a variance of 1 over these words, and count their spellings."""
        uses = np.zeros(ROWS, dtype=np.int64)
        count, sums = 0, torch.zeros(2, *self.centre.shape, dtype=torch.float64)
        for states, words in batches:
            means = self._means(states, words).cpu().double()
            count += len(means)
            np.add.at(uses, words.spelling, 1)
            sums += torch.stack([means.sum(0), means.square().sum(0)])
        self.learned.copy_(torch.from_numpy(uses >= _FEWEST_USES))
        mean, square = sums / count
        self.centre.copy_(mean)
        self.scale.copy_(((square - mean.square()).clamp(min=0) + 1e-5).rsqrt())

    def _inputs(self, states: Tensor, words: Words, drop: Dropout) -> Tensor:
        mixed = ((self._means(states, words) - self.centre) * self.scale).mean(1)
        if not self.settings.spelling:
            return mixed
        rows = to_device(words.spelling, states.device)
        kept = drop(self.learned[rows].float(), _SPELLING_DROPOUT)
        return torch.cat([mixed, functional.embedding_bag(rows, self.spelling, mode="sum", per_sample_weights=kept)], 1)

    def forward(self, states: Tensor, words: Words) -> Tensor:
        """The pieces' states (pieces, layers * state width) give (members, words, width)."""
        members, rate, drop = self.settings.members, self.settings.dropout, Dropout(active=self.training)
        inputs = drop(self._inputs(states, words, drop).expand(members, -1, -1), rate)
        hidden = functional.gelu(torch.baddbmm(self.entry_bias.view(members, 1, -1), inputs, self.entry))
        for distance, kernel, bias in zip(self.settings.context, self.kernels, self.biases, strict=True):
            before, after = (to_device(each, states.device) for each in words.neighbours(distance))
            own = drop(hidden, rate)
            around = torch.cat([own.roll(distance, 1) * before, own, own.roll(-distance, 1) * after], 2)
            hidden = hidden + functional.gelu(torch.baddbmm(bias.view(members, 1, -1), around, kernel))
        return drop(hidden, rate)
