"""Viterbi and forward-backward for a whole batch of sentences whose words are laid end to end."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from spanflow.tagger.encoder.subwords import Floats, Indices, starts_of

Sums = NDArray[np.float64]


@dataclass(frozen=True)
class Chain:
    """What a path scores for its first label, for each label after another, and for its last label."""

    start: Floats  # (labels,)
    transitions: Floats  # (from, to)
    end: Floats  # (labels,)

    def __add__(self, other: "Chain") -> "Chain":
        return Chain(self.start + other.start, self.transitions + other.transitions, self.end + other.end)


def walk(lengths: Indices) -> tuple[Indices, list[Indices], Indices]:
    """The sentences' first words; their second words, their third and so on; and their last words."""
    order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    firsts, sizes = starts_of(lengths)[order], lengths[order]
    going_on = np.searchsorted(-sizes, -np.arange(1, sizes.max(initial=0)))
    return firsts, [firsts[:count] + place for place, count in enumerate(going_on, 1)], firsts + sizes - 1


def log_sum_exp(values: NDArray[np.floating], axis: int) -> NDArray[np.floating]:
    top = values.max(axis, keepdims=True)
    return (top + np.log(np.exp(values - top).sum(axis, keepdims=True))).squeeze(axis)


def log_softmax(values: NDArray[np.floating]) -> Floats:
    return (values - log_sum_exp(values, 1)[:, None]).astype(np.float32)


def best_paths(logits: Floats, lengths: Indices, chain: Chain) -> Indices:
    """Each word's label on its sentence's best path."""
    firsts, steps, lasts = walk(lengths)
    best = logits.astype(np.float64)  # (words, labels)
    came_from = np.zeros(logits.shape, dtype=np.int64)
    best[firsts] += chain.start
    for words in steps:
        arriving = best[words - 1, :, None] + chain.transitions  # (sentences, from, to)
        came_from[words] = arriving.argmax(1)
        best[words] += arriving.max(1)
    path = np.zeros(len(logits), dtype=np.int64)
    path[lasts] = (best[lasts] + chain.end).argmax(1)
    for words in reversed(steps):
        path[words - 1] = came_from[words, path[words]]
    return path


def forward_backward(logits: Floats, lengths: Indices, chain: Chain) -> tuple[Sums, Sums]:
    """For each label at each word, the log of the summed scores of all paths up to and with it, and of all after it."""
    firsts, steps, lasts = walk(lengths)
    before, after = logits.astype(np.float64), np.zeros(logits.shape)
    before[firsts] += chain.start
    for words in steps:
        before[words] += log_sum_exp(before[words - 1, :, None] + chain.transitions, 1)
    after[lasts] = chain.end
    for words in reversed(steps):
        after[words - 1] = log_sum_exp((logits[words] + after[words])[:, None, :] + chain.transitions, 2)
    return before, after


@np.errstate(all="ignore")  # scores that are not finite give such a loss, which the loop reports
def expected_counts(scores: Sums, transitions: Sums, sizes: list[int]) -> tuple[float, Sums, Sums]:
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
