"""A vector for each word of a corpus, from a frozen encoder's cached states."""

from collections.abc import Sequence

import numpy as np

from spanflow.corpus.sentence import Sentence
from spanflow.settings.model import Fit
from spanflow.tagger.devices import pick_device
from spanflow.tagger.encoder.cached import CachedEncoder
from spanflow.tagger.encoder.inspection import open_encoder
from spanflow.tagger.encoder.sources import locate_encoder, weights_fingerprint
from spanflow.tagger.encoder.subwords import Floats, starts_of
from spanflow.training.frozen import load_encoder, with_layers


class WordStates:
    """Reads the windows and layers that training with `fit` reads, so that either finds the other's states cached."""

    def __init__(self, fit: Fit) -> None:
        folder, device = locate_encoder(fit.encoder), pick_device(fit.training.device)
        frozen = with_layers(fit, folder).frozen
        assert frozen
        assert frozen.layers
        self._layers = len(frozen.layers)
        self._splitter, self._frame = open_encoder(fit.encoder, fit.subwords)
        self._encoder = CachedEncoder(
            weights_fingerprint(folder), frozen.layers, lambda: load_encoder(folder, frozen).to(device)
        )

    def __call__(self, sentences: Sequence[Sentence]) -> Floats:
        """(words, width): the mean over a word's pieces and over the layers, each standardised. None may be empty."""
        pieces = [self._splitter.split(sentence.words) for sentence in sentences]
        cut = [self._frame.cut(each, every_piece=True) for each in pieces]
        self._encoder.fill([window for windows in cut for window in windows])
        means = []
        for split, windows in zip(pieces, cut, strict=True):
            states = np.concatenate(self._encoder.states(windows), dtype=np.float32)
            means.append((np.add.reduceat(states, starts_of(split.counts)) / split.counts[:, None]).astype(np.float16))
        layers = np.split(np.concatenate(means), self._layers, axis=1)
        total = np.zeros(layers[0].shape, np.float32)
        for layer in layers:
            states = layer.astype(np.float32)
            total += (states - states.mean(0)) / np.sqrt(states.var(0) + 1e-5)
        return total / np.float32(self._layers)
