"""The score against the number of labelled sentences: measured in folds, and carried on by a power law."""

import logging
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from spanflow.corpus.sentence import Sentence
from spanflow.corpus.splitting import into_folds
from spanflow.errors import InputError
from spanflow.progress import Meter
from spanflow.scoring.statistics import Counts, metric_of, resampled_scores, sentence_counts
from spanflow.settings.base import Metric

log = logging.getLogger(__name__)

Doubles = NDArray[np.float64]
Answering = Callable[[Sequence[Sentence], Sequence[Sentence]], Sequence[Sentence]]
"""Trains a model on the first sentences, and tags the second."""

FOLDS = 5
SHARES = (0.25, 0.4, 0.63, 1.0)
"""Of the sentences outside a fold, the shares that are trained on."""
FEWEST_SENTENCES, FEWEST_SPANS = 50, 20
_ENOUGH_SCORED = 2000
"""Once so many sentences are held out, further folds would cost more than they tell."""
_EXPONENTS = np.linspace(0.2, 1.2, 21)
"""How fast the distance to the ceiling may fall: as the number of sentences to the power of minus one of these."""
_MISFIT = 0.1
"""A score may lie off the power law by about this share of its distance from the last one measured."""
_DRAWS = 2000


@dataclass(frozen=True)
class Estimate:
    """A fraction, and the ends of its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, draws: Doubles) -> Self:
        return cls(*np.quantile(draws, (0.5, 0.025, 0.975)).tolist())


@dataclass(frozen=True)
class Measured:
    """The results of the heads that were trained on each number of sentences."""

    sizes: Sequence[int]
    counts: Sequence[Counts]
    """For each size, the held-out sentences' counts, a fold after another."""
    folds: Sequence[int]
    """How many of those sentences each fold has."""


def measure(
    sentences: Sequence[Sentence], answers: Answering, metric: Metric, shares: Sequence[float] = SHARES
) -> Measured:
    """Train on growing shares of the other folds, and score each fold.

    Picks are harder than ordinary text, so they are trained on but not scored, unless there is little else.
    """
    sentences = [each for each in sentences if each]
    spans = sum(len(each.spans) for each in sentences)
    if len(sentences) < FEWEST_SENTENCES or spans < FEWEST_SPANS:
        raise InputError(
            f"a curve needs {FEWEST_SENTENCES} labelled sentences and {FEWEST_SPANS} spans, but train and dev have "
            f"{len(sentences)} and {spans}. With so few, more labels are sure to be worth their time"
        )
    fair = [each for each in sentences if not each.picked]
    scores_picks = len(fair) < FEWEST_SENTENCES or sum(len(each.spans) for each in fair) < FEWEST_SPANS
    if scores_picks:
        log.warning("nearly all the sentences are picks, which are hard, so ordinary text will score higher than this")
    dealt = into_folds(sentences, FOLDS)
    held = [[each for each in fold if scores_picks or not each.picked] for fold in dealt]
    used = min(FOLDS, max(2, -(-_ENOUGH_SCORED * FOLDS // sum(map(len, held)))))
    sizes = [round(share * (len(sentences) - max(map(len, dealt)))) for share in shares]
    said: list[list[Sentence]] = [[] for _ in sizes]
    log.info("Training %d heads on up to %s sentences", used * len(sizes), f"{sizes[-1]:,}")
    with Meter(used * sum(sizes)).showing("Cross-validating") as advance:
        for number in range(used):
            others = [each for fold in dealt if fold is not dealt[number] for each in fold]
            random.Random(number).shuffle(others)
            for size, found in zip(sizes, said, strict=True):
                found += answers(others[:size], held[number])
                advance(size)
    gold = [each for fold in held[:used] for each in fold]
    return Measured(sizes, [sentence_counts(gold, each, metric) for each in said], list(map(len, held[:used])))


class Curve:
    """Power laws, `ceiling - distance * sentences ** -exponent`, each drawn as often as the scores make it likely.

    The scores' errors come from the sentences that were scored, which all sizes share, and from each training's luck.
    """

    def __init__(self, measured: Measured) -> None:
        self._sizes, self._random = np.array(measured.sizes), np.random.default_rng(0)
        self._scores = np.array([metric_of(each.sum(0)) for each in measured.counts])
        of_sentences = np.cov(resampled_scores(measured.counts, _DRAWS))
        self._luck = _luck(measured, of_sentences)
        self._errors = of_sentences + self._luck * np.eye(len(self._sizes))
        self._ceilings, self._distances, self._exponents = self._laws()

    def points(self) -> dict[int, Estimate]:
        """The measured score at each size."""
        margins = 1.96 * np.sqrt(np.diag(self._errors))
        rows = zip(self._sizes.tolist(), self._scores.tolist(), margins.tolist(), strict=True)
        return {size: Estimate(score, max(score - margin, 0), min(score + margin, 1)) for size, score, margin in rows}

    def forecast(self, sentences: int) -> Estimate:
        """The score that folds would show after training on so many sentences."""
        likely = self._at(sentences)
        spread = np.sqrt(self._luck + (_MISFIT * (likely - self._at(self._sizes[-1]))) ** 2)
        return Estimate.of((likely + spread * np.random.default_rng(0).normal(size=len(likely))).clip(0, 1))

    def gain(self, sentences: int, more: int) -> Estimate:
        """What so many more sentences add to the score, on average."""
        return Estimate.of(self._at(sentences + more) - self._at(sentences))

    def _at(self, sentences: int) -> Doubles:
        return self._ceilings - self._distances * (sentences / self._sizes[-1]) ** -self._exponents

    def _laws(self) -> Doubles:
        """Ceilings, distances at the last size and exponents. For each exponent the law is a linear regression."""
        errors = self._errors + np.diag((_MISFIT * (self._scores[-1] - self._scores)) ** 2)
        precision, laws, weights = np.linalg.inv(errors), [], []
        for exponent in _EXPONENTS:
            design = np.column_stack([np.ones(len(self._sizes)), -((self._sizes / self._sizes[-1]) ** -exponent)])
            covariance = np.linalg.inv(design.T @ precision @ design)
            best = covariance @ design.T @ precision @ self._scores
            ceilings, distances = self._random.multivariate_normal(best, covariance, _DRAWS).T
            left = self._scores - design @ best
            possible = np.where((distances >= 0) & (ceilings <= 1), 0, -30)  # impossible laws serve if no other fits
            weights.append(possible - left @ precision @ left / 2)
            last = (ceilings - distances).clip(0, 1)
            distances = distances.clip(0, 1 - last)
            laws.append(np.stack([last + distances, distances, np.full(_DRAWS, exponent)]))
        chances = np.exp(np.concatenate(weights) - np.max(weights))
        return np.hstack(laws)[:, self._random.choice(len(chances), _DRAWS, p=chances / chances.sum())]


def _luck(measured: Measured, of_sentences: Doubles) -> float:
    """The variance that training's luck adds to a size's score: what the folds differ by, beyond their sentences."""
    ends = np.cumsum(measured.folds)[:-1]
    table = np.array([[metric_of(fold.sum(0)) for fold in np.split(each, ends)] for each in measured.counts])
    sizes, folds = table.shape
    residuals = table - table.mean(0) - table.mean(1, keepdims=True) + table.mean()
    whole = float((residuals**2).sum()) / ((sizes - 1) * (folds - 1)) / folds
    by_sentences = (np.trace(of_sentences) - of_sentences.sum() / sizes) / (sizes - 1)
    return max(whole - by_sentences, whole / 4, 1e-6)  # so few folds can't show that there is none
