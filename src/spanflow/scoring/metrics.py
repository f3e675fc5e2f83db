"""Exact match, strict span scores, token macro scores and the invalid-transition rate."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

from spanflow.corpus.codec import IOB2, OUTSIDE, span_tags
from spanflow.corpus.normalise import normalise_word
from spanflow.corpus.prediction import raw_tags, strays_of
from spanflow.corpus.sentence import GROUP, Sentence, Span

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


@dataclass(frozen=True, slots=True)
class Pair:
    """A gold sentence beside its prediction, and what the two agree on."""

    gold: Sentence
    predicted: Sentence
    aligned: bool
    """Whether both have the same words. If not, nothing in the prediction counts as right."""
    correct: frozenset[Span]
    exact: bool


def plain_words(sentence: Sentence) -> tuple[str, ...]:
    return tuple(map(normalise_word, sentence.words))


def same_words(first: Sentence, second: Sentence) -> bool:
    if first.text == second.text and first.offsets == second.offsets:
        return True
    return len(first) == len(second) and plain_words(first) == plain_words(second)


def are_word_groups(sentences: Sequence[Sentence]) -> bool:
    return all(span.label == GROUP for sentence in sentences for span in sentence.spans)


def _is_lone_group(span: Span) -> bool:
    return span.label == GROUP and len(span) == 1


def pairs_of(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> Iterator[Pair]:
    # Grouped text writes a lone `B` just like `O`, so the shared task's exact match can't see it. It only counts where
    # the gold data has one-word groups too, and so is not grouped text.
    lone_groups_count = any(_is_lone_group(span) for sentence in gold for span in sentence.spans)
    for truth, guess in zip(gold, predicted, strict=True):
        aligned, wanted, found = same_words(truth, guess), truth.spans, guess.spans
        visible = found if lone_groups_count else tuple(span for span in found if not _is_lone_group(span))
        correct = frozenset(wanted).intersection(found) if aligned else frozenset()
        yield Pair(truth, guess, aligned, correct, exact=aligned and wanted == visible)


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

    def add_tags(self, pair: Pair) -> None:
        """A word counts once for each span that holds it, so that no span is left out of the scores."""
        gold, predicted = ([*span_tags(each.spans), *strays_of(each).items()] for each in (pair.gold, pair.predicted))
        sides = [(self.gold, gold, gold)]
        if pair.aligned:
            both = gold if gold == predicted else list((Counter(gold) & Counter(predicted)).elements())
            sides += (self.predicted, predicted, predicted), (self.correct, both, gold + predicted)
        for counts, tags, inside in sides:
            for _, tag in tags:
                counts[tag] += 1
            if outside := len(pair.gold) - len(dict(inside)):
                counts[OUTSIDE] += outside

    def __getitem__(self, name: str) -> Hits:
        return Hits(self.correct[name], self.gold[name], self.predicted[name])

    def by_class(self) -> dict[str, Hits]:
        return {name: self[name] for name in sorted(self.gold.keys() | self.predicted.keys())}


def score(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> dict[str, float]:
    """The scores as fractions, then the counts behind them. A score with nothing to count is 0."""
    tags, exact, correct = Tally(), 0, 0
    for pair in pairs_of(gold, predicted):
        tags.add_tags(pair)
        exact, correct = exact + pair.exact, correct + len(pair.correct)
    found = Hits(correct, *(sum(len(sentence.spans) for sentence in side) for side in (gold, predicted)))
    labels = list(tags.by_class().values()) or [Hits(0, 0, 0)]
    with_strays = [raw_tags(sentence) for sentence in predicted if strays_of(sentence)]
    invalid = sum(not IOB2.allows(*step) for own in with_strays for step in pairwise(own))
    return {
        "exact_match": ratio(exact, len(gold)),
        "span_precision": found.precision,
        "span_recall": found.recall,
        "span_f1": found.f1,
        "macro_precision": fmean(label.precision for label in labels),
        "macro_recall": fmean(label.recall for label in labels),
        "macro_f1": fmean(label.f1 for label in labels),
        "invalid_transition_rate": ratio(invalid, sum(len(sentence) - 1 for sentence in predicted if len(sentence))),
        "invalid_transitions": invalid,
        "invalid_starts": sum(0 in strays_of(sentence) for sentence in predicted),
        "sentences": len(gold),
        "exact_sentences": exact,
        "gold_spans": found.gold,
        "predicted_spans": found.predicted,
        "correct_spans": found.correct,
    }
