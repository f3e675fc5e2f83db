"""Word scores to tags, for a whole batch at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from spanflow.corpus.codec import IOB2, OUTSIDE, label_of, label_set
from spanflow.corpus.prediction import Prediction
from spanflow.corpus.sentence import Sentence, Span
from spanflow.errors import InputError
from spanflow.scoring.calibration import Calibration
from spanflow.settings.base import Settings
from spanflow.tagger.encoder.subwords import Floats, Indices, starts_of
from spanflow.tagger.heads.viterbi import Chain, Sums, best_paths, forward_backward, log_softmax


@lru_cache(16)
def _iob2(labels: tuple[str, ...]) -> Floats:
    return np.array([[IOB2.allows(one, other) for other in labels] for one in labels], dtype=np.float32)


class TagSet(Settings):
    """The labels, and which sequences of them mean something."""

    labels: tuple[str, ...]
    one_word_spans: bool = True
    """False for word groups, where a `B` with no `I` after it is no group."""

    @classmethod
    def of(cls, sentences: Sequence[Sentence]) -> "TagSet":
        labels = label_set(sentences)
        groups = labels == ("B", "I", OUTSIDE) and all(len(span) > 1 for each in sentences for span in each.spans)
        return cls(labels=labels, one_word_spans=not groups)

    def starting(self, prefix: str) -> NDArray[np.bool_]:
        """Which labels are a `B`, or an `I`."""
        return np.array([label[0] == prefix for label in self.labels])

    def iob2(self) -> Floats:
        """1 where IOB2 lets the column's label follow the row's, else 0."""
        return _iob2(self.labels).copy()

    def constraints(self) -> Chain:
        allowed = self.iob2() > 0
        if not self.one_word_spans:
            allowed[self.labels.index("B")] = [label == "I" for label in self.labels]
        cost = np.where(allowed, 0, -np.inf).astype(np.float32)
        outside = self.labels.index(OUTSIDE)
        return Chain(cost[outside], cost, cost[:, outside])


@dataclass(frozen=True)
class FoundSpans:
    """Spans with their probabilities, in sentences that are laid end to end."""

    places: Indices  # (spans, 3): the first word; a bit for it and for each later word of the span; the type's number
    chances: Floats  # (spans,)

    def __getitem__(self, rows: Indices) -> "FoundSpans":
        return FoundSpans(self.places[rows], self.chances[rows])

    def words(self) -> list[list[int]]:
        """The words of each span."""
        rows = self.places.tolist()
        return [[first + step for step in range(bits.bit_length()) if bits >> step & 1] for first, bits, _ in rows]


@dataclass(frozen=True)
class Scores:
    """A head's output for sentences laid end to end. Only a CRF has a chain.

    A span head has `found` its spans already, and its logits are only a flat view of their probabilities.
    """

    logits: Floats  # (words, labels)
    lengths: Indices  # (sentences,)
    chain: Chain | None = None
    found: FoundSpans | None = None

    @cached_property
    def _sums(self) -> tuple[Sums, Sums]:
        assert self.chain is not None
        return forward_backward(self.logits, self.lengths, self.chain)

    @cached_property
    def log_probabilities(self) -> Floats:
        return log_softmax(self.logits if self.chain is None else np.add(*self._sums))

    def log_next(self, words: Indices, previous: Indices, labels: Indices) -> NDArray[np.floating]:
        """The log probability of `labels` at `words`, given that the words before them have the labels `previous`."""
        if self.chain is None:
            return self.log_probabilities[words, labels]
        after = self._sums[1]
        onward = after[words, labels] - after[words - 1, previous]
        return onward + self.chain.transitions[previous, labels] + self.logits[words, labels]

    def doubts(self) -> NDArray[np.float64]:
        """For each sentence, the share of its words whose likeliest tag the head expects to be wrong."""
        owners = np.repeat(np.arange(len(self.lengths)), self.lengths)
        wrong = np.bincount(owners, -np.expm1(self.log_probabilities.max(1)), len(self.lengths))
        return wrong / self.lengths.clip(min=1)

    def later_words(self) -> Indices:
        """The words that have a word before them in their sentence."""
        return np.delete(np.arange(len(self.logits)), starts_of(self.lengths)[self.lengths > 0])


def soft_mask(logits: Floats, later: Indices, allowed: Floats) -> Floats:
    """`z[t] + log(softmax(z[t-1]) M)`; a sentence's first word keeps its logits."""
    masked = logits.copy()
    with np.errstate(divide="ignore"):
        masked[later] += np.log(np.exp(log_softmax(logits[later - 1])) @ allowed)
    return masked


def _argmax(scores: Scores, grammar: TagSet) -> Indices:
    return scores.log_probabilities.argmax(1)


def _bio_mask(scores: Scores, grammar: TagSet) -> Indices:
    return soft_mask(scores.log_probabilities, scores.later_words(), grammar.iob2()).argmax(1)


def _viterbi(scores: Scores, grammar: TagSet) -> Indices:
    constraints = grammar.constraints()
    return best_paths(scores.logits, scores.lengths, constraints + scores.chain if scores.chain else constraints)


DECODERS: dict[str, Callable[[Scores, TagSet], Indices]] = {
    "argmax": _argmax,
    "bio_mask": _bio_mask,
    "viterbi": _viterbi,
}


