"""Features of the words themselves, as rows of a table. They are hashed, so a model holds no text.

Saved models depend on every detail here.
"""

import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import regex

from spanflow.corpus.normalise import normalise_word
from spanflow.tagger.encoder.subwords import Indices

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


def spelling_rows(words: Sequence[str]) -> Indices:
    """(words, features) for one sentence. The last two are the word's consonants with each neighbour's."""
    own = np.array([_hashes(word[:_LONGEST]) for word in words], dtype=np.int64).reshape(-1, 6)
    padded = np.pad(own[:, 1], 1)
    pairs = (padded[:-1] * 1_000_003 + padded[1:]) % 2_147_483_647
    return np.column_stack([own, pairs[:-1], pairs[1:] + ROWS // 2]) % ROWS
