"""A fair sample of a stream's distinct texts, in bounded memory."""

import heapq
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.sentence import Sentence
from spanflow.tagger.profile.vocabulary import words_of

MOST_TEXTS, MOST_CHARACTERS = 10_000, 3_000_000


class Sample:
    """Keeps the texts with the lowest hashes, so neither their order nor their repeats change it."""

    def __init__(self, sentences: Iterable[Sentence] = ()) -> None:
        self.seen = 0
        self._kept: dict[int, Sentence] = {}
        self._highest_first: list[int] = []
        self._characters = 0
        self._limit: float = math.inf
        for sentence in sentences:
            self.add(sentence)

    def add(self, sentence: Sentence) -> None:
        self.seen += 1
        key = int(sentence_key(sentence), 16)
        if key < self._limit and key not in self._kept and sentence and words_of(sentence.text):
            self._keep(key, replace(sentence, kept=None))

    def watching(self, sentences: Iterable[Sentence]) -> Iterator[Sentence]:
        for sentence in sentences:
            self.add(sentence)
            yield sentence

    def merge(self, other: "Sample") -> None:
        self.seen += other.seen
        self._limit = min(self._limit, other._limit)
        for key, sentence in other._kept.items():
            if key not in self._kept:
                self._keep(key, sentence)

    def sentences(self) -> list[Sentence]:
        """In an order in which any first part is a fair sample too."""
        return [self._kept[key] for key in sorted(self._kept) if key < self._limit]

    def _keep(self, key: int, sentence: Sentence) -> None:
        self._kept[key] = sentence
        self._characters += len(sentence.text)
        heapq.heappush(self._highest_first, -key)
        while len(self._kept) > MOST_TEXTS or self._characters > MOST_CHARACTERS:
            highest = -heapq.heappop(self._highest_first)
            self._characters -= len(self._kept.pop(highest).text)
            self._limit = min(self._limit, highest)
