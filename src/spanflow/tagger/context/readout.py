"""Trained context layers in numpy, so that an exported model needs no torch."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from spanflow.settings.model import Frozen
from spanflow.tagger.context.features import Words
from spanflow.tagger.encoder.subwords import Floats, starts_of

_ERF = np.array([1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0], dtype=np.float32)
"""Abramowitz and Stegun's formula 7.1.26, which is as exact as float32."""


def _gelu(values: Floats) -> Floats:
    size = np.abs(values)
    tail = np.polyval(_ERF, 1 / (1 + 0.3275911 * 0.5**0.5 * size)) * np.exp(-size * size / 2)
    return (values + size * (1 - tail)) / 2


class ContextReadout:
    def __init__(self, settings: Frozen, weights: Mapping[str, Floats]) -> None:
        self._settings, self._spelling = settings, weights["spelling"]
        self._centre, self._scale = weights["centre"], weights["scale"]
        names = [("entry", "entry_bias"), *((f"kernels.{n}", f"biases.{n}") for n in range(len(settings.context)))]
        self._entry, *self._kernels = (
            (weights[matrix], weights[bias].reshape(settings.members, 1, -1)) for matrix, bias in names
        )

    def __call__(self, states: NDArray[np.floating], words: Words) -> Floats:
        """(words, width): the members' mean, on which a linear head gives the mean of their logits."""
        states = states.astype(np.float32).reshape(len(states), *self._centre.shape)
        means = np.add.reduceat(states, starts_of(words.pieces)) / words.pieces.astype(np.float32)[:, None, None]
        mixed = ((means - self._centre) * self._scale).mean(1)
        hidden = _gelu(np.hstack([mixed, self._spelling[words.spelling].sum(1)]) @ self._entry[0] + self._entry[1])
        for distance, (kernel, bias) in zip(self._settings.context, self._kernels, strict=True):
            before, after = words.neighbours(distance)
            around = [np.roll(hidden, distance, 1) * before, hidden, np.roll(hidden, -distance, 1) * after]
            hidden = hidden + _gelu(np.concatenate(around, 2) @ kernel + bias)
        return hidden.mean(0)