def known_decoder(decoder: str) -> str:
    if decoder not in DECODERS:
        raise InputError(f"there is no decoder {decoder!r}; choose one of {', '.join(DECODERS)}")
    return decoder


def _drop_lone_begins(path: Indices, scores: Scores, labels: Sequence[str]) -> None:
    later = scores.later_words()
    lone = path == labels.index("B")
    lone[later[path[later] == labels.index("I")] - 1] = False
    path[lone] = labels.index(OUTSIDE)


def _run_starts(path: Indices, scores: Scores, grammar: TagSet) -> Indices:
    """For each word, the word at which its run of tags starts. Only an `I` that IOB2 allows continues a run."""
    later = scores.later_words()
    inside = grammar.starting("I")[path]
    continues = np.zeros(len(path), dtype=bool)
    continues[later] = inside[later] & (grammar.iob2()[path[later - 1], path[later]] > 0)
    return np.maximum.accumulate(np.where(continues, 0, np.arange(len(path))))


def _drop_stray_insides(path: Indices, scores: Scores, grammar: TagSet) -> None:
    path[grammar.starting("I")[path[_run_starts(path, scores, grammar)]]] = grammar.labels.index(OUTSIDE)


def _span_probabilities(path: Indices, scores: Scores, grammar: TagSet) -> tuple[Indices, Sums]:
    """The words in spans, and for each the head's probability of exactly its span: those tags, and no further `I`."""
    starts, later = _run_starts(path, scores, grammar), scores.later_words()
    in_span = grammar.starting("B")[path[starts]]
    logs = scores.log_probabilities[np.arange(len(path)), path].astype(np.float64)
    going_on = later[starts[later] != later]
    logs[going_on] = scores.log_next(going_on, path[going_on - 1], path[going_on])
    beyond = later[in_span[later - 1] & (starts[later] == later)]
    insides = (grammar.iob2() * grammar.starting("I")).argmax(1)  # the `I` that may follow each label
    longer = scores.log_next(beyond, path[beyond - 1], insides[path[beyond - 1]])
    probabilities = np.exp(np.bincount(starts, logs, len(path)))
    probabilities[starts[beyond - 1]] *= 1 - np.exp(np.minimum(longer, 0))
    return np.flatnonzero(in_span), probabilities[starts[in_span]]


def _with_found_spans(
    sentences: Sequence[Sentence], found: FoundSpans, lengths: Indices, grammar: TagSet, calibration: Calibration | None
) -> list[Sentence]:
    chances, starts = found.chances.astype(np.float64), starts_of(lengths).tolist()
    scores = calibration(chances) if calibration else chances
    owners = np.searchsorted(lengths.cumsum(), found.places[:, 0], side="right").tolist()
    spans: list[list[Span]] = [[] for _ in sentences]
    for words, owner, kind, score in zip(found.words(), owners, found.places[:, 2], scores.tolist(), strict=True):
        if grammar.one_word_spans or len(words) > 1:
            own = tuple(word - starts[owner] for word in words)
            spans[owner].append(Span(own, label_of(grammar.labels[2 * kind]), score))
    return list(map(Prediction.of, sentences, spans))


def decode(
    sentences: Sequence[Sentence],
    scores: Scores,
    grammar: TagSet,
    decoder: str,
    *,
    keep_stray: bool,
    calibration: Calibration | None = None,
) -> list[Sentence]:
    """A `Prediction` for each sentence. A stray `I` is kept, or else reads as `O`.

    A span's score is its calibrated probability, or with no calibration the mean of its tags' probabilities.
    A span head's spans need no decoder, and pass through any.
    """
    best_tags = DECODERS[known_decoder(decoder)]
    if scores.found:
        return _with_found_spans(sentences, scores.found, scores.lengths, grammar, calibration)
    path = best_tags(scores, grammar)
    if not grammar.one_word_spans:
        _drop_lone_begins(path, scores, grammar.labels)
    if not keep_stray:
        _drop_stray_insides(path, scores, grammar)
    chances = np.exp(scores.log_probabilities[np.arange(len(path)), path]).astype(np.float64)
    if calibration is not None:
        words, probabilities = _span_probabilities(path, scores, grammar)
        chances[words] = calibration(probabilities)
    runs, starts = _run_starts(path, scores, grammar), starts_of(scores.lengths)
    firsts, sizes = np.flatnonzero(grammar.starting("B")[path]), np.bincount(runs, minlength=len(path))
    owners = np.repeat(np.arange(len(starts)), scores.lengths)
    places, labels = np.arange(len(path)) - starts[owners], list(map(label_of, grammar.labels))
    columns = owners, places, sizes, path, np.bincount(runs, chances, len(path)) / sizes.clip(min=1)
    spans: list[list[Span]] = [[] for _ in sentences]
    for owner, place, size, label, score in zip(*(each[firsts].tolist() for each in columns), strict=True):
        spans[owner].append(Span.over(place, place + size, labels[label], score))
    found = list(map(Prediction.of, sentences, spans))
    for owner in np.unique(owners[grammar.starting("I")[path[runs]]]).tolist():  # those with a stray
        tags = [grammar.labels[label] for label in path[starts[owner] :][: len(found[owner])]]
        found[owner] = Prediction.of(found[owner], spans[owner], tags)
    return list(found)
