"""Words to subword pieces. Every word gets at least one piece, and no text becomes a control token."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from spanflow.corpus.normalise import normalise_word

Indices = NDArray[np.int64]
Floats = NDArray[np.float32]

_WORDS_KEPT, _LONGEST_KEPT = 1 << 15, 32


def starts_of(lengths: Indices) -> Indices:
    """Where each run starts when runs of these lengths are laid end to end."""
    return np.cumsum(lengths) - lengths


@dataclass(frozen=True, slots=True)
class Pieces:
    """A sentence's piece ids, and how many of them belong to each word."""

    ids: Indices
    counts: Indices

    def parts(self, lengths: Sequence[int]) -> list["Pieces"]:
        """Those of each run of so many words."""
        counts = np.split(self.counts, np.cumsum(lengths[:-1], dtype=np.int64))
        return list(map(Pieces, np.split(self.ids, np.cumsum([each.sum() for each in counts[:-1]], dtype=int)), counts))


class Splitter:
    """Splits words into a tokenizer's pieces, each word alone."""

    def __init__(self, tokenizer: Tokenizer, *, normalise: bool) -> None:
        tokenizer.encode_special_tokens = True
        self.tokenizer = tokenizer
        self._normalise = normalise
        special = {token.content: id_ for id_, token in tokenizer.get_added_tokens_decoder().items() if token.special}
        names = (getattr(tokenizer.model, "unk_token", None), "<unk>", "[UNK]", *special)
        known = (tokenizer.token_to_id(name) for name in names if name)
        self.unknown: int = next((id_ for id_ in known if id_ is not None), 0)
        self._control = frozenset(special.values()) - {self.unknown}
        self._recall = lru_cache(_WORDS_KEPT)(self.split_word)

    def seen_as(self, word: str) -> str:
        """The word as the tokenizer gets it, which takes no lone surrogates."""
        word = word.encode("utf-8", "replace").decode()
        return normalise_word(word) if self._normalise else word

    def split(self, words: Sequence[str]) -> Pieces:
        by_word = [self._recall(word) if len(word) <= _LONGEST_KEPT else self.split_word(word) for word in words]
        return Pieces(np.fromiter(chain.from_iterable(by_word), np.int64), np.fromiter(map(len, by_word), np.int64))

    def split_word(self, word: str) -> list[int]:
        text = self.seen_as(word)
        ids = self._encode(text)
        if not self._control.isdisjoint(ids):
            # A SentencePiece vocabulary lists `<s>` among its ordinary pieces, so such a word is spelled out.
            ids = [id_ for character in text for id_ in self._encode(character) if id_ not in self._control]
        return ids or [self.unknown]

    def _encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False).ids
