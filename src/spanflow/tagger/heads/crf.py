"""A linear-chain conditional random field over a sentence's words."""

import numpy as np
import torch
from torch import Tensor, nn

from spanflow.settings.model import CrfHead
from spanflow.tagger.chains import walk
from spanflow.tagger.devices import to_device
from spanflow.tagger.encoder.subwords import Indices
from spanflow.tagger.heads.softmax import Softmax


class Crf(Softmax):
    settings: CrfHead

    def __init__(self, settings: CrfHead, width: int, labels: int) -> None:
        super().__init__(settings, width, labels)
        self.start = nn.Parameter(torch.zeros(labels))
        self.transitions = nn.Parameter(torch.zeros(labels, labels))  # (from, to)
        self.end = nn.Parameter(torch.zeros(labels))

    def rate_factors(self) -> dict[nn.Parameter, float]:
        return dict.fromkeys((self.start, self.transitions, self.end), self.settings.rate_factor)

    def loss(self, states: Tensor, lengths: Indices, gold: Tensor, weights: Tensor | None) -> tuple[Tensor, Tensor]:
        return -self.log_likelihood(self.classifier(states), lengths, gold), states.new_zeros(())

    def log_likelihood(self, logits: Tensor, lengths: Indices, gold: Tensor) -> Tensor:
        """Summed over the sentences. `logits` is (words, labels)."""
        firsts, steps, lasts = walk(lengths)
        sizes = [len(words) for words in (firsts, *steps)]
        order = to_device(np.concatenate([firsts, *steps]), logits.device)
        first, later = order[: len(firsts)], order[len(firsts) :]
        gold_score = (
            logits.gather(1, gold[:, None]).sum()
            + self.start[gold[first]].sum()
            + self.transitions[gold[later - 1], gold[later]].sum()
            + self.end[gold[to_device(lasts, logits.device)]].sum()
        )
        opening, *rest = logits[order].split(sizes)
        paths, ended = opening + self.start, []  # (sentences that go on, labels), the longest first
        for step in rest:
            ended.append(paths[len(step) :])
            paths = (paths[: len(step), :, None] + self.transitions).logsumexp(1) + step
        return gold_score - (torch.cat([paths, *ended]) + self.end).logsumexp(1).sum()
