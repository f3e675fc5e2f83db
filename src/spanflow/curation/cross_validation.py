"""Evidence for each word's label, learned from the words of the other folds.

Both learners are sums over words, so a fold is held out by subtracting its part, and nothing is trained twice.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, pairwise
from typing import Self

import numpy as np
from scipy import linalg

from spanflow.corpus.codec import tags_of
from spanflow.corpus.normalise import normalise_word
from spanflow.corpus.sentence import Sentence
from spanflow.settings.model import Fit
from spanflow.tagger.encoder.inspection import open_encoder
from spanflow.tagger.encoder.sources import locate_encoder
from spanflow.tagger.encoder.subwords import Floats, Indices, starts_of

_OWN_WIDTH, _NEIGHBOUR_WIDTH, _NEIGHBOUR_WEIGHT = 256, 96, 0.4
_LANDMARKS, _SHARPNESS, _RIDGE = 1500, 1.0, 0.05
_LOWEST_SHARE = 0.02


@dataclass(frozen=True)
class Folds:
    """Sentences with words, laid end to end, a fold after another."""

    sentences: list[Sentence]
    labels: Sequence[str]
    lengths: Indices  # (sentences,)
    targets: Floats  # (words, labels): 1 at each word's label. `O` is the last
    slices: list[slice]  # each fold's words

    @classmethod
    def of(cls, folds: Sequence[Sequence[Sentence]], labels: Sequence[str]) -> Self:
        sentences, index = [each for fold in folds for each in fold], {tag: n for n, tag in enumerate(labels)}
        targets = np.eye(len(labels), dtype=np.float32)[[index[tag] for each in sentences for tag in tags_of(each)]]
        ends = accumulate((sum(map(len, fold)) for fold in folds), initial=0)
        return cls(
            sentences, labels, np.array(list(map(len, sentences))), targets, [slice(*each) for each in pairwise(ends)]
        )


def evidence(folds: Folds, states: Floats, advance: Callable[[int], None]) -> Floats:
    """(words, labels, kinds of evidence). `advance` counts a step for each fold."""
    shares = _by_states(folds, states, advance)
    prefixes = [label[0] for label in folds.labels]
    of_any_type = shares @ np.equal.outer(prefixes, prefixes)
    by_states = shares, np.log(shares.clip(_LOWEST_SHARE, 1)), of_any_type, np.log(of_any_type.clip(_LOWEST_SHARE, 1))
    return np.stack([*by_states, *_by_spelling(folds)], axis=2, dtype=np.float32)


def _unit(rows: Floats) -> Floats:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)


def _in_context(states: Floats, lengths: Indices) -> Floats:
    """Each word's principal components, beside the first ones of its two neighbours."""
    axes = np.linalg.eigh(states.T @ states).eigenvectors[:, ::-1]
    own = _unit(states @ axes[:, :_OWN_WIDTH])
    near = _NEIGHBOUR_WEIGHT * _unit(own[:, :_NEIGHBOUR_WIDTH])
    before, after = np.roll(near, 1, 0), np.roll(near, -1, 0)
    before[starts_of(lengths)] = after[starts_of(lengths) - 1] = 0
    return _unit(np.hstack([own, before, after]))


def _landmarks(targets: Floats) -> Indices:
    """A sample of the words, in which those in spans and next to them weigh as much as all the others."""
    inside = targets[:, -1] == 0
    near = (inside | np.roll(inside, 1) | np.roll(inside, -1)).astype(int)
    weights = 1 / np.bincount(near)[near]
    return np.random.default_rng(0).choice(len(near), min(_LANDMARKS, len(near)), False, weights / weights.sum())


def _by_states(folds: Folds, states: Floats, advance: Callable[[int], None]) -> Floats:
    """Kernel ridge regression of each label on the states, by Nyström's method."""
    points, usual = _in_context(states, folds.lengths), folds.targets.mean(0)
    landmarks = points[_landmarks(folds.targets)]

    def kernel(rows: Floats) -> Floats:
        return np.exp(_SHARPNESS * (rows @ landmarks.T - 1))

    among_landmarks = kernel(landmarks)
    features = [kernel(points[fold]) - among_landmarks.mean(0) for fold in folds.slices]
    grams = [each.T @ each for each in features]
    moments = [each.T @ (folds.targets[fold] - usual) for each, fold in zip(features, folds.slices, strict=True)]
    gram, moment = sum(grams, _RIDGE * among_landmarks.astype(np.float64)), np.sum(moments, 0, dtype=np.float64)
    gram[np.diag_indices_from(gram)] += 1e-6 * np.trace(gram)  # outweighs rounding, which could make it indefinite
    shares = []
    for own, own_gram, own_moment in zip(features, grams, moments, strict=True):
        weights = linalg.cho_solve(linalg.cho_factor(gram - own_gram), moment - own_moment)
        shares.append(own @ weights.astype(np.float32) + usual)
        advance(1)
    return np.concatenate(shares)


def _spellings(sentences: Sequence[Sentence]) -> Iterator[tuple[Hashable, ...]]:
    """For each word: itself, with the word before, with the one after and with both; and those two words alone."""
    plain = cache(lambda word: normalise_word(word).casefold())
    for sentence in sentences:
        words = [None, *map(plain, sentence.words), None]
        for before, word, after in zip(words, words[1:], words[2:], strict=False):
            yield word, (before, word), (word, after), (before, word, after), before, after


def _by_spelling(folds: Folds) -> Iterator[Floats]:
    """For each kind of spelling, how the other folds label the words that share it."""
    usual = (folds.targets.sum(0) + 1) / sum(folds.targets.shape)
    for counts in _labels_elsewhere(folds):
        shares = (counts + usual) / (counts.sum(1, keepdims=True) + 1)
        yield shares - usual
        yield np.log(shares / usual)


def uses_elsewhere(folds: Folds) -> Floats:
    """For each word, how often the other folds have it."""
    return next(_labels_elsewhere(folds)).sum(1)


def _labels_elsewhere(folds: Folds) -> Iterator[Floats]:
    """For each kind of spelling, (words, labels): how many words of the other folds share it and have each label."""
    for spellings in zip(*_spellings(folds.sentences), strict=True):
        numbers: dict[Hashable, int] = {}
        keys = np.array([numbers.setdefault(each, len(numbers)) for each in spellings])
        yield np.concatenate([_counts(keys, folds.targets, fold) for fold in folds.slices])


def _counts(keys: Indices, targets: Floats, fold: slice) -> Floats:
    """For each word of the fold, how often the words outside it with the same key have each label."""
    labels, width = targets.argmax(1), targets.shape[1]
    counts = np.bincount(np.delete(keys * width + labels, fold), minlength=(keys.max() + 1) * width)
    return counts.reshape(-1, width)[keys[fold]].astype(np.float32)


class WordStates:
    """Reads the windows and layers that training with `fit` reads, so that either finds the other's states cached."""

    def __init__(self, fit: Fit) -> None:
        from spanflow.tagger.encoder.devices import pick_device
        from spanflow.training.frozen import cached_encoder, with_layers

        folder, device = locate_encoder(fit.encoder), pick_device(fit.training.device)
        fit = with_layers(fit, folder)
        assert fit.frozen
        assert fit.frozen.layers
        self._layers = len(fit.frozen.layers)
        self._splitter, self._frame = open_encoder(fit.encoder, fit.subwords)
        self._encoder = cached_encoder(folder, fit, self._frame, device)[0]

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
