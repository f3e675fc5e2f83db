"""Undoes spelling tricks before a model reads a text, by what its training text shows of how words are spelt."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from heapq import nlargest
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import regex

from spanflow.corpus.prediction import Prediction
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError, Origin
from spanflow.files import read_versioned, write_versioned
from spanflow.migrations import Stored
from spanflow.tagger.profile.observations import Vocabulary
from spanflow.tagger.spelling import SPELLINGS
from spanflow.tagger.spelling.scripts import DEVANAGARI, sounds, spellings, written
from spanflow.tagger.spelling.tricks import LONGEST_WORD, Piece, Run, plain, readings, runs

_BEAM, _READINGS, _CANDIDATES = 16, 4, 16
_REMEMBERED = 1 << 16
_UNKNOWN, _UNLIKELY = 3.0, 5.0
"""In log probability: the cost of a word that training lacked, and of a less likely way to read a disguise."""
_LETTERS = regex.compile(r"[\p{L}\p{M}]+")
_WORD = regex.compile(r"\$*[\p{L}\p{N}][\p{L}\p{M}\p{N}*@$!|#%&।_-]*(?<![!|#%&।_-])")
_DISGUISED = regex.compile(
    r"(\p{L})\1\1|(\p{M})\2|\*|\p{Latin}[0-9@$!\p{Cyrillic}\p{Greek}]{1,2}\p{Latin}|^\p{Cyrillic}\p{Latin}"
    r"|^[^\p{N}]?[ऀ-ॣ]+[^ऀ-।_-](?:[ऀ-ॣ]|$)|^[^\p{N}ऀ-ॣ][ऀ-ॣ]"
)
"""No ordinary word is written so. Any other is changed only into a word that training had."""
_STANDS_FOR_A_LETTER = regex.compile(r"[*@$!|#%&]")


@dataclass(frozen=True)
class Unmasked:
    """A sentence as the model is to read it."""

    sentence: Sentence
    original: Sentence
    starts: Sequence[int]
    """For each of its words and for its end, the place in the original."""

    def restored(self, found: Sentence) -> Sentence:
        """The original with the spans that were `found` in the unmasked sentence."""
        if self.sentence is self.original:
            return found
        words = [range(*self.starts[place : place + 2]) for place in range(len(found))]
        spans = (replace(span, words=tuple(n for word in span.words for n in words[word])) for span in found.spans)
        return Prediction.of(self.original, spans)


class Guess(NamedTuple):
    """The word that a disguised one most likely stands for."""

    word: str
    is_sure: bool


class Unmasker:
    """It holds no text: only hashes of the training words, as the profile does, and counts of three letters in a row.

    A word that training had is never changed. A disguised one becomes the likeliest word that it can stand for.
    """

    def __init__(self, vocabulary: Vocabulary, triples: dict[str, int], is_hindi: bool) -> None:
        self._vocabulary, self._triples, self._is_hindi = vocabulary, triples, is_hindi
        self._words = int(vocabulary.counts.sum())
        self._after: dict[str, Counter[str]] = {}
        for triple, count in triples.items():
            for start in range(3):
                self._after.setdefault(triple[start:2], Counter())[triple[2]] += count
        self._totals = {before: counts.total() for before, counts in self._after.items()}
        self._word = lru_cache(_REMEMBERED)(self._guess)
        self._likelihood = lru_cache(_REMEMBERED)(self._likelihood_of)
        self._count = lru_cache(_REMEMBERED)(self._count_of)

    @classmethod
    def of(cls, train: Iterable[Sentence]) -> Self:
        """Respelt copies among `train` are passed over, or their disguises would pass for words."""
        from spanflow.augment.respelling import original_of

        texts = [_LETTERS.findall(plain(each.text)) for each in train if not original_of(each)]
        words = {word for text in texts for word in text if len(word) <= LONGEST_WORD}
        padded = [f"^^{sounds(word)}$" for word in sorted(words)]
        triples = Counter(word[place : place + 3] for word in padded for place in range(len(word) - 2))
        is_hindi = 2 * sum(bool(DEVANAGARI.match(word)) for word in words) > len(words)
        return cls(Vocabulary.of([".".join(text) for text in texts]), triples, is_hindi)

    @classmethod
    def read(cls, folder: Path) -> Self:
        stored = read_versioned(folder / SPELLINGS, Stored.SPELLINGS)
        try:
            keys, counts = (np.array(stored[name], np.uint32) for name in ("keys", "counts"))
            return cls(Vocabulary(0, stored["modulus"], keys, counts), stored["triples"], stored["is_hindi"])
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"this file is damaged ({error})", Origin(str(folder / SPELLINGS))) from error

    def write(self, folder: Path) -> None:
        known = self._vocabulary
        words = {"modulus": known.modulus, "keys": known.keys.tolist(), "counts": known.counts.tolist()}
        letters = {"triples": dict(sorted(self._triples.items())), "is_hindi": self._is_hindi}
        write_versioned(folder / SPELLINGS, words | letters, Stored.SPELLINGS)

    def __call__(self, sentence: Sentence) -> Unmasked:
        own = sentence.words
        found = [run for run in runs(sentence) if len(run.pieces) > 3 or not own[run.pieces[0].start].isupper()]
        joined = {piece.start: piece for run in reversed(found) for piece in self._words_in(run)}
        guesses = list(map(self._word, own))
        if not (joined or any(guesses)):
            return Unmasked(sentence, sentence, range(len(own) + 1))
        # Where many words turn out to be known ones in Latin letters, so are the rest.
        is_romanised = 3 * sum(bool(each and each.is_sure) for each in guesses) > sum(map(str.isalpha, own))
        is_romanised &= self._is_hindi and not DEVANAGARI.search(sentence.text)
        words, starts = [], [0]
        while (place := starts[-1]) < len(own):
            guess = guesses[place]
            word = guess.word if guess and (guess.is_sure or is_romanised) else own[place]
            words.append(joined[place].text if place in joined else word)
            starts.append(joined[place].end if place in joined else place + 1)
        return Unmasked(sentence if tuple(words) == own else Sentence.from_words(words), sentence, starts)

    def _words_in(self, run: Run) -> Iterator[Piece]:
        """Those of the likeliest words that a run is made of which have several pieces."""
        size = len(run.pieces)
        if not run.spaced:
            whole = self._plain(run.joined(0, size))
            is_broken = size == 1 and whole != run.pieces[0] and _STANDS_FOR_A_LETTER.search(run.pieces[0].text)
            yield from [whole] if is_broken or (size > 1 and _LETTERS.fullmatch(whole.text)) else []
            return
        best: list[tuple[float, int, Piece]] = [(0, 0, run.pieces[0])]
        for after in range(1, size + 1):
            choices = []
            for first in range(max(0, after - LONGEST_WORD // 2), after):
                piece = run.joined(first, after)
                piece = self._plain(piece) if after - first in (1, max(size, 3)) else piece
                # Writers seldom put spaces into a word, but in a long run they have.
                cost = _UNLIKELY * (after - first > 1) * (1 if size < 4 else 0.2) - self._probability(piece.text)
                choices.append((best[first][0] + cost, first, piece))
            best.append(min(choices))
        while size:
            _, first, piece = best[size]
            if size - first > 1 and _LETTERS.fullmatch(piece.text):
                yield piece
            size = first

    def _plain(self, piece: Piece) -> Piece:
        guess = self._word(piece.text)
        return piece._replace(text=guess.word) if guess and guess.is_sure else piece

    def _guess(self, word: str) -> Guess | None:
        """None if the word is no disguise."""
        own = plain(word)
        if not _WORD.fullmatch(own) or (word.isupper() and len(word) < 4) or own == "www":
            return None
        read = readings(own)[:_READINGS]
        is_ordinary = read == [own] and "*" not in own and bool(DEVANAGARI.search(own)) == self._is_hindi
        if is_ordinary or (_LETTERS.fullmatch(own) and self._count(own)):
            return None
        costs: dict[str, float] = {}
        for place, reading in enumerate(read):
            heard, across = sounds(reading), bool(DEVANAGARI.search(reading)) != self._is_hindi
            found = spellings(heard, self._narrow, self._letters, across=across) if across or "*" in heard else set()
            possible = sorted(each for each in found if sounds(written(each)) == each)
            likeliest = nlargest(_CANDIDATES, possible, key=lambda each: self._likelihood(f"{each}$"))
            for each in [*map(written, likeliest), *[reading] * (reading != own and "*" not in reading)]:
                is_too_short = not across and len(each) < len(reading)
                costs.setdefault(each, _UNLIKELY * ("*" in reading) * ((place > 0) + 2 * is_too_short))
        if not costs:
            return None
        best = max(costs, key=lambda each: self._probability(each) - costs[each])
        return Guess(best, bool(self._count(best) or _DISGUISED.search(own)))

    def _probability(self, word: str) -> float:
        """The log probability of a word. A hash can be another word's, so even a known one must be spelt plausibly."""
        spelling, count = self._likelihood(f"{sounds(word[: 2 * LONGEST_WORD])}$"), self._count(word)
        return min(math.log(count / self._words), spelling + 5 * _UNKNOWN) if count else spelling - _UNKNOWN

    def _count_of(self, word: str) -> int:
        return int(self._vocabulary.count([word])[0])

    def _likelihood_of(self, heard: str) -> float:
        """The log probability that a word starts with these sounds; `$` is its end."""
        if not heard:
            return 0.0
        before, chance = f"^^{heard}"[-3:-1], 1e-3
        for context in ("", before[1], before):
            if counts := self._after.get(context):
                chance = (counts[heard[-1]] + len(counts) * chance) / (self._totals[context] + len(counts))
        return self._likelihood(heard[:-1]) + math.log(chance)

    def _narrow(self, beginnings: set[str]) -> list[str]:
        return nlargest(_BEAM, sorted(beginnings), key=self._likelihood)

    def _letters(self, beginning: str) -> Iterable[str]:
        return self._after.get(f"^^{beginning}"[-2:], Counter()).keys() - {"$"}
