"""The profile itself: how it is made, how it measures a text, and its file."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.posts import Passages
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError, Origin
from spanflow.migrations import Stored
from spanflow.tagger.encoder.subwords import Floats
from spanflow.tagger.profile.observations import Observation, Vocabulary, script_of, words_of

PROFILE = "profile.safetensors"
FEWEST_TEXTS = 5

Values = NDArray[np.float64]
Measures = dict[str, Values]
"""For each signal, (texts, dimensions). Only the states have more than one dimension."""

_AXES, _TEXTS_PER_AXIS = 32, 5
_WITHOUT_A_PROFILE = Passages(most=4)
"""As for IndicWG, whose rows have the most sentences of the corpora that the first release came with."""


@dataclass(frozen=True)
class Moments:
    """The mean and the covariance of a signal over `count` texts."""

    count: float
    mean: Values  # (dimensions,)
    covariance: Values  # (dimensions, dimensions)

    @classmethod
    def of(cls, values: Values) -> Self:
        centred = values - values.mean(0)
        return cls(len(values), values.mean(0), centred.T @ centred / max(len(values) - 1, 1))


def distinct(sentences: Sequence[Sentence]) -> list[int]:
    """The place of one copy of each sentence that has words, in the order of their hashes, which is a random one."""
    places = {sentence_key(sentence): place for place, sentence in enumerate(sentences)}
    return [place for _, place in sorted(places.items()) if words_of(sentences[place].text)]


def _main_axes(states: Floats) -> Floats:
    """(width, axes): the directions in which the states vary most, by a randomised SVD.

    They are scaled halfway to equal variance. Going all the way hid near domains, and not scaling raised false alarms.
    """
    spread = states.std(0) + 1e-4
    scaled = (states - states.mean(0)) / spread
    count = min(_AXES, len(states) // _TEXTS_PER_AXIS, states.shape[1])
    basis = np.random.default_rng(0).standard_normal((len(states), 2 * count), dtype=np.float32)
    for _ in range(3):
        basis = np.linalg.qr(scaled @ (scaled.T @ basis))[0]
    _, sizes, axes = np.linalg.svd(basis.T @ scaled, full_matrices=False)
    deviations = sizes[:count] / len(states) ** 0.5
    return np.ascontiguousarray(axes[:count].T / spread[:, None] / deviations.clip(min=0.1) ** 0.5, dtype=np.float32)


@dataclass(frozen=True)
class Profile:
    """A summary of a model's training text that holds none of it, to compare new text with."""

    vocabulary: Vocabulary
    script: str
    """That of most words."""
    axes: Floats
    moments: Mapping[str, Mapping[str, Moments]]
    """For each signal, those of `train` and of `dev`, or of the one that shows it fairly."""

    @classmethod
    def of(cls, texts: Sequence[str], train: Sequence[Observation], dev: Sequence[Observation] = ()) -> Self:
        """`texts` are the distinct training texts, and `train` is a sample of them."""
        parts = {name: part for name, part in (("train", train), ("dev", dev)) if len(part) >= FEWEST_TEXTS}
        scripts = Counter(filter(None, (script_of(word) for each in train for word in each.words)))
        states = [each.state for part in parts.values() for each in part if each.state is not None]
        axes = _main_axes(np.stack(states)) if states else np.empty((0, 0), dtype=np.float32)
        profile = cls(Vocabulary.of(texts), max(scripts, key=scripts.__getitem__, default=""), axes, {})
        moments: dict[str, dict[str, Moments]] = {}
        for name, part in parts.items():
            for signal, values in profile.measure(part, counted=name == "train").items():
                moments.setdefault(signal, {})[name] = Moments.of(values)
        return replace(profile, moments=moments)

    def measure(self, texts: Sequence[Observation], *, counted: bool = False) -> Measures:
        """`counted` texts are in the vocabulary, so a word of theirs is known only if another text has it too."""
        found: dict[str, Iterable[object]] = {
            "unknown_words": [np.mean(self.vocabulary.count(each.words) <= counted) for each in texts],
            "script": [np.mean([script_of(word) not in (self.script, None) for word in each.words]) for each in texts],
            "length": [np.log(len(each.words)) for each in texts],
            "span_rate": [each.span_rate for each in texts if each.span_rate is not None],
            "confidence": [each.confidence for each in texts if each.confidence is not None],
            "states": [each.state @ self.axes for each in texts if each.state is not None and self.axes.size],
        }
        return {signal: np.array(rows, np.float64).reshape(len(texts), -1) for signal, rows in found.items() if rows}

    def write(self, folder: Path) -> None:
        known = self.vocabulary
        arrays: dict[str, np.ndarray] = {"keys": known.keys, "counts": known.counts, "axes": self.axes}
        for signal, parts in self.moments.items():
            for name, each in parts.items():
                arrays |= {f"{signal}.{name}.mean": each.mean, f"{signal}.{name}.covariance": each.covariance}
        sizes = {signal: {name: each.count for name, each in parts.items()} for signal, parts in self.moments.items()}
        about = Stored.PROFILE.stamped({"texts": known.texts, "modulus": known.modulus, "script": self.script})
        # Several keys of metadata would be written in any order, and a model is known by its bytes.
        (folder / PROFILE).write_bytes(save(arrays, {"profile": json.dumps(about | {"sizes": sizes})}))

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """None for a model of an earlier release."""
        path = folder / PROFILE
        if not path.is_file():
            return None
        where = Origin(str(path))
        try:
            with safe_open(path, "numpy") as file:
                about, get = Stored.PROFILE.migrated(json.loads(file.metadata()["profile"]), where), file.get_tensor
                moments = {
                    signal: {
                        name: Moments(count, get(f"{signal}.{name}.mean"), get(f"{signal}.{name}.covariance"))
                        for name, count in sizes.items()
                    }
                    for signal, sizes in about["sizes"].items()
                }
                vocabulary = Vocabulary(about["texts"], about["modulus"], get("keys"), get("counts"))
                return cls(vocabulary, about["script"], get("axes"), moments)
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"this file is damaged or was not written by spanflow ({error})", where) from error


def guessed_passages(folder: Path) -> Passages:
    """How a model reads posts if its manifest does not say. The lengths of its training texts stand in."""
    profile = Profile.read(folder)
    if profile is None or (logs := profile.moments.get("length", {}).get("train")) is None:
        return _WITHOUT_A_PROFILE
    mean, deviation = logs.mean.item(), logs.covariance.item() ** 0.5
    return Passages.for_lengths(math.exp(mean), math.exp(mean + 2.5 * deviation))
