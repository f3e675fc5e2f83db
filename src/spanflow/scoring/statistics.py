"""A score's spread over seeds or folds, and whether one model or recipe is better than another."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean, stdev
from typing import Self

import numpy as np
import scipy  # its modules load on first use, and most runs use none
from numpy.typing import NDArray

from spanflow.corpus.prediction import raw_word_tags
from spanflow.corpus.sentence import Sentence
from spanflow.scoring.metrics import Tally, pairs_of
from spanflow.settings.base import Metric

ALPHA = 0.05
_DRAWS_AT_ONCE = 1 << 20
_ROUNDING = 1e-12

Counts = NDArray[np.int32]
"""Shape (sentences, classes, 3); the last axis is correct, gold, predicted."""


def sentence_counts(gold: Sequence[Sentence], predicted: Sequence[Sentence], metric: Metric) -> Counts:
    """A headline metric as counts for each sentence, so that any resample of the sentences is scored by adding.

    Each is a mean of F1 over classes: macro-F1 has one per tag, span F1 has one, and exact match has one of which each
    sentence holds one gold and one predicted item.
    """
    pairs = pairs_of(gold, predicted)
    if metric == "exact_match":
        return np.array([(pair.exact, 1, 1) for pair in pairs], np.int32).reshape(-1, 1, 3)
    if metric == "span_f1":
        rows = [(len(pair.correct), len(pair.gold.spans), len(pair.predicted.spans)) for pair in pairs]
        return np.array(rows, np.int32).reshape(-1, 1, 3)
    tags = sorted({tag for sentence in (*gold, *predicted) for _, tag in raw_word_tags(sentence)})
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


@dataclass(frozen=True, slots=True)
class Spread:
    """One score over seeds. A single seed has neither a deviation nor an interval."""

    mean: float
    deviation: float | None
    interval: tuple[float, float] | None


def spread_of(scores: Sequence[float]) -> Spread:
    """The mean, the sample standard deviation, and Student's 95% interval for the mean."""
    mean = fmean(scores)
    if len(scores) < 2:
        return Spread(mean, None, None)
    deviation = stdev(scores)
    margin = float(scipy.special.stdtrit(len(scores) - 1, 1 - ALPHA / 2)) * deviation / len(scores) ** 0.5
    return Spread(mean, deviation, (mean - margin, mean + margin))


@dataclass(frozen=True, slots=True)
class Lead:
    """One model's score against another's on the same sentences, with a paired bootstrap of the difference."""

    ours: float
    theirs: float
    sentences: int
    resampled: NDArray[np.float64]
    """Our score minus theirs, on each resample of the sentences."""

    @classmethod
    def between(cls, ours: Counts, theirs: Counts, resamples: int) -> Self:
        """From the two models' counts for at least one sentence. The same counts always give the same resamples."""
        new, old = resampled_scores((ours, theirs), resamples)
        return cls(float(metric_of(ours.sum(axis=0))), float(metric_of(theirs.sum(axis=0))), len(ours), new - old)

    def share_above(self, margin: float) -> float:
        """The share of resamples in which ours is ahead by more than `margin`. A tie is not ahead."""
        return float(np.mean(self.resampled > margin + _ROUNDING))

    def is_behind(self, confidence: float) -> bool:
        """Whether theirs is ahead in at least this share of the resamples."""
        return bool(np.mean(self.resampled < -_ROUNDING) >= confidence)


