"""A model's reading of a sentence, with what only a model has: logits, and tags that make no span."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Self

from spanflow.corpus.codec import IOB2, OUTSIDE, tags_of, word_tags
from spanflow.corpus.sentence import Sentence, Span


@dataclass(frozen=True, slots=True, eq=False)
class Prediction(Sentence):
    """A sentence whose spans a model gave. It equals any sentence with the same text, words and spans."""

    strays: Mapping[int, str] = field(default_factory=dict)
    """A decoder's `I` tags that continue no span, by the place of their word."""
    logits: Mapping[str, Sequence[float]] | None = None
    """For each tag, a teacher's logit at each word."""
    text_score: float | None = None
    """The chance that the text holds any span."""
    flagged: bool | None = None
    """Whether that reaches the model's threshold for texts."""
    by_teacher: bool | None = None
    """True if a student handed the text to its teacher."""

    @classmethod
    def of(cls, sentence: Sentence, spans: Iterable[Span], tags: Sequence[str] = ()) -> Self:
        """The sentence with these spans instead of its own. `tags` are the raw ones, if the spans came from tags."""
        spans = tuple(spans)
        covered = {word for span in spans for word in range(span.start, span.end)} if tags else set()
        strays = {word: "I" + tag[1:] for word, tag in enumerate(tags) if tag != OUTSIDE and word not in covered}
        return cls(sentence.text, sentence.offsets, spans, sentence.provenance, sentence.kept, strays)

    @classmethod
    def from_tags(cls, sentence: Sentence, tags: Sequence[str], scores: Sequence[float] | None = None) -> Self:
        """From a decoder's raw IOB2 tags. With a score for each word, a span's score is the mean of its words'."""
        if len(tags) != len(sentence):
            raise ValueError(f"{len(sentence)} words need as many tags")
        spans = IOB2.decode(tags)
        if scores is not None:
            spans = tuple(Span(span.words, span.label, fmean(scores[span.start : span.end])) for span in spans)
        return cls.of(sentence, spans, tags)

    @property
    def tags(self) -> tuple[str, ...]:
        """An IOB2 tag for each word: the flat view of the spans, and the strays."""
        return tuple(raw_tags(self))


def judged(found: Sentence, text_score: float, flagged: bool) -> Prediction:
    """The prediction with this verdict on its whole text."""
    own = found.text, found.offsets, found.spans, found.provenance, found.kept
    return Prediction(*own, strays_of(found), logits_of(found), text_score, flagged)


def flagged_from(found: Sentence, threshold: float) -> Prediction:
    """The prediction as a model with this threshold for texts would flag it."""
    return judged(found, score := verdict_of(found)["text_score"], 0 < score >= threshold)


def verdict_of(sentence: Sentence) -> dict[str, Any]:
    """`text_score` and `flagged`, if a model gave them."""
    if isinstance(sentence, Prediction) and sentence.text_score is not None:
        return {"text_score": sentence.text_score, "flagged": sentence.flagged}
    return {}


def strays_of(sentence: Sentence) -> Mapping[int, str]:
    """The stray tags of a prediction. Any other sentence has none."""
    return sentence.strays if isinstance(sentence, Prediction) else {}


def raw_tags(sentence: Sentence) -> list[str]:
    """The flat view of any sentence, with a prediction's stray tags."""
    tags = tags_of(sentence)
    for word, tag in strays_of(sentence).items():
        tags[word] = tag
    return tags


def raw_word_tags(sentence: Sentence) -> list[tuple[int, str]]:
    """The `word_tags` of any sentence, with a prediction's stray tags."""
    strays = strays_of(sentence)
    return [(word, strays.get(word, tag)) for word, tag in word_tags(sentence)]


def logits_of(sentence: Sentence) -> Mapping[str, Sequence[float]] | None:
    """A teacher's logits, if the sentence is a prediction that has them."""
    return sentence.logits if isinstance(sentence, Prediction) else None
