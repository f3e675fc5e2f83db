"""A sentence as users receive it, in JSON Lines, from Python and from the served model."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from spanflow.corpus.kept import beside
from spanflow.corpus.sentence import OUTSIDE, Sentence, Span


class Record(dict[str, Any]):
    """A plain JSON object whose keys also read as attributes: `record.spans[0].text`."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


def as_sentence(given: Sentence | Mapping[str, Any]) -> Sentence:
    """The sentence that `to_record` made a record of."""
    if isinstance(given, Sentence):
        return given
    text, offsets, end = given["text"], [], 0
    for word in given["words"]:
        start = text.index(word, end)
        offsets.append((start, end := start + len(word)))
    return Sentence(text, tuple(offsets), tuple(given["tags"]))


def _score(scores: Sequence[float], span: Span) -> float:
    return round(fmean(scores[span.start : span.end]), 4)


def without_unsure_spans(sentence: Sentence, min_score: float) -> Sentence:
    """Tag `O` the spans whose score, as a record shows it, is lower."""
    tags, scores = list(sentence.tags), sentence.scores
    for span in sentence.spans:
        if scores is not None and _score(scores, span) < min_score:
            tags[span.start : span.end] = [OUTSIDE] * len(span)
    return sentence.with_tags(tags, scores)


def to_record(sentence: Sentence) -> Record:
    """`text`, `words`, `tags` and `spans`. A span's offsets count code points; its score is its words' mean."""
    spans = []
    for span in sentence.spans:
        start, end = sentence.extent(span)
        found = Record(start=start, end=end, label=span.label, text=sentence.text[start:end])
        if sentence.scores is not None:
            found["score"] = _score(sentence.scores, span)
        spans.append(found)
    own = {"text": sentence.text, "words": list(sentence.words), "tags": list(sentence.tags), "spans": spans}
    return Record(beside(sentence.kept, own))
