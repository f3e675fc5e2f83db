"""The words and phrases that are far commoner in new text than in the training text."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from scipy.special import bdtrc

from spanflow.corpus.record import Record
from spanflow.corpus.sentence import Sentence
from spanflow.tagger.profile.observations import Vocabulary, runs_of

Phrase = tuple[str, ...]
Holders = Mapping[Phrase, Sequence[int]]
"""The places of the texts that hold each word or phrase."""

_LISTED, _EXAMPLES, _LONGEST = 20, 3, 6
_FEWEST_TEXTS, _LEAST_RISE, _CHANCE = 3, 3, 0.05
_MOSTLY = 0.8


def rising(sentences: Sequence[Sentence], vocabulary: Vocabulary) -> tuple[list[Record], list[Record]]:
    """The words, and the phrases, with the clearest rise first."""
    holders = _recurring(sentences)
    candidates = _whole(holders)
    before = {phrase: _most_in_training(phrase, vocabulary) for phrase in candidates}
    now, then = np.array([len(holders[each]) for each in before], int), np.array(list(before.values()), int)
    chances = bdtrc(now - 1, now + then, len(sentences) / (len(sentences) + vocabulary.texts))
    steep = now * vocabulary.texts >= _LEAST_RISE * then * len(sentences)
    order = np.lexsort((-now, chances))
    ranked = [candidates[place] for place in order if steep[place] and chances[place] < _CHANCE]

    def listed(phrase: Phrase) -> Record:
        shortest = sorted((sentences[place] for place in holders[phrase]), key=lambda each: len(each.text))
        return Record(
            text=" ".join(phrase),
            new=before[phrase] == 0,
            texts=len(holders[phrase]),
            share=round(len(holders[phrase]) / len(sentences), 4),
            training_share=round(before[phrase] / max(vocabulary.texts, 1), 4),
            examples=[_example(each) for each in shortest[:_EXAMPLES]],
        )

    words = [each for each in ranked if len(each) == 1][:_LISTED]
    phrases = _unlike([each for each in ranked if len(each) > 1], holders)
    return list(map(listed, words)), list(map(listed, phrases))


def _recurring(sentences: Sequence[Sentence]) -> Holders:
    """A phrase is counted only where the two shorter ones in it recur."""
    runs = [(place, tuple(run)) for place, sentence in enumerate(sentences) for run in runs_of(sentence.text)]
    holders: dict[Phrase, list[int]] = {}
    for size in range(1, _LONGEST + 1):
        found: dict[Phrase, list[int]] = defaultdict(list)
        for place, run in runs:
            for start in range(len(run) - size + 1):
                phrase = run[start : start + size]
                if (size == 1 or (phrase[1:] in holders and phrase[:-1] in holders)) and found[phrase][-1:] != [place]:
                    found[phrase].append(place)
        holders.update((phrase, places) for phrase, places in found.items() if len(places) >= _FEWEST_TEXTS)
    return holders


def _whole(holders: Holders) -> list[Phrase]:
    """The words, and the phrases that are not mostly a part of one longer phrase."""
    parts = {
        part
        for phrase, places in holders.items()
        for part in (phrase[1:], phrase[:-1])
        if len(part) > 1 and len(places) >= _MOSTLY * len(holders[part])
    }
    return [phrase for phrase in holders if phrase not in parts]


def _most_in_training(phrase: Phrase, vocabulary: Vocabulary) -> int:
    """No more texts held a phrase than held its rarest word or pair. A pair that one text held is not stored."""
    counts = vocabulary.count([*phrase, *map(" ".join, pairwise(phrase))])
    counts[len(phrase) :] = counts[len(phrase) :].clip(min=1)
    return int(counts.min())


def _unlike(ranked: Sequence[Phrase], holders: Holders) -> list[Phrase]:
    """The first phrases, less those that share a word and most of their texts with an earlier one."""
    chosen: dict[Phrase, set[int]] = {}
    for phrase in ranked:
        overlapping = (texts for other, texts in chosen.items() if set(other) & set(phrase))
        if all(len(texts.intersection(holders[phrase])) < _MOSTLY * len(holders[phrase]) for texts in overlapping):
            chosen[phrase] = set(holders[phrase])
        if len(chosen) == _LISTED:
            break
    return list(chosen)


def _example(sentence: Sentence) -> Record:
    origin = sentence.origin
    return Record(file=origin and origin.file, line=origin and origin.line, text=sentence.text)
