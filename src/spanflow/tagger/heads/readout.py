"""Trained heads in numpy. Every prediction goes through these, whatever runs the encoder."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spanflow.settings.model import HEADS, FlowHead, Head
from spanflow.tagger.encoder.subwords import Floats, Indices
from spanflow.tagger.heads.decoders import Scores
from spanflow.tagger.heads.transport import neighbours, operators, refine
from spanflow.tagger.heads.viterbi import Chain


class Readout:
    """The softmax head, and the form of the others: `project` each word alone, then score whole sentences."""

    layers: tuple[str, ...] = ("classifier",)

    def __init__(self, settings: Any, weights: Mapping[str, Floats]) -> None:
        self.settings = settings
        self.weights = weights
        self._matrix = np.concatenate([weights[f"{layer}.weight"] for layer in self.layers])
        self._bias = np.concatenate([weights[f"{layer}.bias"] for layer in self.layers])

    @property
    def width(self) -> int:
        return len(self._bias)

    def project(self, states: NDArray[np.floating]) -> Floats:
        # einsum stays out of BLAS, whose idle threads would spin beside the encoder's.
        return np.einsum("wh,fh->wf", states, self._matrix) + self._bias

    def scores(self, features: Floats, lengths: Indices) -> Scores:
        return Scores(features, lengths)

    def scores_of_posts(self, features: Floats, passages: Sequence[Sequence[int]]) -> Scores:
        """For each post, `passages` has its passages' numbers of words. Each is scored alone, as in training."""
        apart = np.array([length for post in passages for length in post], dtype=np.int64)
        return replace(self.scores(features, apart), lengths=np.array(list(map(sum, passages)), dtype=np.int64))


def _exp_of_skew(matrices: Floats) -> Floats:
    """`iA` is Hermitian for an antisymmetric `A`, so its eigenvectors are exact to invert."""
    values, vectors = np.linalg.eigh(1j * matrices.astype(np.float64))
    return ((vectors * np.exp(-1j * values)[..., None, :]) @ vectors.conj().swapaxes(-1, -2)).real


class FlowReadout(Readout):
    """The semantic-flow head as a saved model runs it."""

    layers = ("classifier", "coefficients")
    settings: FlowHead

    def scores(self, features: Floats, lengths: Indices) -> Scores:
        generators = self.weights["generators"]
        directions, count, size, _ = generators.shape
        coefficients = features[:, size:].reshape(-1, directions, count).swapaxes(0, 1)
        exact = _exp_of_skew if self.settings.exponential == "exact" else None
        flows = operators(coefficients, generators, np.eye(size, dtype=np.float32), exact)
        links = neighbours(lengths, bidirectional=self.settings.bidirectional)
        return Scores(refine(features[:, :size], flows, links, self.weights["strength"]).astype(np.float32), lengths)


class CrfReadout(Readout):
    """The CRF as a saved model runs it. Its scores carry the transitions, for the decoder."""

    def scores(self, features: Floats, lengths: Indices) -> Scores:
        return Scores(features, lengths, Chain(self.weights["start"], self.weights["transitions"], self.weights["end"]))


def head_class(name: str) -> Any:
    """The class `MODULE.CLASS` of this package. It is imported only now, so that tagging needs no torch."""
    module, _, found = name.partition(".")
    return getattr(import_module(__name__.removesuffix("readout") + module), found)


def build_readout(settings: Head, weights: Mapping[str, Floats]) -> Readout:
    """What predicts with a head's trained weights."""
    return head_class(HEADS[settings.kind].readout)(settings, weights)
