"""Exact match, strict span scores, token macro scores and the invalid-transition rate."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from statistics import fmean

from spanflow.corpus.record import Record, as_sentence
from spanflow.corpus.sentence import OUTSIDE, Sentence, may_follow
from spanflow.scoring.pairs import Pair, pairs_of

TITLES = {
    "exact_match": "Exact match",
    "span_precision": "Span precision",
    "span_recall": "Span recall",
    "span_f1": "Span F1",
    "macro_precision": "Macro precision",
    "macro_recall": "Macro recall",
    "macro_f1": "Macro-F1",
    "invalid_transition_rate": "Invalid transitions",
}
"""The scores that are fractions, and what tables call them."""


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


@dataclass(frozen=True, slots=True)
class Hits:
    """How many things were right, how many the gold data has, and how many were predicted."""

    correct: int
    gold: int
    predicted: int

    @property
    def precision(self) -> float:
        return ratio(self.correct, self.predicted)

    @property
    def recall(self) -> float:
        return ratio(self.correct, self.gold)

    @property
    def f1(self) -> float:
        return ratio(2 * self.correct, self.gold + self.predicted)


@dataclass(slots=True)
class Tally:
    """Hits for each class of things: a tag, a span type, a span length."""

    correct: Counter[str] = field(default_factory=Counter)
    gold: Counter[str] = field(default_factory=Counter)
    predicted: Counter[str] = field(default_factory=Counter)

    def add(self, correct: Iterable[str], gold: Iterable[str], predicted: Iterable[str]) -> None:
        self.correct.update(correct)
        self.gold.update(gold)
        self.predicted.update(predicted)

    def add_spans(self, pair: Pair) -> None:
        self.add(*([span.label for span in spans] for spans in (pair.correct, pair.gold_spans, pair.predicted_spans)))

    def add_tags(self, pair: Pair) -> None:
        gold, predicted = pair.gold.tags, pair.predicted.tags if pair.aligned else ()
        self.add([tag for tag, guess in zip(gold, predicted, strict=False) if tag == guess], gold, predicted)

    def __getitem__(self, name: str) -> Hits:
        return Hits(self.correct[name], self.gold[name], self.predicted[name])

    def by_class(self) -> dict[str, Hits]:
        return {name: self[name] for name in sorted(self.gold.keys() | self.predicted.keys())}

    def total(self) -> Hits:
        return Hits(self.correct.total(), self.gold.total(), self.predicted.total())


def score(gold: Sequence[Sentence | Record], predicted: Sequence[Sentence | Record]) -> dict[str, float]:
    """The scores as fractions, then the counts behind them. A score with nothing to count is 0."""
    spans, tags, exact = Tally(), Tally(), 0
    guesses = list(map(as_sentence, predicted))
    for pair in pairs_of(list(map(as_sentence, gold)), guesses):
        spans.add_spans(pair)
        tags.add_tags(pair)
        exact += pair.exact
    found, labels = spans.total(), list(tags.by_class().values()) or [Hits(0, 0, 0)]
    invalid = sum(not may_follow(*step) for sentence in guesses for step in pairwise(sentence.tags))
    return {
        "exact_match": ratio(exact, len(gold)),
        "span_precision": found.precision,
        "span_recall": found.recall,
        "span_f1": found.f1,
        "macro_precision": fmean(label.precision for label in labels),
        "macro_recall": fmean(label.recall for label in labels),
        "macro_f1": fmean(label.f1 for label in labels),
        "invalid_transition_rate": ratio(invalid, sum(len(sentence) - 1 for sentence in guesses if len(sentence))),
        "invalid_transitions": invalid,
        "invalid_starts": sum(not may_follow(OUTSIDE, sentence.tags[0]) for sentence in guesses if len(sentence)),
        "sentences": len(gold),
        "exact_sentences": exact,
        "gold_spans": found.gold,
        "predicted_spans": found.predicted,
        "correct_spans": found.correct,
    }


def score_by_type(gold: Sequence[Sentence | Record], predicted: Sequence[Sentence | Record]) -> dict[str, Hits]:
    """Strict span scores for each span type, in alphabetical order."""
    spans = Tally()
    for pair in pairs_of(list(map(as_sentence, gold)), list(map(as_sentence, predicted))):
        spans.add_spans(pair)
    return spans.by_class()


def scores_with_types(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> Record:
    types = {
        name: {"precision": hits.precision, "recall": hits.recall, "f1": hits.f1, **asdict(hits)}
        for name, hits in score_by_type(gold, predicted).items()
    }
    return Record(score(gold, predicted), types=types)
