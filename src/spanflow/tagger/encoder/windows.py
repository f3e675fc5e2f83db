"""Cuts a sentence's pieces into overlapping windows that the encoder can read."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from spanflow.settings.base import Settings
from spanflow.settings.model import Subwords
from spanflow.tagger.encoder.sources import length_limit
from spanflow.tagger.encoder.subwords import Indices, Pieces, starts_of

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Window:
    """One input of the encoder, and the rows of its output that are wanted."""

    ids: Indices
    rows: Indices


class Encoder(Protocol):
    """Whatever turns windows of pieces into states."""

    def states(self, windows: Sequence[Window]) -> Sequence[NDArray[np.floating]]:
        """For each window, the states at its rows: the last layer's, or those of several layers side by side."""


class Frame(Settings):
    """The shape of a window: the encoder's own tokens around at most `room` pieces of text."""

    prefix: tuple[int, ...]
    suffix: tuple[int, ...]
    max_length: int
    overlap: float

    @property
    def room(self) -> int:
        return self.max_length - len(self.prefix) - len(self.suffix)

    def cut(self, pieces: Pieces, passages: Sequence[int] = (), *, every_piece: bool = False) -> list[Window]:
        """Windows of equal size whose rows, in order, are each word's first piece, or every piece, exactly once.

        A piece that two windows share is read from the one in which it lies further from the edge. No window
        reaches over the end of one of the `passages`, which are given by their numbers of words.
        """
        if len(passages) > 1:
            return [window for part in pieces.parts(passages) for window in self.cut(part, every_piece=every_piece)]
        total = len(pieces.ids)
        wanted = np.arange(total) if every_piece else starts_of(pieces.counts)
        shared = int(self.overlap * self.room)
        count = max(1, -(-(total - shared) // (self.room - shared)))
        starts = np.arange(count + 1) * (total - shared) // count
        owned = np.split(wanted, np.searchsorted(wanted, starts[1:-1] + shared // 2))
        prefix, suffix = (np.array(ids, dtype=np.int64) for ids in (self.prefix, self.suffix))
        return [
            Window(np.concatenate([prefix, pieces.ids[start : end + shared], suffix]), rows - start + len(prefix))
            for start, end, rows in zip(starts[:-1], starts[1:], owned, strict=True)
            if len(rows)
        ]


def frame_for(encoder: Path, tokenizer: Tokenizer, subwords: Subwords) -> Frame:
    max_length = min(subwords.max_length, length_limit(encoder) or subwords.max_length)
    if max_length < subwords.max_length:
        log.warning(
            "subwords.max_length is %d, but the encoder reads at most %d pieces at once; windows are that long",
            subwords.max_length,
            max_length,
        )
    probe = tokenizer.encode("a")
    text = [place for place, word in enumerate(probe.word_ids) if word is not None]
    prefix, suffix = tuple(probe.ids[: text[0]]), tuple(probe.ids[text[-1] + 1 :])
    return Frame(prefix=prefix, suffix=suffix, max_length=max_length, overlap=subwords.overlap)


@dataclass(frozen=True, slots=True)
class Pack:
    """Windows laid end to end, with no padding. `positions` restart in each window; `rows` count through all."""

    ids: Indices
    positions: Indices
    rows: Indices
    lengths: Indices

    @classmethod
    def of(cls, windows: Sequence[Window]) -> "Pack":
        lengths = np.array([len(window.ids) for window in windows], dtype=np.int64)
        starts = starts_of(lengths)
        return cls(
            np.concatenate([window.ids for window in windows]),
            np.arange(lengths.sum()) - np.repeat(starts, lengths),
            np.concatenate([window.rows + start for window, start in zip(windows, starts, strict=True)]),
            lengths,
        )

    def unpadded(self, step: int = 1) -> NDArray[np.bool_]:
        """(windows, padded length): where the pieces are, with all windows padded to a multiple of `step`."""
        return np.arange(-(-self.lengths.max() // step) * step) < self.lengths[:, None]


def by_length(windows: Sequence[Window], budget: int) -> Iterator[list[int]]:
    """The windows' indices, in groups of like length that hold at most `budget` pieces even when padded."""
    group: list[int] = []
    for index in sorted(range(len(windows)), key=lambda index: len(windows[index].ids)):
        if group and (len(group) + 1) * len(windows[index].ids) > budget:
            yield group
            group = []
        group.append(index)
    if group:
        yield group
