"""A model's scores and errors on labelled sentences, alone or beside another model's, as plain JSON values."""

from collections.abc import Sequence

from spanflow.corpus.record import Record, to_record
from spanflow.corpus.sentence import Sentence
from spanflow.scoring.counts import metric_of, sentence_counts
from spanflow.scoring.errors import analyse
from spanflow.scoring.metrics import scores_with_types
from spanflow.scoring.pairs import Pair, are_word_groups, pairs_of
from spanflow.scoring.significance import permutation_p_value
from spanflow.scoring.statistics import ALPHA
from spanflow.settings.base import Metric


def evaluation(
    gold: Sequence[Sentence], predicted: Sequence[Sentence], other: Sequence[Sentence] | None = None
) -> Record:
    """The scores, the wrong sentences under `errors`, and the comparison with `other` under `against`."""
    wrong = [each for each in analyse(gold, predicted).sentences if not each.pair.exact]
    errors = [_row(each.pair, kinds=[str(kind) for kind in each.kinds]) for each in wrong]
    found = Record(scores_with_types(gold, predicted), errors=errors)
    return found if other is None else Record(found, against=_comparison(gold, predicted, other))


def _comparison(gold: Sequence[Sentence], predicted: Sequence[Sentence], other: Sequence[Sentence]) -> Record:
    metric: Metric = "exact_match" if are_word_groups(gold) else "span_f1"
    ours, theirs = (sentence_counts(gold, each, metric) for each in (predicted, other))
    p_value = permutation_p_value(ours, theirs)
    changed = [
        (new.exact, _row(new, against=to_record(old.predicted).spans))
        for new, old in zip(pairs_of(gold, predicted), pairs_of(gold, other), strict=True)
        if new.exact != old.exact
    ]
    return Record(
        scores_with_types(gold, other),
        metric=metric,
        difference=float(metric_of(ours.sum(axis=0)) - metric_of(theirs.sum(axis=0))),
        p_value=p_value,
        differs=p_value < ALPHA,
        fixed=[row for right, row in changed if right],
        broken=[row for right, row in changed if not right],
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
