"""Fits a trained model's calibration and chooses its threshold, both from its saved scores on dev."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from spanflow.corpus.record import DIGITS
from spanflow.corpus.sentence import Sentence
from spanflow.scoring.calibration import FEWEST_SPANS, Calibration, Values
from spanflow.scoring.metrics import pairs_of
from spanflow.scoring.thresholds import ScoredSpans, missed_target
from spanflow.settings.model import Flag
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
        found = decode_saved(trained, "dev", dev, decoder, fitted)
        texts = ScoredSpans.of_texts(dev, found)
        of_texts = Calibration.fit(texts.scores, texts.right).model_copy(update={"threshold": 0.5})
        fitted = Calibration.fit(*scores_and_hits(dev, found)).model_copy(update={"texts": of_texts})
    if not fitted.spans:
        log.info("Scores are not calibrated: that takes a labelled dev in which the model finds %d spans", FEWEST_SPANS)
    return fitted


def choose_flag_threshold(dev: Sequence[Sentence], predicted: Sequence[Sentence], wanted: Flag) -> float | None:
    """The `text_score` from which texts are flagged, with a warning if dev does not give what is wanted."""
    if not (wanted.precision or wanted.recall):
        return None
    texts = ScoredSpans.of_texts(dev, predicted)
    if texts.gold < FEWEST_SPANS:
        log.warning("flag sets no threshold: that takes %d dev posts with spans, not %d", FEWEST_SPANS, texts.gold)
        return None
    chosen = texts.threshold_for_recall(wanted.recall) if wanted.recall else texts.threshold_for(wanted.precision or 0)
    hits = texts.at(max(chosen, 10**-DIGITS))
    if hits.precision < (wanted.precision or 0) or hits.recall < (wanted.recall or 0):
        message = "no threshold gives on dev what flag asks for; the nearest has precision %.1f%% and recall %.1f%%"
        log.warning(message, 100 * hits.precision, 100 * hits.recall)
    return chosen


def choose_threshold(dev: Sequence[Sentence], predicted: Sequence[Sentence], precision: float) -> float:
    """The threshold for this precision, with a warning if dev does not reach it."""
    spans = ScoredSpans.of(dev, predicted)
    threshold = spans.threshold_for(precision)
    if missed := missed_target(precision, threshold, spans.at(threshold)):
        log.warning("%s", missed)
    return threshold
