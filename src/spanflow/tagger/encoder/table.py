"""A student's encoder: a vector for each piece, whatever its neighbours. It needs numpy alone."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spanflow.tagger.encoder.subwords import Floats, Indices
from spanflow.tagger.encoder.windows import Window

_WIDTH = 192


class TableEncoder:
    """Looks each piece up in a table of int8 rows, each of which has a scale."""

    def __init__(self, weights: Mapping[str, NDArray[Any]]) -> None:
        self.weights = {name: weights[name] for name in ("rows", "scales")}
        self.width: int = weights["rows"].shape[1]

    @classmethod
    def of(cls, embeddings: Floats, used: Indices) -> Self:
        """A transformer's input embeddings, cut down to the directions in which the `used` pieces differ most."""
        sample = embeddings[np.unique(used)]
        axes = np.linalg.eigh(np.cov(sample, rowvar=False, bias=True))[1][:, -_WIDTH:]
        # Turned at random, the directions have like sizes, so that rounding to int8 spares the small ones.
        turn = np.linalg.qr(np.random.default_rng(0).standard_normal((axes.shape[1],) * 2))[0]
        axes = (axes @ turn).astype(np.float32)
        table = embeddings @ axes - sample.mean(0) @ axes
        scales = np.abs(table).max(1, keepdims=True).clip(min=1e-12) / 127
        return cls({"rows": (table / scales).round().astype(np.int8), "scales": scales})

    def states(self, windows: Sequence[Window]) -> list[Floats]:
        pieces = (window.ids[window.rows] for window in windows)
        return [self.weights["rows"][ids] * self.weights["scales"][ids] for ids in pieces]