def resampled_scores(models: Sequence[Counts], resamples: int) -> NDArray[np.float64]:
    """(models, resamples): the models' scores on the same resamples of their sentences, drawn with replacement."""
    size, parts = len(models[0]), []
    random, step = np.random.default_rng(0), max(1, _DRAWS_AT_ONCE // size)
    for done in range(0, resamples, step):
        rows = min(step, resamples - done)
        drawn = random.integers(size, size=(rows, size)) + size * np.arange(rows)[:, None]
        weights = np.bincount(drawn.ravel(), minlength=rows * size).reshape(rows, size).astype(np.float64)
        parts.append([metric_of(np.tensordot(weights, counts, axes=1)) for counts in models])
    return np.concatenate(parts, axis=1)


def permutation_p_value(ours: Counts, theirs: Counts, *, resamples: int = 10_000, seed: int = 0) -> float:
    """How often the models' scores lie this far apart, either way, if each sentence's two results swap at random."""
    changes = (theirs - ours)[(ours != theirs).any(axis=(1, 2))].astype(np.float64)
    first, second = ours.sum(axis=0), theirs.sum(axis=0)
    gap = abs(metric_of(first) - metric_of(second)) - _ROUNDING
    random, step, as_far = np.random.default_rng(seed), max(1, _DRAWS_AT_ONCE // max(len(changes), 1)), 0
    for done in range(0, resamples, step):
        moved = np.tensordot(random.integers(2, size=(min(step, resamples - done), len(changes))), changes, axes=1)
        as_far += int(np.count_nonzero(abs(metric_of(first + moved) - metric_of(second - moved)) >= gap))
    return (as_far + 1) / (resamples + 1)


@cache
def _variance_factors(freedom: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """How many times larger than its estimate a variance may be, with the weight of each factor.

    The grid is even in log-odds, because small p-values come from the far tail.
    """
    edges = scipy.special.expit(np.linspace(-18, 12, 301))
    weights = np.diff(edges)
    return freedom / scipy.special.chdtri(freedom, 1 - (edges[:-1] + weights / 2)), weights / weights.sum()


@dataclass(frozen=True, slots=True)
class Difference:
    """A variant's mean score minus its baseline's, with the three parts of that figure's variance."""

    mean: float
    seeds: int
    sentences: int
    seed_variance: float
    sentence_variance: float
    residual_variance: float

    @property
    def p_value(self) -> float:
        return self._tail(abs(self.mean))

    @property
    def interval(self) -> tuple[float, float]:
        """The differences that the test would not reject at 5%, before any correction."""
        scale = (self.seed_variance + self.sentence_variance + self.residual_variance) ** 0.5
        margin = scipy.optimize.brentq(lambda size: self._tail(size) - ALPHA, 0, 20 * scale + 1e-9)
        return self.mean - margin, self.mean + margin

    def _tail(self, size: float) -> float:
        # A few seeds say little about their variance, so the p-value is averaged over what that variance could be, as
        # in the Behrens-Fisher test. Plugging in the estimate, as Welch's test does, rejects too often at three seeds.
        factors, weights = _variance_factors(self.seeds - 1)
        variances = self.sentence_variance + np.maximum(self.seed_variance * factors, self.residual_variance)
        errors = np.maximum(np.sqrt(variances), 1e-12)
        return min(1.0, float(weights @ (2 * scipy.special.stdtr(self.sentences - 1, -size / errors))))


def _score_and_influence(counts: Counts) -> tuple[float, NDArray[np.float64]]:
    """A run's score, and each sentence's jackknife share in it, which lets F1 be treated like a mean."""
    totals = counts.sum(axis=0)
    without = metric_of(totals - counts)
    return float(metric_of(totals)), (len(counts) - 1) * (without.mean() - without)


def paired_difference(variant: Sequence[Counts], baseline: Sequence[Counts]) -> Difference:
    """Compare runs seed by seed on the same sentences. It takes at least two seeds and two sentences."""
    differences, influences = [], []
    for ours, theirs in zip(variant, baseline, strict=True):
        (score, influence), (base_score, base_influence) = _score_and_influence(ours), _score_and_influence(theirs)
        differences.append(score - base_score)
        influences.append(influence - base_influence)
    table = np.array(influences)  # (seeds, sentences); each row has mean 0
    seeds, sentences = table.shape
    residual = float(table.var(axis=0, ddof=1).sum()) / (sentences - 1) / (seeds * sentences)
    return Difference(
        mean=fmean(differences),
        seeds=seeds,
        sentences=sentences,
        seed_variance=float(np.var(differences, ddof=1)) / seeds,
        # The seeds' variance holds the residual already; it must not count twice.
        sentence_variance=max(0.0, float(table.mean(axis=0).var(ddof=1)) / sentences - residual),
        residual_variance=residual,
    )


@dataclass(frozen=True, slots=True)
class FoldDifference:
    """Student's paired test over folds. Each fold has its own sentences and its own training, so both count."""

    mean: float
    p_value: float
    interval: tuple[float, float]


def fold_difference(variant: Sequence[float], baseline: Sequence[float]) -> FoldDifference:
    spread = spread_of([ours - theirs for ours, theirs in zip(variant, baseline, strict=True)])
    if spread.deviation is None or spread.interval is None:
        raise ValueError("it takes at least two folds")
    size = abs(spread.mean) / max(spread.deviation / len(variant) ** 0.5, 1e-12)
    return FoldDifference(spread.mean, float(2 * scipy.special.stdtr(len(variant) - 1, -size)), spread.interval)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the order given."""
    adjusted, highest = [0.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = adjusted[index] = max(highest, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted
