"""What a profile keeps of a text: hashed counts of its words, and a few numbers on what the model makes of it."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import regex
from numpy.typing import NDArray

from spanflow.corpus.normalise import in_form
from spanflow.corpus.sentence import Sentence
from spanflow.tagger.encoder.subwords import Floats

WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*+(?:\*++[\p{L}\p{M}]++)*+|\p{Extended_Pictographic}")
"""Stored profiles count by this pattern, so changing it takes a new format."""
_RUN = regex.compile(rf"(?:(?:{WORD.pattern})\s*+)++")
_INVISIBLE = regex.compile(r"\p{Cf}+")
_ADDRESS = regex.compile(r"(?:https?://|www\.|@)\S++")
_HASHES_PER_ENTRY = 256
"""One in so many absent words seems present. So trying every name or phrase finds far more wrong ones than right."""


def runs_of(text: str) -> list[list[str]]:
    """The words and emoji between punctuation, numbers and addresses, in one spelling and case.

    They don't depend on how the text was split for the model, so a corpus and its raw text give the same.
    """
    plain = _ADDRESS.sub(".", in_form("NFC", _INVISIBLE.sub("", text)).casefold())
    return [WORD.findall(run) for run in _RUN.findall(plain)]


def words_of(text: str) -> list[str]:
    return [word for run in runs_of(text) for word in run]


def script_of(word: str) -> str | None:
    """Such as `Devanagari` or `Latin`. An emoji has none."""
    return unicodedata.name(word[0], "").partition(" ")[0].title() if word[0].isalpha() else None


def _hashes(entries: Iterable[str], modulus: int) -> NDArray[np.uint32]:
    digests = b"".join(hashlib.blake2b(each.encode(), digest_size=8).digest() for each in entries)
    return (np.frombuffer(digests, "<u8") % modulus).astype(np.uint32)


@dataclass(frozen=True)
class Vocabulary:
    """How many texts hold each word, and each pair of neighbours that is in more than one, under short hashes."""

    texts: int
    modulus: int
    keys: NDArray[np.uint32]
    counts: NDArray[np.uint32]

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        found: Counter[str] = Counter()
        for runs in map(runs_of, texts):
            found.update({each for run in runs for each in (*run, *map(" ".join, pairwise(run)))})
        kept = {entry: count for entry, count in found.items() if count > 1 or " " not in entry}
        modulus = min(_HASHES_PER_ENTRY * (len(kept) + 1), 1 << 32)
        keys, places = np.unique(_hashes(kept, modulus), return_inverse=True)
        return cls(len(texts), modulus, keys, np.bincount(places, list(kept.values())).astype(np.uint32))

    def count(self, entries: Iterable[str]) -> NDArray[np.int64]:
        """For each word, or pair with a space between, the number of texts."""
        wanted = _hashes(entries, self.modulus)
        if not len(self.keys):
            return np.zeros(len(wanted), dtype=np.int64)
        places = np.searchsorted(self.keys, wanted).clip(max=len(self.keys) - 1)
        return np.where(self.keys[places] == wanted, self.counts[places], 0).astype(np.int64)


@dataclass(frozen=True)
class Observation:
    """What one text shows: its words, and what the model makes of them."""

    words: list[str]
    state: Floats | None = None
    """The mean of the encoder's states at the words' first pieces."""
    span_rate: float | None = None
    """The spans that the head expects, for each word. No decoder or threshold changes it."""
    confidence: float | None = None
    """The mean probability of each word's likeliest tag."""

    @classmethod
    def of(
        cls,
        sentence: Sentence,
        states: NDArray[np.floating] | None,
        log_probabilities: Floats | None = None,
        labels: Sequence[str] = (),
    ) -> Self:
        """The sentence must have `words_of`. The arrays have a row for each of the sentence's own words."""
        words = words_of(sentence.text)
        # Punctuation is left out, as a corpus may keep it on a word and raw text never does.
        rows = [row for row, word in enumerate(sentence.words) if WORD.match(word)] or list(range(len(sentence)))
        state = None if states is None else states[rows].mean(0, dtype=np.float32)
        if log_probabilities is None:
            return cls(words, state)
        probabilities = np.exp(log_probabilities)
        spans = probabilities[:, [label[0] == "B" for label in labels]].sum()
        return cls(words, state, float(spans) / len(words), float(probabilities[rows].max(1).mean()))
