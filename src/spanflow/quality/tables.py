"""A corpus as the flat tables that the expectations run on. No checked cell is ever null: nulls would pass."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from spanflow.corpus.normalise import normalise_word, sentence_key
from spanflow.corpus.sentence import Sentence, Span
from spanflow.errors import Origin

Splits = Mapping[str, Sequence[Sentence]]
TRAIN = "train"


@dataclass(frozen=True, slots=True)
class SentenceRow:
    """`first` is the earliest sentence that reads the same, which may be this one, and `first_split` holds it."""

    split: str
    sentence: Sentence
    words: int
    text: str
    tagged_text: str
    first: Sentence
    first_split: str


@dataclass(frozen=True, slots=True)
class SpanRow:
    """A span, with its sentence and its number of words."""

    split: str
    sentence: Sentence
    span: Span
    words: int


@dataclass(frozen=True, slots=True)
class LabelRow:
    """A label, with its number and its share of all spans, and its first use."""

    label: str
    spans: int
    share: float
    first: SpanRow


@dataclass(frozen=True, slots=True)
class SplitRow:
    """A split's sizes. `span_share` is the share of its words that are in a span."""

    name: str
    origin: Origin | None
    sentences: int
    words: int
    spans: int
    span_share: float


@dataclass(frozen=True)
class Tables:
    """A sentence with no visible words is in `all_sentences` and counts in no other table."""

    all_sentences: list[SentenceRow]
    sentences: list[SentenceRow]
    spans: list[SpanRow]
    labels: list[LabelRow]
    splits: list[SplitRow]


def build_tables(splits: Splits) -> Tables:
    rows = list(_sentence_rows(splits))
    filled = [row for row in rows if row.words]
    spans = [SpanRow(row.split, row.sentence, span, len(span)) for row in filled for span in row.sentence.spans]
    by_split: dict[str, list[SentenceRow]] = {name: [] for name in splits}
    for row in filled:
        by_split[row.split].append(row)
    return Tables(
        all_sentences=rows,
        sentences=filled,
        spans=spans,
        labels=_label_rows(spans),
        splits=[_split_row(name, held, splits[name]) for name, held in by_split.items()],
    )


def _sentence_rows(splits: Splits) -> Iterator[SentenceRow]:
    firsts: dict[str, tuple[Sentence, str]] = {}
    for split, sentences in splits.items():
        for sentence in sentences:
            tagged_text = normalise_word("".join(sentence.words))
            first, first_split = firsts.setdefault(sentence_key(sentence), (sentence, split))
            words = len(sentence) if tagged_text else 0
            text = normalise_word(sentence.text)
            yield SentenceRow(split, sentence, words, text, tagged_text, first, first_split)


def _label_rows(spans: Sequence[SpanRow]) -> list[LabelRow]:
    counts = Counter(row.span.label for row in spans)
    firsts = {row.span.label: row for row in reversed(spans)}
    return [LabelRow(label, count, count / len(spans), firsts[label]) for label, count in counts.items()]


def _split_row(name: str, rows: Sequence[SentenceRow], given: Sequence[Sentence]) -> SplitRow:
    words = sum(row.words for row in rows)
    inside = sum(len({word for span in row.sentence.spans for word in span.words}) for row in rows)
    spans = sum(len(row.sentence.spans) for row in rows)
    return SplitRow(name, given[0].origin if given else None, len(rows), words, spans, inside / max(words, 1))
