"""Predicted spans by their scores: how well the scores are calibrated, and what each threshold would keep."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from spanflow.corpus.prediction import verdict_of
from spanflow.corpus.record import to_record
from spanflow.corpus.sentence import Sentence
from spanflow.scoring.calibration import FEWEST_SPANS, Values
from spanflow.scoring.metrics import Hits, pairs_of

BINS = 10


@dataclass(frozen=True)
class ScoredSpans:
    """Each predicted span's score, and whether it is right. `at` gives the hits that a threshold keeps."""

    scores: Values
    """Of each predicted span, as a record shows it."""
    right: NDArray[np.bool_]
    gold: int
    """How many spans there were to find."""

    @classmethod
    def of(cls, gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> Self:
        pairs = list(pairs_of(gold, predicted))
        scores = [span.score for pair in pairs for span in to_record(pair.predicted).spans]
        right = [span in pair.correct for pair in pairs for span in pair.predicted.spans]
        return cls(np.array(scores, float), np.array(right, bool), sum(len(pair.gold.spans) for pair in pairs))

    @classmethod
    def of_texts(cls, gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> Self:
        """Each text in the place of a span. It is right if its gold has any span."""
        pairs = [(verdict_of(found), bool(own.spans)) for own, found in zip(gold, predicted, strict=True) if own]
        right = np.array([has_span for _, has_span in pairs], bool)
        return cls(np.array([verdict["text_score"] for verdict, _ in pairs], float), right, int(right.sum()))

    def threshold_for_recall(self, recall: float) -> float:
        """The highest threshold that keeps this share of the right ones, midway to the next score below."""
        last = float(np.sort(self.scores[self.right])[::-1][math.ceil(recall * self.right.sum()) - 1])
        return min(last, round((last + float(self.scores[self.scores < last].max(initial=0))) / 2 + 5e-5, 4))

    def at(self, threshold: float) -> Hits:
        kept = self.scores >= threshold
        return Hits(int(self.right[kept].sum()), self.gold, int(kept.sum()))

    @property
    def calibration_error(self) -> float:
        """The gap between the mean score and the share that is right, averaged over equally wide bins by their size."""
        bins = np.minimum((self.scores * BINS).astype(int), BINS - 1)
        return float(np.abs(np.bincount(bins, self.scores - self.right)).sum() / max(len(bins), 1))

    def threshold_for(self, precision: float) -> float:
        """The lowest threshold that gives this precision, or else the most precise one that keeps enough spans.

        It lies midway between two spans' scores, so that another processor's rounding keeps the same spans.
        """
        cuts, places = np.unique(self.scores, return_inverse=True)
        kept, correct = (np.bincount(places, weights)[::-1].cumsum()[::-1] for weights in (None, self.right))
        precisions = (correct / kept)[kept >= FEWEST_SPANS]
        best = int(np.minimum(precisions, precision).argmax()) if len(precisions) else 0
        if not best:
            return 0.0
        middle = round(float(cuts[best - 1] + cuts[best]) / 2, 4)
        return middle if middle > cuts[best - 1] else float(cuts[best])


def post_hits(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> Hits:
    """The texts that a tagger flagged, against those that have any span."""
    pairs = [(verdict_of(found)["flagged"], bool(own.spans)) for own, found in zip(gold, predicted, strict=True)]
    return Hits(sum(map(all, pairs)), sum(has_span for _, has_span in pairs), sum(flag for flag, _ in pairs))


def post_scores(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> dict[str, float]:
    """The `post_hits` as scores, and how well `text_score` is calibrated."""
    hits, texts = post_hits(gold, predicted), ScoredSpans.of_texts(gold, predicted)
    shares = {"post_precision": hits.precision, "post_recall": hits.recall, "post_f1": hits.f1}
    counts = {"gold_posts": hits.gold, "flagged_posts": hits.predicted}
    return shares | counts | {"post_calibration_error": texts.calibration_error}


def posts_line(scores: Mapping[str, float]) -> str:
    """The `post_scores` in words."""
    return (
        "{flagged_posts:,.0f} posts are flagged and {gold_posts:,.0f} have a span: precision {post_precision:.1%}, "
        "recall {post_recall:.1%}, F1 {post_f1:.1%}."
    ).format(**scores)


def span_hits(scores: Mapping[str, float]) -> Hits:
    return Hits(*(int(scores[f"{kind}_spans"]) for kind in ("correct", "gold", "predicted")))


def missed_target(precision: float, threshold: float, dev: Hits) -> str | None:
    """What to tell the user if the threshold that was chosen for `precision` does not give it on dev."""
    if dev.predicted < FEWEST_SPANS:
        return (
            f"target_precision sets no threshold: choosing one takes {FEWEST_SPANS} predicted spans in dev, and there "
            f"are {dev.predicted}. Add dev sentences with spans"
        )
    if dev.precision < precision:
        return (
            f"no threshold gives the target_precision of {precision:g} on dev. The model has the most precise one, "
            f"{threshold:g}, with precision {dev.precision:.1%} and recall {dev.recall:.1%}. Lower the target, or "
            "train on more sentences"
        )
    return None


def threshold_lines(dev: Mapping[str, float], precision: float | None) -> list[str]:
    """What became of a `target_precision`, given the evaluate stage's scores on dev."""
    if precision is None or "threshold" not in dev:
        return []
    hits = span_hits(dev)
    if missed := missed_target(precision, dev["threshold"], hits):
        return [f"Caution: {missed}."]
    return [
        f"Threshold: {dev['threshold']:g}, with precision {hits.precision:.1%} and recall {hits.recall:.1%} on dev."
    ]
