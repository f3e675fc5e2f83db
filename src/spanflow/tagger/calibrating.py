"""Fits a trained model's calibration and chooses its threshold, both from its saved scores on dev."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from spanflow.corpus.sentence import Sentence
from spanflow.scoring.calibration import FEWEST_SPANS, Calibration, Values
from spanflow.scoring.metrics import pairs_of
from spanflow.scoring.thresholds import ScoredSpans, missed_target
from spanflow.tagger.emissions import decode_saved

log = logging.getLogger(__name__)


def scores_and_hits(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> tuple[Values, NDArray[np.bool_]]:
    """The unrounded score of each predicted span, and whether the span is right."""
    spans = [(pair, span) for pair in pairs_of(gold, predicted) for span in pair.predicted.spans]
    scores = [span.score for _, span in spans]
    return np.array(scores, float), np.array([span in pair.correct for pair, span in spans], bool)


def calibrate(trained: Path, dev: Sequence[Sentence], decoder: str) -> Calibration:
    fitted = Calibration()
    # A dev split with no spans is likelier to be unlabelled than to prove every span wrong.
    if any(sentence.spans for sentence in dev):
        fitted = Calibration.fit(*scores_and_hits(dev, decode_saved(trained, "dev", dev, decoder, fitted)))
    if not fitted.spans:
        log.info("Scores are not calibrated: that takes a labelled dev in which the model finds %d spans", FEWEST_SPANS)
    return fitted


def choose_threshold(dev: Sequence[Sentence], predicted: Sequence[Sentence], precision: float) -> float:
    """The threshold for this precision, with a warning if dev does not reach it."""
    spans = ScoredSpans.of(dev, predicted)
    threshold = spans.threshold_for(precision)
    if missed := missed_target(precision, threshold, spans.at(threshold)):
        log.warning("%s", missed)
    return threshold
