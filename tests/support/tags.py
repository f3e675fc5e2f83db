"""Sentences written as tags, which is shorter in a test than spans are."""

from spanflow.corpus.prediction import Prediction, raw_tags
from spanflow.corpus.sentence import Sentence


def with_tags(sentence, tags, scores=None):
    """A plain sentence, unless scores or a stray I make it a prediction."""
    found = Prediction.from_tags(sentence, tags, scores)
    if scores is not None or found.strays:
        return found
    return Sentence(found.text, found.offsets, found.spans, found.provenance, found.kept)


def from_tags(words, tags, origin=None):
    return with_tags(Sentence.from_words(words, origin=origin), tags)


def tags_in(sentence):
    return tuple(raw_tags(sentence))
