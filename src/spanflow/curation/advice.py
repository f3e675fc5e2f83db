"""What the labelling page suggests: the spans and the order of the next posts, from a head that is refitted."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from spanflow.corpus.near_copies import apart_from
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.sentence import Sentence, Span
from spanflow.corpus.splitting import sample
from spanflow.curation.suggest import choose
from spanflow.scoring.metrics import score
from spanflow.settings.model import Fit
from spanflow.tagger.encoder.subwords import Floats

if TYPE_CHECKING:
    from spanflow.tagger.lists import WordLists

Scored = tuple[Sentence, Floats]
"""A tagged sentence, with its words' log probabilities."""

_MOST_TRAIN, _MOST_DEV = 2000, 300
"""Of the dataset's own sentences, so that a refit takes seconds whatever its size."""
_FEWEST_READ = 800
"""With few sentences a head gets more epochs, or it would take too few steps to learn anything."""
_MARGIN = 0.05
"""The span F1 by which the first model must lead on dev to stay in use. Only the head knows the new answers."""
LOWEST_SCORE = 0.8
"""Of a head's span that is marked. Its scores are not calibrated, and less sure spans cost more than they save."""
_FEWEST_SPANS = 10
"""That a score is given for."""


@dataclass(frozen=True)
class Advice:
    """`spans` has each post's suggestion under its `sentence_key`, with the post most worth labelling first."""

    spans: dict[str, tuple[Span, ...]] = field(default_factory=dict)
    source: str = ""
    """Who suggests, in words. It is empty if there is nobody yet."""
    learnt: int = 0
    """How many answers the head has learnt from."""
    span_f1: float | None = None
    scored_on: int = 0
    lowest: float = 0.0
    """A span that scores less is only offered, and not marked."""


class Adviser:
    """Suggests with the champion or the word lists, and then with a head that also learns from the answers."""

    def __init__(
        self,
        fit: Fit,
        train: Sequence[Sentence],
        dev: Sequence[Sentence],
        champion: Callable[[Sequence[Sentence]], Iterable[Scored]] | None = None,
        lists: "WordLists | None" = None,
    ) -> None:
        """`fit.frozen` must be set. The `lists` overrule the head, and stand in for a champion if there is none."""
        self._fit, self._champion, self._lists = fit, champion, lists
        self._train, self._dev = train, dev
        self._known: dict[Sentence, Scored] = {}

    @cached_property
    def _splits(self) -> tuple[list[Sentence], list[Sentence]]:
        return sample([*filter(None, self._train)], _MOST_TRAIN), sample([*filter(None, self._dev)], _MOST_DEV)

    def advise(
        self, posts: Sequence[Sentence], picks: Sequence[Sentence] | None = None, fair: Sequence[Sentence] = ()
    ) -> Advice:
        """Rank and tag the `posts`. A head learns from train and the answered `picks`; dev and `fair` score it.

        Without `picks` nothing is trained or scored, which gives the first suggestions soon.
        """
        held_out = [] if picks is None else [*self._splits[1], *fair]
        train = [] if picks is None else [*self._splits[0], *apart_from(held_out, picks)]
        asked = [each.with_spans(()) for each in (*held_out, *posts)]

        def span_f1(found: Sequence[Scored]) -> float:
            return score(held_out, [each for each, _ in found[: len(held_out)]])["span_f1"]

        found, learnt, lowest = self._at_first(asked), 0, 0.0
        source = "the champion" if self._champion else "the word list" if self._lists and self._lists.always else ""
        if asked and (picks or not self._champion) and any(each.spans for each in train):
            refitted = self._refitted(train, asked)
            has_new_type = self._champion and _types(picks or ()) - _types(self._train)
            if has_new_type or span_f1(refitted) >= span_f1(found) - _MARGIN:
                found, source, learnt, lowest = refitted, "a quick model", len(picks or ()), LOWEST_SCORE
        ranked = {sentence_key(each): each.spans for each in choose(found[len(held_out) :], len(posts))}
        is_scored = source and sum(len(each.spans) for each in held_out) >= _FEWEST_SPANS
        return Advice(ranked, source, learnt, span_f1(found) if is_scored else None, len(held_out), lowest)

    def _at_first(self, asked: Sequence[Sentence]) -> list[Scored]:
        new = [each for each in asked if each not in self._known]
        known = self._known | dict(zip(new, (self._champion or self._listed)(new), strict=True))
        self._known = {each: known[each] for each in asked}
        return [known[each] for each in asked]

    def _listed(self, sentences: Sequence[Sentence]) -> Iterable[Scored]:
        """A list's matches count as doubtful, so that posts which may have a span come first."""
        for sentence in sentences:
            spans = self._lists.find(sentence)[0] if self._lists else []
            chances = np.zeros((len(sentence), 1), np.float32)
            chances[[word for span in spans for word in span.words]] = math.log(0.5)
            yield sentence.with_spans(spans), chances

    def _refitted(self, train: Sequence[Sentence], asked: Sequence[Sentence]) -> list[Scored]:
        from spanflow.training.folds import Heads

        found = Heads(for_refitting(self._fit, len(train))).answers_with_logits(train, asked)
        return [
            (plain.with_spans(self._lists.overrule(each)[0] if self._lists else each.spans), chances)
            for plain, (each, chances) in zip(asked, found, strict=True)
        ]


def for_refitting(fit: Fit, sentences: int) -> Fit:
    """The `lightened` recipe, with more epochs for very few sentences."""
    from spanflow.training.folds import lightened

    fit = lightened(fit, sentences)
    epochs = max(fit.training.epochs, min(_FEWEST_READ // sentences, 5 * fit.training.epochs))
    return fit.model_copy(update={"training": fit.training.model_copy(update={"epochs": epochs})})


def _types(sentences: Iterable[Sentence]) -> set[str]:
    return {span.label for each in sentences for span in each.spans}
