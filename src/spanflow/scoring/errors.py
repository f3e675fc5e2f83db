"""Error analysis: what kinds of mistake a model makes, where, and where the gold data disagrees with itself."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from spanflow.corpus.prediction import strays_of
from spanflow.corpus.sentence import Sentence, Span
from spanflow.errors import Origin
from spanflow.scoring.breakdown import by_class, by_novelty, phrases_of
from spanflow.scoring.metrics import Hits, Pair, Tally, are_word_groups, pairs_of, plain_words

SPAN_LENGTHS = {"1": 1, "2–3": 3, "4+": float("inf")}
SENTENCE_LENGTHS = {"up to 20": 20, "21–40": 40, "over 40": float("inf")}
LONGEST_PHRASE = 12


class Kind(StrEnum):
    """The first seven are about a span, the next three about the joins of word groups, the last two about a row."""

    MISSED = "missed"  # no wrong span touches the gold span
    FRAGMENTED = "fragmented"  # several predicted spans share it
    OVER_EXTENDED = "over-extended"  # one covers it and more
    CUT_SHORT = "cut short"  # one covers only part of it
    SHIFTED = "shifted"  # one crosses one of its edges
    WRONG_TYPE = "wrong type"
    SPURIOUS = "spurious"  # a wrong span touches no gold span that was not found
    OVER_MERGE = "over-merge"
    OVER_SPLIT = "over-split"
    MOVED = "moved boundaries"
    INVALID = "invalid tags"
    OTHER_WORDS = "different words"


@dataclass(frozen=True, slots=True)
class Judged:
    """A sentence and its mistakes. A kind stands once for each span that it applies to."""

    pair: Pair
    kinds: tuple[Kind, ...]


@dataclass(frozen=True)
class Analysis:
    """A split's sentences with their mistakes, and the counts of each kind."""

    sentences: list[Judged]
    kinds: Counter[Kind]
    by_span_length: dict[str, Hits]
    """A gold span counts under its own length, and so does a predicted one."""
    by_sentence_length: dict[str, Hits]
    """Exact match: `correct` of `gold` sentences."""
    by_novelty: dict[str, Hits]
    """Spans whose words are a span in the training data ("seen"), and the others ("unseen")."""


def analyse(gold: Sequence[Sentence], predicted: Sequence[Sentence], train: Iterable[Sentence] = ()) -> Analysis:
    """Each sentence's mistakes, and the scores by length and by whether `train` has a span's words as a span."""
    pairs, word_groups, sentence_lengths = list(pairs_of(gold, predicted)), are_word_groups(gold), Tally()
    judged = [Judged(pair, tuple(_kinds(pair, word_groups))) for pair in pairs]
    for pair in pairs:
        band = [_band(len(pair.gold), SENTENCE_LENGTHS)]
        sentence_lengths.add(band if pair.exact else [], band, band)
    span_lengths = by_class(pairs, lambda each: {span: _band(len(span), SPAN_LENGTHS) for span in each.spans})
    return Analysis(
        sentences=judged,
        kinds=Counter(kind for sentence in judged for kind in sentence.kinds),
        by_span_length={name: span_lengths[name] for name in SPAN_LENGTHS},
        by_sentence_length={name: sentence_lengths[name] for name in SENTENCE_LENGTHS},
        by_novelty=by_novelty(pairs, {phrase for each in train for phrase in phrases_of(each).values()}),
    )


def _band(length: int, bands: dict[str, float]) -> str:
    return next(name for name, longest in bands.items() if length <= longest)


def _kinds(pair: Pair, word_groups: bool) -> Iterator[Kind]:
    if pair.aligned:
        yield from _span_kinds(pair)
    else:
        yield Kind.OTHER_WORDS
        yield from [Kind.MISSED] * len(pair.gold.spans) + [Kind.SPURIOUS] * len(pair.predicted.spans)
    if word_groups and not pair.exact:
        surplus = sum(len(span) - 1 for span in pair.predicted.spans) - sum(len(span) - 1 for span in pair.gold.spans)
        yield Kind.OVER_MERGE if surplus > 0 else Kind.OVER_SPLIT if surplus < 0 else Kind.MOVED
    if strays_of(pair.predicted):
        yield Kind.INVALID


