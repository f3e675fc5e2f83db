"""What the context layers know of a batch's words, beside the states of their pieces."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spanflow.tagger.context.spelling import spelling_rows
from spanflow.tagger.encoder.subwords import Floats, Indices, Pieces, starts_of


@dataclass(frozen=True, slots=True)
class Words:
    pieces: Indices  # (words,), how many each has
    spelling: Indices  # (words, features)
    lengths: Indices  # (sentences,)

    @classmethod
    def of(cls, words: Sequence[str], pieces: Pieces) -> "Words":
        return cls(pieces.counts, spelling_rows(words), np.array([len(words)], dtype=np.int64))

    @classmethod
    def joined(cls, parts: Sequence["Words"]) -> "Words":
        columns = zip(*((each.pieces, each.spelling, each.lengths) for each in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def neighbours(self, distance: int) -> tuple[Floats, Floats]:
        """(words, 1) each: 1 if the word's sentence has a word this far before it, and after it."""
        place = (np.arange(len(self.pieces)) - np.repeat(starts_of(self.lengths), self.lengths))[:, None]
        last = np.repeat(self.lengths, self.lengths)[:, None] - 1
        return (place >= distance).astype(np.float32), (place + distance <= last).astype(np.float32)
