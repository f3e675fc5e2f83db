"""A linear-chain conditional random field over a sentence's words."""

import numpy as np
import torch
from torch import Tensor, nn

from spanflow.settings.model import CrfHead
from spanflow.tagger.encoder.devices import to_device
from spanflow.tagger.encoder.subwords import Indices
from spanflow.tagger.heads.softmax import Softmax
from spanflow.tagger.heads.viterbi import expected_counts, walk


class Crf(Softmax):
    """A head that adds a learned score for each pair of neighbouring tags."""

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
        """Summed over the sentences. `logits` is (words, labels).

        The sum over paths is made in numpy, since autograd is slow through a loop over the words.
        """
        firsts, steps, lasts = walk(lengths)
        words = np.concatenate([firsts, *steps])
        order = to_device(words, logits.device)
        opens, closes = (to_device(np.isin(words, each)[:, None], logits.device) for each in (firsts, lasts))
        scores, later = logits[order] + opens * self.start + closes * self.end, order[len(firsts) :]
        gold_score = scores.gather(1, gold[order, None]).sum() + self.transitions[gold[later - 1], gold[later]].sum()
        arrays = [each.detach().cpu().double().numpy() for each in (scores, self.transitions)]
        total, *counts = expected_counts(arrays[0], arrays[1], [len(each) for each in (firsts, *steps)])
        labels, pairs = (to_device(each.astype(np.float32), logits.device) for each in counts)
        expected = (scores * labels).sum() + (self.transitions * pairs).sum()
        return gold_score - total - (expected - expected.detach())  # the last term is 0, with the total's gradient
