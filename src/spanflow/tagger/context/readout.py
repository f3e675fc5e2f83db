"""Trained context layers in numpy, so that an exported model needs no torch."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from spanflow.settings.model import Frozen
from spanflow.tagger.context.features import Words
from spanflow.tagger.encoder.subwords import Floats, Indices, starts_of

_ERF = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)
"""Abramowitz and Stegun's formula 7.1.26, which is as exact as float32."""
_ROWS = 64
"""BLAS has other kernels for a few rows, so words are padded to a multiple of this. Then a sentence's scores don't
depend on its neighbours even by rounding."""


def _gelu(values: Floats) -> Floats:
    """It works in place, since at a student's speed each new array counts."""
    size = np.abs(values)
    step = size * (0.3275911 * 0.5**0.5)
    step += 1
    np.reciprocal(step, out=step)
    tail = step * (_ERF[0] / 2)
    for factor in _ERF[1:]:
        tail += factor / 2
        tail *= step
    np.multiply(size, size, out=step)
    step *= -0.5
    tail *= np.exp(step, out=step)
    tail *= size
    return np.subtract(np.maximum(values, 0, out=values), tail, out=values)


def _means(states: NDArray[np.floating], counts: Indices) -> Floats:
    """Of each run of so many rows. It is several times as fast as `np.add.reduceat`."""
    starts, longer = starts_of(counts), np.arange(len(counts))
    sums = states[starts].astype(np.float32, copy=False)
    for piece in range(1, counts.max()):
        longer = longer[counts[longer] > piece]
        sums[longer] += states[starts[longer] + piece]
    sums /= counts.astype(np.float32)[:, None]
    return sums


class ContextReadout:
    """The context layers as a saved model runs them."""

    def __init__(self, settings: Frozen, weights: Mapping[str, Floats]) -> None:
        self._settings, self._spelling = settings, weights["spelling"]
        self._centre, self._scale = weights["centre"], weights["scale"]
        names = [("entry", "entry_bias"), *((f"kernels.{n}", f"biases.{n}") for n in range(len(settings.context)))]
        self._entry, *self._kernels = (
            (weights[matrix], weights[bias].reshape(settings.members, 1, -1)) for matrix, bias in names
        )

    def __call__(self, states: NDArray[np.floating], words: Words) -> Floats:
        """(words, width): the members' mean, on which a linear head gives the mean of their logits."""
        count, (layers, width) = len(words.pieces), self._centre.shape
        inputs = np.zeros((-(-count // _ROWS) * _ROWS, self._entry[0].shape[1]), np.float32)
        means = _means(states, words.pieces).reshape(count, layers, width)
        means -= self._centre
        means *= self._scale
        inputs[:count, :width] = means.mean(1) if layers > 1 else means[:, 0]
        inputs[:count, width:] = self._spelling[words.spelling.T].sum(0)
        hidden = _gelu(inputs @ self._entry[0] + self._entry[1])
        around = np.zeros((*hidden.shape[:2], 3, hidden.shape[2]), np.float32)  # before, the word's own, after
        for distance, (kernel, bias) in zip(self._settings.context, self._kernels, strict=True):
            around[:, distance:, 0], around[:, :, 1] = hidden[:, :-distance], hidden
            around[:, :-distance, 2] = hidden[:, distance:]
            for side, present in zip((0, 2), words.neighbours(distance), strict=True):
                around[:, np.flatnonzero(present == 0), side] = 0
            hidden += _gelu(around.reshape(*hidden.shape[:2], -1) @ kernel + bias)
        return hidden[:, :count].mean(0)
