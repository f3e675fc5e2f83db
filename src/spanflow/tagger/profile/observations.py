"""What a model makes of one text, in a few numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from spanflow.corpus.sentence import Sentence
from spanflow.tagger.encoder.subwords import Floats
from spanflow.tagger.profile.vocabulary import WORD, words_of


@dataclass(frozen=True)
class Observation:
    words: list[str]
    state: Floats | None = None
    """The mean of the encoder's states at the words' first pieces."""
    span_rate: float | None = None
    """The spans that the head expects, for each word. No decoder or threshold changes it."""
    confidence: float | None = None
    """The mean probability of each word's likeliest tag."""

    @classmethod
    def of(
        cls,
        sentence: Sentence,
        states: NDArray[np.floating] | None,
        log_probabilities: Floats | None = None,
        labels: Sequence[str] = (),
    ) -> Self:
        """The sentence must have `words_of`. The arrays have a row for each of the sentence's own words."""
        words = words_of(sentence.text)
        # Punctuation is left out, as a corpus may keep it on a word and raw text never does.
        rows = [row for row, word in enumerate(sentence.words) if WORD.match(word)] or list(range(len(sentence)))
        state = None if states is None else states[rows].mean(0, dtype=np.float32)
        if log_probabilities is None:
            return cls(words, state)
        probabilities = np.exp(log_probabilities)
        spans = probabilities[:, [label[0] == "B" for label in labels]].sum()
        return cls(words, state, float(spans) / len(words), float(probabilities[rows].max(1).mean()))
