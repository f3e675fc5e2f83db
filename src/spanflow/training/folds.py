"""Heads that are trained on cached states only to be scored: for the gate, the learning curve and choices in folds."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np

from spanflow.corpus.near_copies import apart_from
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.splitting import into_folds
from spanflow.scoring.metrics import score
from spanflow.settings.model import Decoder, Fit, Frozen, Training
from spanflow.tagger.encoder.inspection import open_encoder
from spanflow.tagger.encoder.subwords import Floats, Pieces, starts_of
from spanflow.tagger.heads.decoders import TagSet, decode
from spanflow.training.loop import Loop
from spanflow.training.prepare import Prepared

_SENTENCES_READ, _FEWEST_EPOCHS = 4000, 2
"""A lightened head reads about so many sentences over all its epochs."""
WEAK_WEIGHTS = (0.0, 0.1, 0.3, 1.0)
_WEAK_FOLDS, _FEWEST_GOLD = 3, 15
_opened = lru_cache(1)(open_encoder)


@dataclass(frozen=True)
class _InMemory(Prepared):
    """Spares each of many small trainings a folder, and the loading of a tokenizer."""

    held: dict[str, tuple[list[Sentence], list[Pieces]]] = field(default_factory=dict)

    def load(self, split: str) -> tuple[list[Sentence], list[Pieces]]:
        return self.held[split]


def lightened(fit: Fit, sentences: int) -> Fit:
    """The recipe made quick to train many times on so many sentences: one member, and fewer epochs for many sentences.

    Such heads score a little lower than the recipe's own, so compare them with each other.
    """
    assert fit.frozen
    epochs = min(fit.training.epochs, max(_FEWEST_EPOCHS, _SENTENCES_READ // max(sentences, 1)))
    changes = {
        "frozen": fit.frozen.model_copy(update={"members": 1}),
        "training": fit.training.model_copy(update={"epochs": epochs, "keep_last": 1}),
    }
    return fit.model_copy(update=changes)


class Heads:
    """Trains a recipe's layers above the frozen encoder, as often as asked, and saves nothing.

    The ordinary loop does the training, so any head works. The encoder is never fine-tuned, and the last epoch is kept,
    so the sentences that are asked about choose nothing.
    """

    def __init__(self, fit: Fit, decoder: Decoder | None = None, weak: Sequence[Sentence] = ()) -> None:
        """`fit.frozen` must be set. The decoder is by default the one that training scores dev with.

        Every head also learns from `weak`, at `training.weak_weight`, less the near-copies of what it is asked about.
        """
        assert fit.frozen
        self._fit, self._decoder = fit, decoder or fit.training.select_decoder
        self._weak = weak if fit.training.weak_weight != 0 else ()
        self._splitter, self._frame = _opened(fit.encoder, fit.subwords)

    def answers_with_logits(
        self, train: Sequence[Sentence], asked: Sequence[Sentence]
    ) -> list[tuple[Sentence, Floats]]:
        """`asked`, as tagged by a head that learnt from `train`, each with its words' log probabilities."""
        grammar = TagSet.of(train)
        held = {
            name: (list(sentences), [self._splitter.split(each.words) for each in sentences])
            for name, sentences in (("train", train), ("dev", asked), ("weak", apart_from(asked, self._weak)))
        }
        data = _InMemory(Path(), list(held), grammar, self._frame, self._fit.subwords.normalise, held=held)
        loop = Loop(data, self._fit)
        for epoch in range(self._fit.training.epochs):
            loop.learn(loop.start_epoch("train", epoch), "train", epoch)
        scores = loop.network.evaluate(loop.examples["dev"])[0]
        found = decode(asked, scores, grammar, self._decoder, keep_stray=True)
        return list(zip(found, np.split(scores.log_probabilities, starts_of(scores.lengths)[1:]), strict=True))

    def answers(self, train: Sequence[Sentence], asked: Sequence[Sentence]) -> list[Sentence]:
        """`asked`, as tagged by a head that learnt from `train`. With no span to learn from, it finds none."""
        if not (asked and any(each.spans for each in train)):
            return [each.with_spans(()) for each in asked]
        return [found for found, _ in self.answers_with_logits(train, asked)]

    def out_of_fold(
        self, asked: Sequence[Sentence], folds: int, *, beside: Sequence[Sentence] = (), never: Container[Sentence] = ()
    ) -> list[Sentence]:
        """`asked` in its order, each tagged by a head that learnt from the other folds and from all of `beside`.

        Those that are in `never` are tagged, but not learnt from.
        """
        dealt = into_folds(asked, folds)
        found: dict[Sentence, Sentence] = {}
        for fold in dealt:
            others = [each for other in dealt if other is not fold for each in other if each not in never]
            found.update(zip(fold, self.answers([*beside, *others], fold), strict=True))
        return [found[each] for each in asked]


def with_weak_weight(fit: Fit, weight: float) -> Fit:
    return fit.model_copy(update={"training": fit.training.model_copy(update={"weak_weight": weight})})


def score_weak_weights(fit: Fit, gold: Sequence[Sentence], weak: Sequence[Sentence]) -> dict[float, float]:
    """For each of `WEAK_WEIGHTS`, the out-of-fold score on the gold of heads that also learn from `weak`.

    It is empty if there is too little gold to tell. A recipe that only fine-tunes is stood in for by frozen heads.
    """
    if len({sentence_key(each) for each in gold if each}) < _FEWEST_GOLD:
        return {}
    metric, scores = fit.training.select_metric, {}
    if not fit.frozen:
        training = Training(epochs=8, learning_rate=2e-3, device=fit.training.device)
        subwords = fit.subwords.model_copy(update={"labels": "first"})
        fit = fit.model_copy(update={"frozen": Frozen(), "training": training, "subwords": subwords})
    for weight in WEAK_WEIGHTS:
        heads = Heads(with_weak_weight(lightened(fit, len(gold)), weight), weak=weak)
        scores[weight] = round(score(gold, heads.out_of_fold(gold, _WEAK_FOLDS))[metric], 6)
    return scores
