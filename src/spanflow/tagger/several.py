"""Several models on the same text. Those that have the same frozen encoder share one pass through it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from spanflow.corpus.prediction import Prediction, judged, verdict_of
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError
from spanflow.tagger.encoder.windows import Encoder, Window
from spanflow.tagger.tagger import Tagger, in_batches


class OnePass:
    """Keeps one batch's states for the models that ask after the first."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._known: dict[tuple[bytes, bytes], NDArray[np.floating]] = {}

    def states(self, windows: Sequence[Window]) -> list[NDArray[np.floating]]:
        keys = [(window.ids.tobytes(), window.rows.tobytes()) for window in windows]
        if new := [place for place, key in enumerate(keys) if key not in self._known]:
            found = self._encoder.states([windows[place] for place in new])
            self._known.update(zip((keys[place] for place in new), found, strict=True))
        return [self._known[key] for key in keys]


@dataclass(frozen=True)
class Traits:
    """What a reader and a writer need to know of the models whose text passes through them. See `Tagger`."""

    word_rules: int
    labels: tuple[str, ...]
    flat: bool
    calibrated: bool
    threshold: float
    exported: bool


class Taggers:
    """Tags with each model, as it would alone, and pools the spans. With several, each span names its model.

    A text gets the highest of their scores, and is flagged if any of them flags it.
    """

    def __init__(self, taggers: Mapping[str, Tagger]) -> None:
        """`taggers` has each model under the name that its spans get."""
        self.taggers, models = taggers, list(taggers.values())
        oldest = min(taggers, key=lambda name: taggers[name].word_rules)
        self.word_rules = taggers[oldest].word_rules
        if any(each.word_rules != self.word_rules for each in models):
            raise InputError(
                f"{oldest} splits text into words by older rules than the other models, so their spans can't share a "
                "record. Train it again, or tag with it alone"
            )
        self.calibrated = all(each.calibrated for each in models)
        self.threshold = min(each.threshold for each in models)
        self.traits = Traits(
            self.word_rules,
            labels=tuple(dict.fromkeys(label for each in models for label in each.tags)),
            flat=len(models) == 1 and models[0].flat,
            calibrated=self.calibrated,
            threshold=self.threshold,
            exported=all(each.exported for each in models),
        )

    @classmethod
    def load(cls, folders: Mapping[str, Path], *, decoder: str | None = None, device: str = "auto") -> Self:
        """An encoder that several of the models have is loaded once."""
        taggers: dict[str, Tagger] = {}
        for name, folder in folders.items():
            taggers[name] = Tagger(folder, decoder=decoder, device=device, beside=taggers.values())
        return cls(taggers)

    def stream(self, sentences: Iterable[Sentence], *, min_score: float | None = None) -> Iterator[Sentence]:
        """As `Tagger.stream`. Without `min_score`, each model has its own threshold."""
        if len(self.taggers) == 1:
            yield from next(iter(self.taggers.values())).stream(sentences, min_score=min_score)
            return
        for batch in in_batches(sentences):
            passes = {each.encoder: OnePass(each.encoder) for each in self.taggers.values()}
            streams = [
                each.with_encoder(passes[each.encoder]).stream(batch, min_score=min_score)
                for each in self.taggers.values()
            ]
            for sentence, *answers in zip(batch, *streams, strict=True):
                named = zip(self.taggers, answers, strict=True)
                spans = (replace(span, model=name) for name, own in named for span in own.spans)
                scores, flags = zip(*(verdict_of(own).values() for own in answers), strict=True)
                yield judged(Prediction.of(sentence, spans), max(scores), any(flags))
