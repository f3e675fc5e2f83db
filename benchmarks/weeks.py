"""Simulated weeks of labelling, in which spans arrive that dev does not hold.

A world is one corpus dealt out by one seed. Each trained model leaves only its counts for each sentence, in the work
folder, so rules can be compared and dev drawn again without training, and a part that is cut short goes on from there.
"""

import logging
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.bench import ROOT
from benchmarks.default_recipe import splits_of
from spanflow.corpus.normalise import normalise_word, sentence_key
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.splitting import sample
from spanflow.curation.suggest import choose
from spanflow.files import read_json, write_json
from spanflow.registry.promotion.gate import stand_ins
from spanflow.registry.promotion.rule import Change
from spanflow.scoring.statistics import sentence_counts
from spanflow.settings.base import merge
from spanflow.settings.loading import load_params
from spanflow.settings.params import Recipe

log = logging.getLogger(__name__)

CORPORA = ("Slang sample", "NepSA", "HiNER", "PARSEME")
DEV, WEEKS = 80, 2
HARMS = ("careless labels", "too few epochs", "half of the old sentences lost")
RESEEDED = "another seed"
CHANGES: dict[str, Change] = {"honest": "labels", HARMS[0]: "labels", RESEEDED: "seed"}
LIGHT = {
    "frozen": {"members": 2, "width": 64, "spelling": 0, "fine_tune": "never"},
    "head": {"kind": "crf"},
    "training": {"epochs": 5, "learning_rate": 5e-3},
}
_ARRIVALS = (0.55, 0.3, 0.15)
"""The shares of the sentences that can be written from the start, from the first week and from the second."""
_LARGE, _MOST, _MOST_TRUTH = 1000, 2600, 800

Week = list[dict[str, Any]]
"""A week's versions, each with its own counts and the champion's."""


def recipe(*changes: dict[str, Any]) -> Recipe:
    settings = load_params(ROOT / "params.yaml").recipes["default"].model_dump()
    for change in changes:
        settings = merge(settings, change)
    return Recipe.model_validate(settings)


@cache
def sentences_of(corpus: str, *, with_test: bool) -> list[Sentence]:
    """The corpus without repeats. Only a small one gains its test split, and never where a rule is chosen."""
    splits = splits_of(corpus)
    with_test = with_test and sum(map(len, splits.values())) < _LARGE
    found = {
        sentence_key(each): each for name in splits if with_test or name != "test" for each in splits[name] if each
    }
    return sample(list(found.values()), _MOST)


def _arrivals(sentences: Sequence[Sentence], draw: random.Random, *, by_kind: bool) -> dict[Sentence, int]:
    """The week from which each sentence is written: that of its latest span. Spans that start alike come together.

    They come in a random order, or `by_kind`: the rarer types last, and within a type the commonest spans last.
    """
    starts = {
        each: {(span.label, normalise_word(each.words[span.start]).casefold()) for span in each.spans}
        for each in sentences
    }
    uses = Counter(start for each in sentences for start in sorted(starts[each]))
    types = Counter(label for label, _ in uses.elements())
    order = draw.sample(list(uses), len(uses))
    if by_kind:
        order.sort(key=lambda start: (-types[start[0]], uses[start]))
    ranks = {start: place / len(order) for place, start in enumerate(order)}
    weeks = {}
    for has_spans in (True, False):
        alike = [each for each in sentences if bool(each.spans) == has_spans]
        latest = np.array([max(map(ranks.__getitem__, starts[each]), default=draw.random()) for each in alike])
        limits = np.quantile(latest, np.cumsum(_ARRIVALS[:-1]))
        weeks.update(zip(alike, np.searchsorted(limits, latest).tolist(), strict=True))
    return weeks


def comes_by_kind(seed: int) -> bool:
    """Whether this seed's worlds get whole new kinds of span, and not only new spans of the old kinds."""
    return seed % 10 > 4


def _careless(sentence: Sentence, draw: random.Random) -> Sentence:
    """Each span is overlooked with a chance of a half."""
    return sentence.with_spans([span for span in sentence.spans if draw.random() < 0.5])


