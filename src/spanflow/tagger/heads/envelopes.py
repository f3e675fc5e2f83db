"""The trained span head in numpy. It takes envelopes a size at a time, so its cost is linear in a text's length."""

from collections.abc import Iterator, Mapping

import numpy as np

from spanflow.settings.model import SpansHead
from spanflow.tagger.encoder.subwords import Floats, Indices, starts_of
from spanflow.tagger.heads.decoders import FoundSpans, Scores
from spanflow.tagger.heads.readout import Readout

Target = tuple[tuple[int, ...], int]
"""A span to learn: its words, and the number of its type."""

_LOWEST_LOG_ODDS = -7.0
"""A span that is less likely, at about one in a thousand, is no candidate."""
_LEAST_SHARE = 1e-6
_WORDS_PER_BLOCK = 512
"""So many words' envelopes fit in a processor's cache."""


def room_of(lengths: Indices) -> Indices:
    """For each word, the number of words from it to the end of its sentence, itself included."""
    return np.repeat(lengths.cumsum(), lengths) - np.arange(lengths.sum())


def _sigmoid(logits: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -logits))


class SpanReadout(Readout):
    """The span head as a saved model runs it."""

    settings: SpansHead

    def __init__(self, settings: SpansHead, weights: Mapping[str, Floats]) -> None:
        self.layers = ("envelope", "inside") if settings.gaps else ("envelope",)
        super().__init__(settings, weights)

    def scores(self, features: Floats, lengths: Indices) -> Scores:
        room, own = room_of(lengths), self.settings
        parts = features.reshape(len(features), self.width // own.width, own.width).swapaxes(0, 1)
        found = [(np.empty((0, 3), dtype=np.int64), np.empty(0, dtype=np.float32))]
        for start in range(0, len(room), _WORDS_PER_BLOCK):
            end = start + _WORDS_PER_BLOCK
            block = np.ascontiguousarray(parts[:, start : end + len(self.weights["sizes"])])
            found += self._candidates(block, room[start:end], start)
        candidates = FoundSpans(*map(np.concatenate, zip(*found, strict=True)))
        logits = _tag_logits(candidates, len(room), len(self.weights["types.bias"]))
        return Scores(logits, lengths, found=self._chosen(candidates))

    def _chosen(self, candidates: FoundSpans) -> FoundSpans:
        """The likeliest first. One that shares a word with a likelier one is only its rival, unless it is probable."""
        order = np.argsort(-candidates.chances, kind="stable")
        likely = candidates[order[candidates.chances[order] >= self.settings.min_probability]]
        taken, kept = set[int](), []
        for place, (words, chance) in enumerate(zip(likely.words(), likely.chances.tolist(), strict=True)):
            if taken.isdisjoint(words) or (self.settings.overlaps and chance > 0.5):
                taken.update(words)
                kept.append(place)
        return likely[np.array(kept, dtype=np.int64)]

    def _linear(self, layer: str, hidden: Floats) -> Floats:
        """einsum rounds a row the same way whatever other rows there are, which BLAS does not."""
        products = np.einsum("...h,fh->...f", np.maximum(hidden, 0), self.weights[f"{layer}.weight"])
        return products + self.weights[f"{layer}.bias"]

    def _candidates(self, parts: Floats, room: Indices, offset: int) -> Iterator[tuple[Indices, Floats]]:
        """Those that start at the words which `room` describes. `parts` is (parts, words, width), and goes further."""
        opening, closing, left, right, within = parts[:5]
        firsts, sums = np.arange(len(room)), np.zeros_like(within[: len(room)])
        for reach, size in enumerate(self.weights["sizes"][: room.max()]):
            fits = room[firsts] > reach
            firsts, sums = firsts[fits], sums[fits]
            lasts = firsts + reach
            sums += within[lasts]
            hidden = opening[firsts] + closing[lasts] + left[firsts] * right[lasts] + sums / (reach + 1) + size
            logits = self._linear("types", hidden)
            rows, kinds = np.nonzero(logits > _LOWEST_LOG_ODDS)
            likely, copies = np.unique(firsts[rows], return_inverse=True)
            members, chances = self._members(parts, likely, reach)
            spans = np.column_stack([firsts[rows] + offset, members[copies], kinds])
            yield spans, _sigmoid(logits[rows, kinds]) * chances[copies]

    def _members(self, parts: Floats, firsts: Indices, reach: int) -> tuple[Indices, Floats]:
        """For each envelope, its likeliest words as bits, and the probability of exactly those."""
        bits = np.full(len(firsts), (2 << reach) - 1, dtype=np.int64)
        if not self.settings.gaps or reach < 2:
            return bits, np.ones(len(firsts), dtype=np.float32)
        steps = np.arange(1, reach)
        hidden = (parts[5, firsts] + parts[6, firsts + reach])[:, None] + parts[7, firsts[:, None] + steps]
        logits = self._linear("belongs", hidden)[:, :, 0]  # (envelopes, words between the ends)
        return bits - ((logits < 0) << steps).sum(1), _sigmoid(np.abs(logits)).prod(1)


def _tag_logits(candidates: FoundSpans, words: int, types: int) -> Floats:
    """(words, tags): the log probabilities of a flat view. Wider spans take their share of a word first."""
    first, bits, kind = candidates.places.T
    rows, steps = np.nonzero(np.unpackbits(bits.astype("<i8")[:, None].view(np.uint8), 1, bitorder="little"))
    order = np.lexsort((kind[rows], steps, -bits[rows], first[rows] + steps))
    rows, steps = rows[order], steps[order]
    word, claims = first[rows] + steps, candidates.chances[rows].astype(np.float64)
    before = claims.cumsum() - claims
    counts = np.bincount(word, minlength=words)
    before -= before[starts_of(counts)[word]]
    shares = np.zeros((words, 2 * types + 1))
    np.add.at(shares, (word, 2 * kind[rows] + (steps > 0)), np.minimum(claims, (1 - before).clip(0)))
    shares[:, -1] = 1 - shares.sum(1)
    return np.log(shares.clip(_LEAST_SHARE)).astype(np.float32)
