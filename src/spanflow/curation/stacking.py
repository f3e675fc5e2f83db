"""Turns several kinds of evidence into scores for whole readings, by a CRF with too few weights to learn a sentence.

It has a weight for each kind of evidence at a `B`, an `I` and an `O`, a bias for each label, and the transitions.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from spanflow.tagger.encoder.subwords import Floats, Indices, starts_of
from spanflow.tagger.heads.decoders import Scores, TagSet
from spanflow.tagger.heads.viterbi import Chain, expected_counts, walk

Doubles = NDArray[np.float64]

_STEPS, _PENALTY = 60, 1.0
_WIDEST = 50.0
"""Scores stay this near to each other, so that their exponentials stay finite and above 0."""


def expectations(logits: Doubles, lengths: Indices, chain: Chain) -> tuple[float, Doubles, Doubles]:
    """The log of the summed scores of all paths, each word's label probabilities, and the expected transition counts.

    It rescales at each word instead of taking logarithms, so that a step is a matrix product however many labels.
    """
    firsts, steps, lasts = walk(lengths)
    scores = np.maximum(logits, logits.max(1, keepdims=True) - _WIDEST)
    scores[firsts] += chain.start
    scores[lasts] += chain.end
    order, sizes = np.concatenate([firsts, *steps]), [len(each) for each in (firsts, *steps)]
    total, shares, moves = expected_counts(scores[order], chain.transitions.astype(np.float64), sizes)
    return total, shares[np.argsort(order)], moves


def weigh(evidence: Floats, targets: Floats, lengths: Indices, grammar: TagSet) -> Scores:
    """`evidence` is (words, labels, kinds), and `targets` has a 1 at each word's label. The chain obeys the grammar."""
    labels, kinds = evidence.shape[1:]
    by_label = np.ascontiguousarray(evidence.transpose(1, 2, 0))  # (labels, kinds, words)
    centre = by_label.mean(2, keepdims=True)
    by_label -= centre
    by_label /= np.sqrt(by_label.var(2).mean(0) + 1e-6)[:, None]
    prefixes = np.eye(3)[["BIO".index(label[0]) for label in grammar.labels]]  # (labels, 3)
    following = targets.copy()
    following[starts_of(lengths)] = 0
    given_moves, rules = targets[:-1].T @ following[1:], grammar.constraints()

    def model(values: Doubles) -> tuple[Doubles, Chain]:
        weights, bias, transitions = np.split(values, [3 * kinds, 3 * kinds + labels])
        for_label = (prefixes @ weights.reshape(3, kinds)).astype(np.float32)
        logits = (for_label[:, None] @ by_label)[:, 0].T + bias
        moves: np.ndarray = rules.transitions + transitions.reshape(labels, labels)  # float64, for the optimiser
        return logits, Chain(rules.start, moves, rules.end)

    def loss(values: Doubles) -> tuple[float, Doubles]:
        logits, chain = model(values)
        total, shares, moves = expectations(logits, lengths, chain)
        given = (logits * targets).sum() + given_moves.ravel() @ values[-(labels**2) :]
        excess = shares - targets
        by_kind = (by_label @ excess.T.astype(np.float32)[:, :, None])[:, :, 0]
        slope = np.concatenate([(prefixes.T @ by_kind).ravel(), excess.sum(0), (moves - given_moves).ravel()])
        return total - given + _PENALTY * (values @ values) / 2, slope + _PENALTY * values

    start = np.zeros(3 * kinds + labels + labels**2)
    bounds = [(-_WIDEST, _WIDEST)] * len(start)
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": _STEPS})
    logits, chain = model(found.x)
    return Scores(logits.astype(np.float32), lengths, chain)
