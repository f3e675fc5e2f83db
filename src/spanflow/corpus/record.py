"""A sentence as users receive it, in JSON Lines, from Python and from the served model."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from spanflow.corpus.kept import beside
from spanflow.corpus.prediction import Prediction, judged, raw_tags, verdict_of
from spanflow.corpus.provenance import ID, marks_of
from spanflow.corpus.sentence import Sentence, Span

AnySentence = TypeVar("AnySentence", bound=Sentence)

DIGITS = 4


class Record(dict[str, Any]):
    """A plain JSON object whose keys also read as attributes: `record.spans[0].text`."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


def span_record(sentence: Sentence, span: Span) -> Record:
    """`start`, `end`, `label` and `text`, with `parts` if the span has a gap and `score` if a model gave it.

    If several models tagged the sentence, `model` says which. If the model has word lists, `found_by` is `model`
    or `list`.
    """
    start, end = sentence.extent(span)
    found = Record(start=start, end=end, label=span.label, text=sentence.text[start:end])
    if span.has_gap:
        found["parts"] = list(map(list, sentence.extents(span)))
    if span.score is not None:
        found["score"] = round(span.score, DIGITS)
    if span.model:
        found["model"] = span.model
    if span.found_by:
        found["found_by"] = span.found_by
    return found


def to_record(sentence: Sentence) -> Record:
    """`text`, `words`, `tags` and `spans`, whose offsets count code points. `tags` is only a flat view of `spans`.

    A sentence that has an id gives `id`, and one that a model labelled gives `labelled_by`. A tagger's
    also has `text_score` and `flagged`.
    """
    spans = [span_record(sentence, span) for span in sentence.spans]
    own = {"text": sentence.text, "words": list(sentence.words), "tags": raw_tags(sentence), "spans": spans}
    marks = marks_of(sentence)
    return Record(({ID: marks[ID]} if ID in marks else {}) | beside(sentence.kept, own | verdict_of(sentence) | marks))


def parts_of(span: Mapping[str, Any]) -> list[tuple[int, int]]:
    """Where each part of a record's span starts and ends in the text."""
    return [(start, end) for start, end in span.get("parts") or [(span["start"], span["end"])]]


def words_at(offsets: Sequence[tuple[int, int]], start: int, end: int) -> range:
    """The places of the words that `text[start:end]` touches."""
    return range(bisect_right(offsets, start, key=lambda at: at[1]), bisect_left(offsets, end, key=lambda at: at[0]))


def from_record(record: Mapping[str, Any], offsets: Sequence[tuple[int, int]]) -> Sentence:
    """The sentence that `to_record` made a record of, given where its words are. With stray tags it is a prediction."""
    spans = [
        Span(words, span["label"], span.get("score"), found_by=span.get("found_by", ""))
        for span in record["spans"]
        for words in [tuple(n for part in parts_of(span) for n in words_at(offsets, *part))]
    ]
    sentence = Sentence(record["text"], tuple(offsets), tuple(spans))
    predicted = Prediction.of(sentence, spans, record["tags"])
    if "flagged" in record:
        return judged(predicted, record["text_score"], record["flagged"])
    return predicted if predicted.strays else sentence


def without_unsure_spans(sentence: AnySentence, min_score: float | Mapping[str, float]) -> AnySentence:
    """Leave out the spans whose score, as a record shows it, is lower. Several models may each have their own limit."""

    def is_sure(span: Span) -> bool:
        lowest = min_score[span.model] if isinstance(min_score, Mapping) else min_score
        return span.score is None or round(span.score, DIGITS) >= lowest

    sure = list(filter(is_sure, sentence.spans))
    return sentence if len(sure) == len(sentence.spans) else sentence.with_spans(sure)