def _counts(gold: Sequence[Sentence], said: Sequence[Sentence]) -> list[list[int]]:
    return sentence_counts(gold, said, "span_f1")[:, 0].tolist()


class World:
    """Dev and the first training sentences are old text. The rest is the truth, or waits to be labelled."""

    def __init__(self, corpus: str, seed: int, *, with_test: bool) -> None:
        sentences, self._seed = sentences_of(corpus, with_test=with_test), seed
        self._draw = random.Random(f"{corpus} {seed}")
        self._arrival = _arrivals(sentences, self._draw, by_kind=comes_by_kind(seed))
        shuffled, large = self._draw.sample(sentences, len(sentences)), len(sentences) >= _LARGE
        dev, first, self._batch = (240, 300, 100) if large else (DEV + 20, 180, 70)
        old = [each for each in shuffled if not self._arrival[each]]
        self._dev, self._first, taken = old[:dev], old[dev : dev + first], set(old[: dev + first])
        rest = self._draw.sample([each for each in shuffled if each not in taken], len(shuffled) - len(taken))
        truth = min(_MOST_TRUTH, len(rest) * 3 // 5)
        self._truth, self._posts = rest[:truth], rest[truth : truth + 6 * self._batch]

    def _version(self, train: Sequence[Sentence], own: Recipe, *, reads_posts: bool = False) -> dict[Sentence, Any]:
        """For each sentence that it is asked about, the model's answer and its words' log probabilities."""
        from spanflow.training.folds import Heads

        asked = [*self._dev, *self._truth, *(self._posts if reads_posts else ())]
        return dict(zip(asked, Heads(own.fit).answers_with_logits(train, asked), strict=True))

    def weeks(self) -> Iterator[Week]:
        """Each week's honest version is the next week's champion. Two weeks in three are labelled by `suggest`."""
        train, seeded = self._first, LIGHT | {"seed": 100 * self._seed}
        fit = recipe(seeded)
        champion = self._version(train, fit, reads_posts=True)
        for week in range(1, WEEKS + 1):
            labelled, picked = set(train), bool((self._seed + week) % 3)
            posts = [each for each in self._posts if self._arrival[each] <= week and each not in labelled]
            new = choose(((each, champion[each][1]) for each in posts), self._batch) if picked else posts[: self._batch]
            kinds = {
                "honest": (train, new, fit),
                HARMS[0]: (train, [_careless(each, self._draw) for each in new], fit),
                HARMS[1]: (train, new, recipe(seeded, {"training": {"epochs": 3}})),
                HARMS[2]: (train[::2], new, fit),
                RESEEDED: (train, [], recipe(seeded, {"seed": fit.seed + week})),
            }
            chosen = ["honest", *(HARMS[(self._seed + week + each) % 3] for each in range(2)), RESEEDED]
            truth, found, versions = [each for each in self._truth if self._arrival[each] <= week], [], {}
            for kind in chosen:
                old, added, own = kinds[kind]
                goes_on = kind == "honest" and week < WEEKS
                versions[kind] = self._version([*old, *added], own, reads_posts=goes_on)
                row: dict[str, Any] = {"week": week, "kind": kind, "picked": picked}
                for who, model in (("challenger", versions[kind]), ("champion", champion)):
                    row[f"{who} on dev"] = _counts(self._dev, [model[each][0] for each in self._dev])
                    row[f"{who} on truth"] = _counts(truth, [model[each][0] for each in truth])
                if added:
                    row["champion on new"] = _counts(added, [champion[each][0] for each in new])
                    answers = stand_ins(own, old, added, CHANGES.get(kind, "other"))
                    for who, said in zip(("taught", "untaught"), answers, strict=True):
                        row[f"{who} on new"] = _counts([*added, *old][: len(said)], said)
                found.append(row)
            yield found
            train, champion = [*train, *new], versions["honest"]


def simulated(work: Path, corpus: str, seed: int, *, with_test: bool) -> Week:
    stored = work / "weeks" / f"{corpus}-{seed}.json"
    if not stored.is_file():
        weeks = World(corpus, seed, with_test=with_test).weeks()
        write_json(stored, [row for week in weeks for row in week])
        log.info("Simulated %s with seed %d", corpus, seed)
    return read_json(stored)
