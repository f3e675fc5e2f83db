"""The verdict. A signal has drifted if its change is both beyond chance and large enough to matter."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from spanflow.corpus.record import Record
from spanflow.tagger.profile.summary import FEWEST_TEXTS, Measures, Moments, Profile


@dataclass(frozen=True)
class Rule:
    """Which changes of one signal count as drift."""

    least_shift: float
    """In standard deviations between texts."""
    harmless: int = 0
    """The sign of a change that is no drift. Training text itself has fewer unknown words, and more confidence."""


RULES = {
    "unknown_words": Rule(0.2, harmless=-1),
    "script": Rule(0.2),
    "length": Rule(0.5),
    "span_rate": Rule(0.3),
    "confidence": Rule(0.3, harmless=1),
    "states": Rule(0.5),
}
_CHANCE = 0.003
"""For each signal, so that all six together stay well under one false alarm in twenty."""
_SPLITS_DIFFER = 0.01
_THIRD_SPLIT = 3**0.5 / 2
"""Where a corpus is split by topic, a third split that is as far from train and dev as they are from each other lies
this share of their gap from the nearest mix of them."""
_LEAST_VARIANCE = 1e-4


def _difference(one: Moments, other: Moments) -> tuple[float, float]:
    """How far the means lie apart beyond what sampling explains, and the p-value of that.

    This is a t-test in one dimension, with the larger spread, since one side may well lack a rare kind of text. In more
    it is Box's approximation, with the spread of `one`: the axes were fitted to the other's, which is thus too large.
    """
    size = len(one.mean)
    covariance = one.covariance if size > 1 else np.maximum(one.covariance, other.covariance)
    covariance = covariance + _LEAST_VARIANCE * np.eye(size)
    spread, distance = np.trace(covariance), np.square(one.mean - other.mean).sum()
    expected, freedom = spread * (1 / one.count + 1 / other.count), spread**2 / np.square(covariance).sum()
    chance = fdtrc(freedom, freedom * (min(one.count, other.count) - 1), distance / expected)
    return float(np.sqrt(max(distance - expected, 0) * size / spread)), float(chance)


def _reference(parts: Mapping[str, Moments], new: Moments) -> tuple[Moments, float]:
    """Train and dev together, and the shift between them if they differ. Then the nearest mix of them is taken."""
    if len(parts) == 1:
        return next(iter(parts.values())), 0.0
    train, dev = parts["train"], parts["dev"]
    share, step = dev.count / (train.count + dev.count), dev.mean - train.mean
    gap, chance = _difference(dev, train)
    if differ := chance < _SPLITS_DIFFER:
        share = float(np.clip((new.mean - train.mean) @ step / (step @ step), 0, 1))
    count = 1 / ((1 - share) ** 2 / train.count + share**2 / dev.count)
    covariance = (1 - share) * train.covariance + share * dev.covariance
    return Moments(count, train.mean + share * step, covariance), gap if differ else 0.0


def _signal(name: str, parts: Mapping[str, Moments], new: Moments, threshold: float) -> Record:
    rule, (reference, gap) = RULES[name], _reference(parts, new)
    least = max(rule.least_shift, _THIRD_SPLIT * gap) if name == "states" else rule.least_shift
    shift, chance = _difference(new, reference) if new.count >= FEWEST_TEXTS else (0.0, 1.0)
    counts = chance < _CHANCE and rule.harmless * (new.mean - reference.mean).sum() <= 0
    score = round(shift / least, 2) if counts else 0.0
    found = Record(drifted=score > threshold, score=score, shift=round(shift, 4), p_value=float(f"{chance:.2g}"))
    if name != "states":
        for side, moments in (("training", reference), ("new", new)):
            found[side] = round(float(np.exp(moments.mean[0]) if name == "length" else moments.mean[0]), 4)
    return found


def judge(profile: Profile, measures: Measures, threshold: float = 1.0) -> Record:
    """A signal's score is its shift as a multiple of the least that matters, or 0 if chance may explain it."""
    signals = Record(
        (name, _signal(name, profile.moments[name], Moments.of(measures[name]), threshold))
        for name in RULES
        if name in profile.moments
    )
    score = max((each.score for each in signals.values()), default=0.0)
    return Record(drifted=score > threshold, score=score, threshold=threshold, signals=signals)
