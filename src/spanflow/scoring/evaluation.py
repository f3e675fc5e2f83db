"""A model's scores and errors on labelled sentences, alone or beside another model's, as plain JSON values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from spanflow.corpus.prediction import verdict_of
from spanflow.corpus.record import Record, to_record
from spanflow.corpus.sentence import Sentence
from spanflow.scoring.breakdown import scorecard
from spanflow.scoring.errors import analyse
from spanflow.scoring.metrics import Pair, are_word_groups, pairs_of
from spanflow.scoring.statistics import ALPHA, metric_of, permutation_p_value, sentence_counts
from spanflow.scoring.thresholds import post_scores
from spanflow.settings.base import Metric


@dataclass(frozen=True)
class Changes:
    """One model against another on the same sentences."""

    ours: float
    theirs: float
    p_value: float
    fixed: list[tuple[Pair, Pair]]
    """The sentences that only ours gets right, with our answer first."""
    broken: list[tuple[Pair, Pair]]

    @classmethod
    def between(
        cls, gold: Sequence[Sentence], predicted: Sequence[Sentence], other: Sequence[Sentence], metric: Metric
    ) -> Self:
        # Counted together, so that for macro-F1 both models have the same tags in the same columns.
        ours, theirs = np.split(sentence_counts([*gold, *gold], [*predicted, *other], metric), 2)
        pairs = list(zip(pairs_of(gold, predicted), pairs_of(gold, other), strict=True))
        return cls(
            ours=float(metric_of(ours.sum(axis=0))),
            theirs=float(metric_of(theirs.sum(axis=0))),
            p_value=permutation_p_value(ours, theirs),
            fixed=[(new, old) for new, old in pairs if new.exact and not old.exact],
            broken=[(new, old) for new, old in pairs if old.exact and not new.exact],
        )

    @property
    def differs(self) -> bool:
        return self.p_value < ALPHA


def evaluation(
    gold: Sequence[Sentence],
    predicted: Sequence[Sentence],
    other: Sequence[Sentence] | None = None,
    *,
    train: Sequence[Sentence] | None = None,
) -> Record:
    """The scores, the wrong sentences under `errors`, and the comparison with `other` under `against`.

    `train` is what the first model learnt from. It tells seen spans from unseen ones, for both models alike.
    """
    wrong = [each for each in analyse(gold, predicted).sentences if not each.pair.exact]
    errors = [_row(each.pair, kinds=[str(kind) for kind in each.kinds]) for each in wrong]

    def scores(answers: Sequence[Sentence]) -> Record:
        is_judged = answers and all(map(verdict_of, answers))
        return Record(scorecard(gold, answers, train), **post_scores(gold, answers) if is_judged else {})

    found = Record(scores(predicted), errors=errors)
    if other is not None:
        found["against"] = Record(scores(other), **_comparison(gold, predicted, other))
    return found


def _comparison(gold: Sequence[Sentence], predicted: Sequence[Sentence], other: Sequence[Sentence]) -> Record:
    metric: Metric = "exact_match" if are_word_groups(gold) else "span_f1"
    found = Changes.between(gold, predicted, other, metric)
    fixed, broken = (
        [_row(new, against=to_record(old.predicted).spans) for new, old in each] for each in (found.fixed, found.broken)
    )
    return Record(
        metric=metric,
        difference=found.ours - found.theirs,
        p_value=found.p_value,
        differs=found.differs,
        fixed=fixed,
        broken=broken,
    )


def _row(pair: Pair, **more: object) -> Record:
    origin = pair.gold.origin
    return Record(
        file=origin and origin.file,
        line=origin and origin.line,
        text=pair.gold.text,
        gold=to_record(pair.gold).spans,
        predicted=to_record(pair.predicted).spans,
        **more,
    )
