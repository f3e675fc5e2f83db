"""A headline metric as counts per sentence, so that any resample of the sentences can be scored by adding.

All three metrics are a mean of F1 over classes: macro-F1 has a class per tag, span F1 has one class, and exact match
has one class of which each sentence holds one gold and one predicted item.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from spanflow.corpus.sentence import Sentence
from spanflow.scoring.metrics import Tally
from spanflow.scoring.pairs import pairs_of
from spanflow.settings.base import Metric

Counts = NDArray[np.int32]
"""Shape (sentences, classes, 3); the last axis is correct, gold, predicted."""


def sentence_counts(gold: Sequence[Sentence], predicted: Sequence[Sentence], metric: Metric) -> Counts:
    pairs = pairs_of(gold, predicted)
    if metric == "exact_match":
        return np.array([(pair.exact, 1, 1) for pair in pairs], np.int32).reshape(-1, 1, 3)
    if metric == "span_f1":
        rows = [(len(pair.correct), len(pair.gold_spans), len(pair.predicted_spans)) for pair in pairs]
        return np.array(rows, np.int32).reshape(-1, 1, 3)
    tags = sorted({tag for sentence in (*gold, *predicted) for tag in sentence.tags})
    column = {tag: index for index, tag in enumerate(tags)}
    counts = np.zeros((len(gold), len(tags), 3), np.int32)
    for row, pair in zip(counts, pairs, strict=True):
        tally = Tally()
        tally.add_tags(pair)
        for tag, hits in tally.by_class().items():
            row[column[tag]] = hits.correct, hits.gold, hits.predicted
    return counts


def metric_of(totals: NDArray[np.number]) -> NDArray[np.float64]:
    """The metric for summed counts of shape (..., classes, 3). A class that doesn't occur is left out of the mean."""
    size = totals[..., 1] + totals[..., 2]
    f1 = 2 * totals[..., 0] / np.maximum(size, 1)
    return f1.sum(axis=-1) / np.maximum(np.count_nonzero(size, axis=-1), 1)
