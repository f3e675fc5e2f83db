"""Turns a head's probability for a span into the chance that the span is right."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from spanflow.settings.base import Count, Settings, Share

Values = NDArray[np.float64]

FEWEST_SPANS = 10
"""Neither a calibration nor a threshold is taken from fewer spans."""

_SUREST = 1e-6
"""Nearer than this to 0 or 1, a probability shows little but rounding."""
_PRIOR_DEVIATIONS = np.array([0.5, 1.0])
"""How far the slope's logarithm and the intercept are expected to lie from 0, where they change nothing."""


def _log_odds(probabilities: Values) -> Values:
    bounded = np.clip(probabilities, _SUREST, 1 - _SUREST)
    return np.log(bounded / (1 - bounded))


class Calibration(Settings):
    """Platt scaling: a straight line in log odds. It rises, so it never reorders spans."""

    slope: float = Field(default=1.0, gt=0)
    intercept: float = 0.0
    spans: Count = 0
    """How many predicted spans it was fitted on. With none, it changes nothing."""
    threshold: Share = 0.0
    """The model drops the spans that score lower."""
    texts: "Calibration | None" = None
    """The same for whole texts: its threshold is the lowest score at which one is flagged."""

    def __call__(self, probabilities: Values) -> Values:
        return np.exp(-np.logaddexp(0, -self.slope * _log_odds(probabilities) - self.intercept))

    @classmethod
    def fit(cls, probabilities: Values, right: NDArray[np.bool_]) -> Self:
        """The likeliest line under a prior that keeps it finite when the spans are few, all right or all wrong."""
        if len(right) < FEWEST_SPANS:
            return cls()
        from scipy.optimize import minimize

        odds, signs = _log_odds(probabilities), np.where(right, 1, -1)

        def loss(line: Values) -> float:
            misfit = np.logaddexp(0, -signs * (np.exp(line[0]) * odds + line[1])).sum()
            return float(misfit + np.square(line / _PRIOR_DEVIATIONS).sum() / 2)

        log_slope, intercept = minimize(loss, np.zeros(2), bounds=[(-5, 5), (-20, 20)]).x
        return cls(slope=round(float(np.exp(log_slope)), 4), intercept=round(float(intercept), 4), spans=len(right))
