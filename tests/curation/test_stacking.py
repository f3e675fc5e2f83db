from itertools import pairwise, product

import numpy as np
import pytest
from scipy.special import logsumexp

from spanflow.curation.stacking import expectations
from spanflow.tagger.heads.decoders import TagSet
from spanflow.tagger.heads.viterbi import Chain


@pytest.mark.parametrize("seed", range(6))
def test_expectations_are_those_of_enumerating_every_path(seed):
    random = np.random.default_rng(seed)
    rules = TagSet(labels=("B", "I", "O"), one_word_spans=bool(seed % 2)).constraints()
    chain = Chain(rules.start, rules.transitions + random.normal(size=(3, 3)), rules.end)
    lengths = random.integers(1, 5, 4)
    logits = 3 * random.normal(size=(lengths.sum(), 3))
    total, shares, moves, start = 0, np.zeros_like(logits), np.zeros((3, 3)), 0
    for length in lengths:
        words, paths = np.arange(start, start := start + length), list(product(range(3), repeat=length))
        scores = [
            logits[words, path].sum()
            + chain.start[path[0]]
            + sum(chain.transitions[step] for step in pairwise(path))
            + chain.end[path[-1]]
            for path in paths
        ]
        total += logsumexp(scores)
        for path, chance in zip(paths, np.exp(scores - logsumexp(scores)), strict=True):
            shares[words, path] += chance
            for step in pairwise(path):
                moves[step] += chance
    for ours, expected in zip(expectations(logits, lengths, chain), (total, shares, moves), strict=True):
        assert ours == pytest.approx(expected)
