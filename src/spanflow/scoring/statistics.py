"""A score's mean, deviation and interval over seeds or folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

import scipy  # its modules load on first use, and most runs use none

ALPHA = 0.05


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
