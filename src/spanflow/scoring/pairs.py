"""A gold sentence beside its prediction: what the two agree on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from spanflow.corpus.normalise import normalise_word
from spanflow.corpus.sentence import GROUP, Sentence, Span


@dataclass(frozen=True, slots=True)
class Pair:
    gold: Sentence
    predicted: Sentence
    aligned: bool
    """Whether both have the same words. If not, nothing in the prediction counts as right."""
    gold_spans: tuple[Span, ...]
    predicted_spans: tuple[Span, ...]
    correct: frozenset[Span]
    exact: bool


def plain_words(sentence: Sentence) -> tuple[str, ...]:
    return tuple(map(normalise_word, sentence.words))


def same_words(first: Sentence, second: Sentence) -> bool:
    if first.text == second.text and first.offsets == second.offsets:
        return True
    return len(first) == len(second) and plain_words(first) == plain_words(second)


def are_word_groups(sentences: Sequence[Sentence]) -> bool:
    return all(tag in ("B", "I", "O") for sentence in sentences for tag in sentence.tags)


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
        yield Pair(truth, guess, aligned, wanted, found, correct, exact=aligned and wanted == visible)
