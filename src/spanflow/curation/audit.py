"""Probable label errors: the sentences that a model which has not seen them most firmly reads otherwise."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from spanflow.corpus.codec import IOB2, flatten
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.splitting import into_folds
from spanflow.curation.cross_validation import Folds, evidence, uses_elsewhere
from spanflow.curation.stacking import weigh
from spanflow.errors import InputError, Origin
from spanflow.progress import Meter
from spanflow.settings.model import Fit
from spanflow.tagger.encoder.subwords import Floats, Indices, starts_of
from spanflow.tagger.heads.decoders import Scores, TagSet
from spanflow.tagger.heads.viterbi import best_paths

log = logging.getLogger(__name__)

FOLDS = 10
MOST_TYPES = 50
PART_WORDS = 50_000
"""A larger corpus is dealt into parts that are audited apart, which bounds the memory."""
_FEW_SPANS = 100
_UNMARKED = 3.0
"""Added to the doubt of words left unmarked: people overlook a span far more often than they invent one."""
_UNKNOWN = 0.7
"""What a doubt about marked words counts for if no other fold has them, as with a rare name. Discounting words
that it met once or twice, or unmarked ones, hides real errors."""


@dataclass(frozen=True, slots=True)
class Suspect:
    """A sentence as it is labelled and as a model reads it. A higher `doubt` means a likelier error."""

    given: Sentence
    suggested: Sentence
    doubt: float


def find_suspects(sentences: Sequence[Sentence], fit: Fit) -> list[Suspect]:
    """Every sentence for which the model has another reading, the likeliest errors first. Copies count once."""
    copies: dict[Sentence, list[Sentence]] = {}
    for each in filter(None, sentences):
        copies.setdefault(each, []).append(each)
    worded = sorted(copies, key=sentence_key)  # so that the order of the rows changes nothing
    grammar, distinct = TagSet.of(worded), len(set(map(sentence_key, worded)))
    _check(worded, grammar, distinct)
    from spanflow.curation.cross_validation import WordStates

    count = min(math.ceil(sum(map(len, worded)) / PART_WORDS), distinct // FOLDS)
    dealt, states_of = into_folds(worded, count * FOLDS, near_copies=False), WordStates(fit)
    suspects: list[Suspect] = []
    for part in range(count):
        which = f", part {part + 1} of {count}" if count > 1 else ""
        folds = Folds.of(dealt[part::count], grammar.labels)
        states = states_of(folds.sentences)
        log.info("Cross-validating %s sentences in %d folds%s", f"{len(folds.sentences):,}", FOLDS, which)
        with Meter(FOLDS + 1).showing("Cross-validating") as advance:
            scores = weigh(evidence(folds, states, advance), folds.targets, folds.lengths, grammar)
        suspects += _suspects(folds, scores, grammar)
    suspects.sort(key=lambda each: -each.doubt)
    return [replace(each, given=copy) for each in suspects for copy in copies[each.given]]


def _check(sentences: Sequence[Sentence], grammar: TagSet, distinct: int) -> None:
    files = {each.origin and each.origin.file for each in sentences}
    origin = Origin(name) if len(files) == 1 and (name := files.pop()) else None
    spans, types = sum(len(each.spans) for each in sentences), len(grammar.labels) // 2
    if not spans:
        raise InputError("no sentence has a span, so there are no labels to audit", origin)
    if distinct < FOLDS:
        raise InputError(f"an audit needs at least {FOLDS} different sentences, but there are {distinct}", origin)
    if types > MOST_TYPES:
        advice = "Merge some with --relabel, or audit the boundaries alone with --one-type SPAN"
        raise InputError(f"there are {types} span types, and an audit takes at most {MOST_TYPES}. {advice}", origin)
    if lost := sum(len(flatten(each.spans)[1]) for each in sentences):
        log.warning("an audit judges the flat view of the spans, which changes or lacks %d of the %d", lost, spans)
    if spans < _FEW_SPANS:
        log.warning("with only %d spans to learn from, the audit will miss errors and doubt right labels", spans)


def _path_scores(scores: Scores, path: Indices) -> Floats:
    """What each word adds to the score of its sentence's path."""
    assert scores.chain
    found, later = scores.logits[np.arange(len(path)), path], scores.later_words()
    found[later] += scores.chain.transitions[path[later - 1], path[later]]
    return found


def _doubts(scores: Scores, given: Indices, best: Indices, uses: Floats) -> NDArray[np.float64]:
    """For each sentence, the doubt of its firmest dispute: a run of words whose best tags are not the given ones.

    That is the log odds for the best tags, over the root of the run's length, since its words are not independent.
    It counts for less where a person marked words and the model met none of them. `uses` counts those meetings.
    """
    differs, later = given != best, scores.later_words()
    follows = np.zeros_like(differs)
    follows[later] = differs[later - 1]
    runs = np.cumsum(~follows)  # the word after a run belongs to it, for the transition between them
    odds = np.bincount(runs, _path_scores(scores, best) - _path_scores(scores, given))
    words, marked = np.bincount(runs, differs), np.bincount(runs, differs & (given < scores.logits.shape[1] - 1))
    trust = np.where((marked > 0) & (np.bincount(runs, differs * uses) == 0), _UNKNOWN, 1)
    doubts = trust * odds / np.sqrt(words.clip(1)) + _UNMARKED * ((words > 0) & (marked == 0))
    return np.maximum.reduceat(doubts[runs], starts_of(scores.lengths))


def _suspects(folds: Folds, scores: Scores, grammar: TagSet) -> Iterator[Suspect]:
    assert scores.chain
    given, best = folds.targets.argmax(1), best_paths(scores.logits, scores.lengths, scores.chain)
    paths, doubts = np.split(best, starts_of(scores.lengths)[1:]), _doubts(scores, given, best, uses_elsewhere(folds))
    for sentence, path, doubt in zip(folds.sentences, paths, doubts.tolist(), strict=True):
        # Only the flat view is judged, so the spans that it lacks or changes are suggested as they are.
        (kept, lost), found = flatten(sentence.spans), IOB2.decode([grammar.labels[label] for label in path])
        stand_ins = set(kept) - set(sentence.spans)
        if found != kept:
            yield Suspect(sentence, sentence.with_spans({*found, *lost} - stand_ins), doubt)
