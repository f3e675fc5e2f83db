"""The semantic flow's arithmetic, for all words at once. It takes torch tensors and numpy arrays alike."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from spanflow.tagger.encoder.subwords import Floats, Indices, starts_of

Array = Any


def neighbours(lengths: Indices, *, bidirectional: bool) -> tuple[Indices, Floats]:
    """For each direction and word: the word before it (or after it), and 1 if its sentence has that word, else 0."""
    words = np.arange(lengths.sum())
    place = words - np.repeat(starts_of(lengths), lengths)
    before, after = place > 0, place < np.repeat(lengths, lengths) - 1
    directions = 2 if bidirectional else 1
    sources, present = np.stack([words - before, words + after]), np.stack([before, after])
    return sources[:directions], present[:directions, :, None].astype(np.float32)


def operators(coefficients: Array, generators: Array, identity: Array, exact: Callable[[Array], Array] | None) -> Array:
    """`exp(sum_k alpha_k (G_k - G_k^T) / 2)`, by `exact` or else by its third-order Taylor series.

    (directions, words, K) and (directions, K, labels, labels) give (directions, words, labels, labels).
    """
    directions, count, size, _ = generators.shape
    skew = (generators - generators.swapaxes(2, 3)) / 2
    mixed = (coefficients @ skew.reshape(directions, count, size * size)).reshape(directions, -1, size, size)
    if exact is not None:
        return exact(mixed)
    square = mixed @ mixed
    return identity + mixed + square / 2 + square @ mixed / 6


def refine(logits: Array, flows: Array, links: Sequence[Array], strength: Array) -> Array:
    """Mix each word's logits with its neighbours' transported ones. A word with no neighbour keeps its own."""
    sources, present = links
    carried = (present * (flows * logits[sources][:, :, None, :]).sum(3)).sum(0)  # (words, labels)
    return logits + strength * (carried - (present.sum(0) > 0) * logits)
