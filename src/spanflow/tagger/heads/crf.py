"""A linear-chain conditional random field over a sentence's words."""

from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from spanflow.settings.model import CrfHead
from spanflow.tagger.devices import to_device
from spanflow.tagger.encoder.subwords import Indices
from spanflow.tagger.heads.softmax import Softmax
from spanflow.tagger.viterbi import walk

Doubles = NDArray[np.float64]


@np.errstate(all="ignore")  # scores that are not finite give such a loss, which the loop reports
def _forward_backward(scores: Doubles, transitions: Doubles, sizes: list[int]) -> tuple[float, Doubles, Doubles]:
    """The log of the summed weight of all paths, and its gradients: each label's and each transition's expected count.

    `scores` is (words, labels): `sizes[0]` first words, then `sizes[1]` second words and so on, longest sentence first.
    """
    tops = scores.max(1, keepdims=True)
    weights, moves = np.exp(scores - tops), np.exp(transitions)
    before, after, totals = weights.copy(), np.ones_like(weights), np.empty_like(tops)
    starts = np.cumsum([0, *sizes]).tolist()
    places = [slice(*ends) for ends in pairwise(starts)]
    previous = [slice(start, start + size) for start, size in zip(starts, sizes[1:], strict=False)]
    for here, earlier in zip(places, [None, *previous], strict=True):
        if earlier:
            before[here] *= before[earlier] @ moves
        totals[here] = before[here].sum(1, keepdims=True)
        before[here] /= totals[here]
    weights /= totals
    pairs = np.zeros_like(moves)
    for here, earlier in zip(places[:0:-1], previous[::-1], strict=True):
        onward = weights[here] * after[here]
        after[earlier] = onward @ moves.T
        pairs += before[earlier].T @ onward
    return float((np.log(totals) + tops).sum()), before * after, pairs * moves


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
        total, *counts = _forward_backward(arrays[0], arrays[1], [len(each) for each in (firsts, *steps)])
        labels, pairs = (to_device(each.astype(np.float32), logits.device) for each in counts)
        expected = (scores * labels).sum() + (self.transitions * pairs).sum()
        return gold_score - total - (expected - expected.detach())  # the last term is 0, with the total's gradient
