"""Chooses, on dev, how much text a student hands over to its teacher."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spanflow.scoring.statistics import Counts, Lead

_SHARES = (0.0, 0.02, 0.035, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75)
"""The shares of dev's words that a student tries handing over. Each step makes it a quarter or so slower."""
_RESAMPLES, _CONFIDENCE = 1000, 0.95
_MOST_HIDDEN = 3
"""Dev's uncertainty may hide so many points beyond the allowed loss, or as much again. Less takes a far larger dev."""


@dataclass(frozen=True)
class HandOver:
    """What comes of giving the teacher the texts whose doubt is above `threshold`."""

    threshold: float
    share: float
    """Of the words."""
    loss: float
    """In points below the teacher."""
    worst: float
    """The loss that one resample of dev in twenty exceeds."""


def hand_overs(
    doubts: NDArray[np.float64], words: NDArray[np.int64], student: Counts, teacher: Counts, max_share: float
) -> list[HandOver]:
    """Growing shares up to `max_share`, from each dev sentence's doubt, length and results."""
    order, found = np.argsort(-doubts, kind="stable"), []
    for most in sorted({*(each for each in _SHARES if each < max_share), max_share}):
        count = np.searchsorted(words[order].cumsum(), most * words.sum(), side="right")
        threshold = float(doubts[order[count]]) if count < len(doubts) else -1.0
        handed = doubts > threshold
        lead = Lead.between(teacher, np.where(handed[:, None, None], teacher, student), _RESAMPLES)
        loss, worst = round(100 * (lead.ours - lead.theirs), 6), 100 * float(np.quantile(lead.resampled, _CONFIDENCE))
        found.append(HandOver(threshold, float(words[handed].sum() / words.sum()), loss, worst))
    return found


def least_hand_over(tried: Sequence[HandOver], max_loss: float) -> HandOver | None:
    """Of those that lose at most `max_loss`, the first that dev can vouch for, or else the last.

    On a small dev, a far worse student often draws level with its teacher by luck, being right on other sentences.
    """
    allowed = [each for each in tried if each.loss <= max_loss]
    sure = (each for each in allowed if each.worst <= max_loss + max(max_loss, _MOST_HIDDEN))
    return next(sure, allowed[-1]) if allowed else None
