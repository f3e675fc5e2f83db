"""The texts most worth labelling: the most doubt for each word of reading, and each unlike those before it."""

import heapq
import logging
import math
import os
import pickle
import tempfile
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import IO

import numpy as np

from spanflow.corpus.near_copies import LINK_OR_MENTION, keys_of
from spanflow.corpus.normalise import normalise_word
from spanflow.corpus.sentence import Sentence
from spanflow.progress import Meter, reporting
from spanflow.tagger.encoder.subwords import Floats
from spanflow.tagger.tagger import Tagger

log = logging.getLogger(__name__)

_SHORTLIST = 2500
"""Whenever twice as many candidates are in memory, the better half is kept."""


@dataclass(frozen=True)
class Rule:
    """How a text is valued. The benchmark `suggest-rules` compares others with this one."""

    overhead: float = 4.0
    """What turning to a text costs a person, in words. Without it, fragments come first."""
    varied: bool = True
    """Whether a text loses value for what it shares with those that are chosen."""
    enough: float = 4.0
    """With this much doubt about a word in the chosen texts, more of it is worth 1/e as much."""
    new_enough: float = 0.5
    """A text loses value as a near copy if a smaller share of its trigrams is new."""


RULE = Rule()


@dataclass(frozen=True, slots=True)
class _Candidate:
    sentence: Sentence
    doubts: dict[str, float]
    """For each word, the probability that its likeliest tag is wrong, summed over its uses."""
    trigrams: tuple[int, ...]

    @classmethod
    def of(cls, sentence: Sentence, log_probabilities: Floats) -> "_Candidate":
        words, doubts = list(map(plain_word, sentence.words)), defaultdict[str, float](float)
        for word, doubt in zip(words, (-np.expm1(log_probabilities.max(1))).clip(0).tolist(), strict=True):
            doubts[word] += doubt
        padded = ["", *words, ""]
        return cls(sentence, doubts, tuple(map(hash, zip(padded, padded[1:], padded[2:], strict=False))))


class _Chosen:
    """What the chosen texts cover. A candidate's value can only fall as they grow in number."""

    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self._left: dict[str, float] = {}
        self._trigrams: set[int] = set()

    def value(self, candidate: _Candidate) -> float:
        rule, cost = self._rule, len(candidate.sentence) + self._rule.overhead
        if not rule.varied:
            return sum(candidate.doubts.values()) / cost
        doubt = sum(-math.expm1(-own / rule.enough) * self._left.get(word, 1) for word, own in candidate.doubts.items())
        new_share = sum(each not in self._trigrams for each in candidate.trigrams) / len(candidate.trigrams)
        return doubt * min(1, new_share / rule.new_enough) / cost

    def add(self, candidate: _Candidate) -> None:
        for word, own in candidate.doubts.items():
            self._left[word] = self._left.get(word, 1) * math.exp(-own / self._rule.enough)
        self._trigrams.update(candidate.trigrams)


def _best(candidates: list[_Candidate], count: int, rule: Rule) -> list[_Candidate]:
    """Greedy choice. Values only fall, so only the candidate in front needs valuing again."""
    chosen, best = _Chosen(rule), list[_Candidate]()
    queue = [(-chosen.value(each), place, 0) for place, each in enumerate(candidates)]
    heapq.heapify(queue)
    while queue and len(best) < count:
        _, place, valued_at = heapq.heappop(queue)
        if valued_at == len(best):
            best.append(candidates[place])
            chosen.add(candidates[place])
        else:
            heapq.heappush(queue, (-chosen.value(candidates[place]), place, len(best)))
    return best


def choose(scored: Iterable[tuple[Sentence, Floats]], count: int, rule: Rule = RULE) -> list[Sentence]:
    """At most `count` sentences, best first. Each comes with its words' log probabilities: (words, labels)."""
    shortlist, size = [], max(count, _SHORTLIST)
    for sentence, log_probabilities in scored:
        shortlist.append(_Candidate.of(sentence, log_probabilities))
        if len(shortlist) >= 2 * size:
            shortlist = _best(shortlist, size, rule)
    return [each.sentence for each in _best(shortlist, count, rule)]


def _scored(tagger: Tagger, sentences: Iterable[Sentence], words: int) -> Iterator[tuple[Sentence, Floats]]:
    with Meter(words).showing("Scoring the texts") as advance:
        for sentence, log_probabilities in tagger.stream_with_logits(sentences):
            yield sentence, log_probabilities
            advance(len(sentence))


def texts_to_label(tagger: Tagger, sentences: Iterable[Sentence], count: int, known: Collection[str]) -> list[Sentence]:
    """The tagged sentences to label next. `known` has the `keys_of` those that need no labelling."""
    with new_texts(sentences, known) as pool:
        log.info("%s", pool)
        chosen = choose(_scored(tagger, pool, pool.words), count)
    if len(chosen) < count:
        log.warning("%s were asked for, but only %s could be suggested", f"{count:,} texts", f"{len(chosen):,}")
    return chosen


@lru_cache(1 << 15)
def plain_word(word: str) -> str:
    """One spelling for the forms of a word, and one for all links and mentions."""
    return "@" if LINK_OR_MENTION.match(word.casefold()) else normalise_word(word).casefold()


class Pool:
    """Sentences in a temporary file, with counts of them and of those that were left out."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._ends = file, array("q", [0])
        self.texts, self.words, self.left_out = 0, 0, Counter[str]()

    def add(self, sentence: Sentence) -> None:
        self._ends.append(self._ends[-1] + self._file.write(pickle.dumps(sentence)))
        self.texts, self.words = self.texts + 1, self.words + len(sentence)

    def __getitem__(self, place: int) -> Sentence:
        self._file.flush()
        start, end = self._ends[place], self._ends[place + 1]
        return pickle.loads(os.pread(self._file.fileno(), end - start, start))

    def __iter__(self) -> Iterator[Sentence]:
        return map(self.__getitem__, range(self.texts))

    def __str__(self) -> str:
        causes = ", ".join(f"{count:,} {cause}" for cause, count in self.left_out.items())
        return f"Texts to choose from: {self.texts:,}" + (f". Left out: {causes}" if causes else "")


@contextmanager
def new_texts(sentences: Iterable[Sentence], known: Collection[str]) -> Iterator[Pool]:
    """All are read before any is scored, so that a bad row is found at once and the time left is known."""
    with tempfile.TemporaryFile() as file:
        pool, seen = Pool(file), set[str]()
        with reporting(lambda: f"Reading: {pool.texts:,} new texts so far"):
            for sentence in sentences:
                keys = keys_of(sentence)
                if not any(map(plain_word, sentence.words)):
                    pool.left_out["empty"] += 1
                elif any(key in known for key in keys):
                    pool.left_out["already labelled or excluded"] += 1
                elif not seen.isdisjoint(keys):
                    pool.left_out["repeated"] += 1
                else:
                    seen.update(keys)
                    pool.add(sentence)
        yield pool
