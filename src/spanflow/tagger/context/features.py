"""What the context layers know of words beside their states. Spellings are hashed, so a model holds no text.

Saved models depend on every detail here.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import numpy as np
import regex

from spanflow.corpus.normalise import normalise_word
from spanflow.tagger.encoder.subwords import Floats, Indices, Pieces, starts_of

ROWS = 1 << 15

_LONGEST = 40
_VOWELS = regex.compile(r"(?<=.)[aeiouyh\p{M}]+")
_REPEATS = regex.compile(r"(.)\1+")
_CLASSES = [
    (regex.compile(pattern), sign)
    for pattern, sign in ((r"\p{Lu}+", "A"), (r"\p{Ll}+", "a"), (r"[\p{Lo}\p{M}]+", "क"), (r"\p{N}+", "0"))
]


def _shape(word: str) -> str:
    for pattern, sign in _CLASSES:
        word = pattern.sub(sign, word)
    return word


@lru_cache(1 << 15)
def _hashes(word: str) -> tuple[int, ...]:
    """The word, its consonants (which most romanised spellings and inflections share), its ends and its shape."""
    word = normalise_word(word)
    plain = word.casefold()
    consonants = _REPEATS.sub(r"\1", _VOWELS.sub("", plain))
    features = plain, consonants, plain[:3], plain[-2:], plain[-3:], _shape(word)
    return tuple(zlib.crc32(f"{kind} {each}".encode("utf-8", "replace")) for kind, each in enumerate(features))


def spelling_rows(words: Sequence[str], lengths: Sequence[int] = ()) -> Indices:
    """(words, features) for passages of these lengths. The last two are a word's consonants with each neighbour's."""
    own = np.fromiter(chain.from_iterable(_hashes(word[:_LONGEST]) for word in words), np.int64).reshape(-1, 6)
    ends = np.cumsum(lengths or [len(words)])[: len(words)] - 1
    before, after = own[:, 1].copy(), np.roll(own[:, 1], -1)
    before[ends] = after[ends] = 0
    pairs = np.array([np.roll(before, 1) * 1_000_003 + own[:, 1], own[:, 1] * 1_000_003 + after]) % 2_147_483_647
    return np.column_stack([own, pairs[0], pairs[1] + ROWS // 2]) % ROWS


@dataclass(frozen=True, slots=True)
class Words:
    """What the context layers are told of some words, whose passages are laid end to end."""

    pieces: Indices  # (words,), how many each has
    spelling: Indices  # (words, features)
    lengths: Indices  # (passages,)

    @classmethod
    def of(cls, words: Sequence[str], pieces: Pieces, passages: Sequence[int] = ()) -> "Words":
        """`passages` gives the number of words in each part of a post that is read alone."""
        return cls(pieces.counts, spelling_rows(words, passages), np.array(passages or [len(words)], dtype=np.int64))

    @classmethod
    def joined(cls, parts: Sequence["Words"]) -> "Words":
        columns = zip(*((each.pieces, each.spelling, each.lengths) for each in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def neighbours(self, distance: int) -> tuple[Floats, Floats]:
        """(words, 1) each: 1 if the word's sentence has a word this far before it, and after it."""
        place = (np.arange(len(self.pieces)) - np.repeat(starts_of(self.lengths), self.lengths))[:, None]
        last = np.repeat(self.lengths, self.lengths)[:, None] - 1
        return (place >= distance).astype(np.float32), (place + distance <= last).astype(np.float32)
