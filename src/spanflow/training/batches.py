"""Sentences with their windows and gold labels, and the batches that are made of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spanflow.corpus.codec import OUTSIDE, label_of, tags_of
from spanflow.corpus.posts import Passages
from spanflow.corpus.prediction import logits_of
from spanflow.corpus.sentence import Sentence
from spanflow.tagger.context.features import Words
from spanflow.tagger.encoder.subwords import Floats, Indices, Pieces, starts_of
from spanflow.tagger.encoder.windows import Frame, Pack, Window
from spanflow.tagger.heads.envelopes import Target
from spanflow.tagger.heads.viterbi import log_softmax

_BATCHES_PER_POOL = 50


@dataclass(frozen=True, slots=True)
class Example:
    """A sentence. Its windows' rows are its words' first pieces, and the later ones if those have labels.

    For context layers the rows are all the pieces, while `gold` and `rows_per_word` describe those layers' output.
    """

    windows: list[Window]
    gold: Indices  # (rows,)
    rows_per_word: Indices  # (words,)
    shares: Floats | None = None  # (words, labels): what to learn instead of each word's one gold label
    context: Words | None = None
    spans: Sequence[Target] = ()
    passages: Sequence[int] = ()  # the words in each, if it is read in parts

    @property
    def size(self) -> int:
        return sum(len(window.ids) for window in self.windows)


def make_examples(
    sentences: Sequence[Sentence],
    pieces: Sequence[Pieces],
    labels: Sequence[str],
    frame: Frame,
    *,
    every_piece: bool,
    context: bool = False,
    passages: Passages | None = None,
) -> list[Example]:
    """A tag that is not among the labels, which only dev and test can have, counts as `O` in the loss.

    Without `passages`, each text is read whole.
    """
    index = {label: place for place, label in enumerate(labels)}
    continued = np.array([index[label if label == OUTSIDE else "I" + label[1:]] for label in labels])
    types = {label_of(tag): number for number, tag in enumerate(labels[:-1:2])}
    examples, taught = [], any(map(logits_of, sentences))
    for sentence, split in zip(sentences, pieces, strict=True):
        tags = np.array([index.get(tag, index[OUTSIDE]) for tag in tags_of(sentence)], dtype=np.int64)
        counts = split.counts if every_piece else np.ones_like(split.counts)
        gold = np.repeat(continued[tags], counts)
        gold[starts_of(counts)] = tags
        shares = _shares(sentence, labels) if taught else None
        parts = passages.lengths(sentence) if passages else ()
        windows = frame.cut(split, parts, every_piece=every_piece or context)
        words = Words.of(sentence.words, split, parts) if context else None
        spans = [(span.words, types[span.label]) for span in sentence.spans if span.label in types]
        examples.append(Example(windows, gold, counts, shares, words, spans, parts))
    return examples


def _shares(sentence: Sentence, labels: Sequence[str]) -> Floats:
    """A teacher's probabilities, or all the weight on the tag for a sentence that no teacher labelled."""
    if (logits := logits_of(sentence)) is None:
        return np.equal.outer(np.array(tags_of(sentence), dtype=str), labels).astype(np.float32)
    never = [-np.inf] * len(sentence)
    return np.exp(log_softmax(np.array([logits.get(label, never) for label in labels], dtype=np.float32).T))


@dataclass(frozen=True, slots=True)
class Batch:
    """Examples laid end to end, for one step of training."""

    pack: Pack
    gold: Indices  # (rows,)
    words: Indices  # the rows that are a word's first piece
    lengths: Indices  # (sentences,), in words
    shares: Floats | None = None  # (words, labels)
    windows: Sequence[Window] = ()
    context: Words | None = None
    spans: Sequence[Sequence[Target]] = ()  # each sentence's

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Batch":
        shares = [example.shares for example in examples if example.shares is not None]
        windows = [window for example in examples for window in example.windows]
        context = [example.context for example in examples if example.context]
        return cls(
            Pack.of(windows),
            np.concatenate([example.gold for example in examples]),
            starts_of(np.concatenate([example.rows_per_word for example in examples])),
            np.array([len(example.rows_per_word) for example in examples], dtype=np.int64),
            np.concatenate(shares) if shares else None,
            windows,
            Words.joined(context) if context else None,
            [example.spans for example in examples],
        )

    def repeated(self, times: int) -> "Batch":
        """With the labels of its sentences so many times over. Each word must have one row."""
        gold, shares = np.tile(self.gold, times), None if self.shares is None else np.tile(self.shares, (times, 1))
        lengths, spans = np.tile(self.lengths, times), [*self.spans] * times
        return replace(self, gold=gold, words=np.arange(len(gold)), lengths=lengths, shares=shares, spans=spans)


def shuffled(
    examples: Sequence[Example], size: int, random: np.random.Generator, *, by_length: bool
) -> list[list[Example]]:
    """An epoch's batches. `by_length` sorts within pools of many batches, so that they still differ between epochs."""
    order = [examples[index] for index in random.permutation(len(examples))]
    if by_length:
        pool = size * _BATCHES_PER_POOL
        pools = (
            sorted(order[start : start + pool], key=lambda each: each.size) for start in range(0, len(order), pool)
        )
        order = [example for sorted_pool in pools for example in sorted_pool]
    batches = [order[start : start + size] for start in range(0, len(order), size)]
    return [batches[index] for index in random.permutation(len(batches))] if by_length else batches


def inverse_frequencies(examples: Sequence[Example], labels: int) -> list[float]:
    """`N / (labels * count)` for each label; one that never occurs gets 1, and never weighs on the loss."""
    counts = np.bincount(np.concatenate([example.gold for example in examples]), minlength=labels)
    return [counts.sum() / (labels * count) if count else 1.0 for count in counts.tolist()]
