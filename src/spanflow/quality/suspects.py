"""Ranks the gold labels that a model most firmly reads otherwise."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spanflow.corpus.codec import OUTSIDE, flatten, label_set, tags_of
from spanflow.corpus.sentence import Sentence, Span
from spanflow.errors import InputError
from spanflow.quality.findings import Example, Finding, around, bracketed, counted, printable
from spanflow.tagger.encoder.subwords import Floats
from spanflow.tagger.heads.decoders import Scores, TagSet, decode


@dataclass(frozen=True, slots=True)
class _Dispute:
    """The words `start` to `end - 1`, which the two readings cut into different spans."""

    gold: Sentence
    suggested: Sentence
    start: int
    end: int
    score: float


def suspect_labels(
    sentences: Sequence[Sentence], probabilities: Sequence[Floats], labels: Sequence[str], top: int
) -> Finding:
    """`probabilities` has a (words, labels) array for each sentence. A gold tag that the model lacks has none."""
    unknown = _unknown_tags(sentences, labels)
    disputes = [
        dispute
        for gold, suggested, chances in zip(
            sentences, _best_readings(sentences, probabilities, labels), probabilities, strict=True
        )
        for dispute in _disputes(gold, suggested, chances, labels)
    ]
    message = f"{counted(len(disputes), 'place')} that the model reads otherwise, the likeliest wrong labels first"
    if unknown:
        message += f". The model lacks {', '.join(unknown)}, so it disputes every such span"
    ranked = heapq.nlargest(top, disputes, key=lambda dispute: dispute.score)
    return Finding("suspect_labels", "info", message, len(disputes), tuple(map(_example, ranked)))


def _unknown_tags(sentences: Sequence[Sentence], labels: Sequence[str]) -> list[str]:
    tags = [tag for tag in label_set(sentences) if tag != OUTSIDE]
    unknown = [tag for tag in tags if tag not in labels]
    if tags and unknown == tags:
        raise InputError(
            f"the model tags with {printable(', '.join(labels))}, but the files use {printable(', '.join(tags))}. "
            "Give --model one that was trained for this task"
        )
    return unknown


def _best_readings(
    sentences: Sequence[Sentence], probabilities: Sequence[Floats], labels: Sequence[str]
) -> list[Sentence]:
    if not any(sentences):
        return list(sentences)
    grammar = TagSet(labels=tuple(labels), one_word_spans=TagSet.of(sentences).one_word_spans)
    logits = np.log(np.maximum(np.concatenate(probabilities), np.finfo(np.float32).tiny))
    scores = Scores(logits, np.array([len(sentence) for sentence in sentences], dtype=np.int64))
    return decode(sentences, scores, grammar, "viterbi", keep_stray=False)


def _disputes(gold: Sentence, suggested: Sentence, chances: Floats, labels: Sequence[str]) -> Iterator[_Dispute]:
    """A dispute's score is the most by which the model prefers its own tag to the gold tag on one word."""
    tags = tags_of(suggested), tags_of(gold)

    def chance(word: int, reading: Sentence) -> float:
        tag = tags[reading is gold][word]
        return float(chances[word, labels.index(tag)]) if tag in labels else 0.0

    for start, end in _stretches(sorted(set(flatten(gold.spans)[0]) ^ set(suggested.spans))):
        score = max(chance(word, suggested) - chance(word, gold) for word in range(start, end))
        yield _Dispute(gold, suggested, start, end, score)


def _stretches(spans: Sequence[Span]) -> list[tuple[int, int]]:
    """The runs of words that sorted spans cover, overlapping spans making one run."""
    runs: list[tuple[int, int]] = []
    for span in spans:
        if runs and span.start < runs[-1][1]:
            runs[-1] = (runs[-1][0], max(runs[-1][1], span.end))
        else:
            runs.append((span.start, span.end))
    return runs


def _example(dispute: _Dispute) -> Example:
    start, end = dispute.start, dispute.end
    gold, suggested = (
        bracketed(reading.words, [span for span in reading.spans if start <= span.start < span.end <= end], start, end)
        for reading in (dispute.gold, dispute.suggested)
    )
    data = {
        "score": round(dispute.score, 4),
        "first_word": start,
        "words": list(dispute.gold.words[start:end]),
        "gold": tags_of(dispute.gold)[start:end],
        "suggested": tags_of(dispute.suggested)[start:end],
    }
    cause = f'gold "{gold}", suggested "{suggested}" ({dispute.score:.2f})'
    return Example(dispute.gold.origin, cause, around(dispute.gold, start, end), data)