def _owners(spans: Iterable[Span]) -> dict[int, list[Span]]:
    """The spans that hold each word."""
    owners: dict[int, list[Span]] = {}
    for span in spans:
        for word in span.words:
            owners.setdefault(word, []).append(span)
    return owners


def _overlapping(span: Span, owners: dict[int, list[Span]]) -> set[Span]:
    return {other for word in span.words for other in owners.get(word, ())}


def _span_kinds(pair: Pair) -> Iterator[Kind]:
    """One kind for each gold span that wasn't found, and one for each wrong span that touches none of those.

    A span that is right explains no other: a missed inner span is missed, not over-extended by the outer one.
    """
    missed = [span for span in pair.gold.spans if span not in pair.correct]
    wrong = [span for span in pair.predicted.spans if span not in pair.correct]
    gold, predicted = _owners(missed), _owners(wrong)
    yield from (_fate(span, _overlapping(span, predicted)) for span in missed)
    yield from (Kind.SPURIOUS for span in wrong if not _overlapping(span, gold))


def _fate(span: Span, guesses: set[Span]) -> Kind:
    """Of guesses that overlap each other, only the nearest to the span counts."""
    if not guesses:
        return Kind.MISSED
    words = set(span.words)
    nearest = set(min(guesses, key=lambda guess: (len(words.symmetric_difference(guess.words)), guess)).words)
    if any(nearest.isdisjoint(guess.words) for guess in guesses):
        return Kind.FRAGMENTED
    if nearest >= words:
        return Kind.WRONG_TYPE if nearest == words else Kind.OVER_EXTENDED
    return Kind.CUT_SHORT if nearest < words else Kind.SHIFTED


@dataclass(frozen=True, slots=True)
class InconsistentPhrase:
    """Words that are a whole span `marked` times, and `unmarked` times do not lie within any one span."""

    phrase: str
    marked: int
    unmarked: int
    first_marked: Origin | None
    first_unmarked: Origin | None


def inconsistent_phrases(sentences: Sequence[Sentence]) -> list[InconsistentPhrase]:
    """Phrases of up to `LONGEST_PHRASE` words that are labelled both ways, those most often contradicted first."""
    marked: dict[tuple[str, ...], list[Origin | None]] = {}
    unmarked: dict[tuple[str, ...], list[Origin | None]] = {}
    for sentence in sentences:
        for phrase in phrases_of(sentence).values():
            if len(phrase) <= LONGEST_PHRASE:
                marked.setdefault(phrase, []).append(sentence.origin)
    beginnings = {phrase[:length] for phrase in marked for length in range(1, len(phrase) + 1)}
    for sentence in sentences:
        for phrase in _outside_spans(sentence, beginnings):
            if phrase in marked:
                unmarked.setdefault(phrase, []).append(sentence.origin)
    found = [
        InconsistentPhrase(" ".join(phrase), len(marked[phrase]), len(places), marked[phrase][0], places[0])
        for phrase, places in unmarked.items()
    ]
    return sorted(found, key=lambda one: (-min(one.marked, one.unmarked), -one.marked - one.unmarked, one.phrase))


def _outside_spans(sentence: Sentence, wanted: set[tuple[str, ...]]) -> Iterator[tuple[str, ...]]:
    """The sentence's runs of words that are wanted and that no one span holds. A wanted run's beginnings are wanted."""
    parts = sorted((part for span in sentence.spans for part in span.parts), key=lambda part: part[1])
    words, reach = plain_words(sentence), {word: end for start, end in parts for word in range(start, end)}
    for start in range(len(words)):
        end = start + 1
        while end <= len(words) and words[start:end] in wanted:
            if reach.get(start, 0) < end:
                yield words[start:end]
            end += 1
