"""Whether one model is better than another on the same sentences."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spanflow.corpus.sentence import Sentence
from spanflow.scoring.counts import metric_of, sentence_counts
from spanflow.settings.base import Metric

_DRAWS_AT_ONCE = 1 << 20
_ROUNDING = 1e-12


@dataclass(frozen=True, slots=True)
class Comparison:
    difference: float
    """The challenger's score minus the champion's, on all the sentences."""
    share_better: float
    """The share of resamples on which the challenger is ahead. A tie is not ahead."""


def paired_bootstrap(
    gold: Sequence[Sentence],
    challenger: Sequence[Sentence],
    champion: Sequence[Sentence],
    metric: Metric,
    *,
    resamples: int,
    seed: int = 0,
) -> Comparison:
    """Score both models on the same resamples of the sentences, drawn with replacement."""
    size = len(gold)
    if not size:
        return Comparison(0.0, 0.0)
    models = [sentence_counts(gold, predicted, metric).astype(np.float64) for predicted in (challenger, champion)]
    random, step, ahead = np.random.default_rng(seed), max(1, _DRAWS_AT_ONCE // size), 0
    for done in range(0, resamples, step):
        rows = min(step, resamples - done)
        drawn = random.integers(size, size=(rows, size)) + size * np.arange(rows)[:, None]
        weights = np.bincount(drawn.ravel(), minlength=rows * size).reshape(rows, size).astype(np.float64)
        new, old = (metric_of(np.tensordot(weights, counts, axes=1)) for counts in models)
        ahead += int(np.count_nonzero(new > old + _ROUNDING))
    new, old = (metric_of(counts.sum(axis=0)) for counts in models)
    return Comparison(float(new - old), ahead / resamples)
