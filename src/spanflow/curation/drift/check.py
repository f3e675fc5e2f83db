"""One comparison of a fair sample of new text with a model's profile."""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.record import Record
from spanflow.corpus.sentence import Sentence
from spanflow.curation.drift.rising import rising
from spanflow.curation.drift.signals import judge
from spanflow.errors import InputError
from spanflow.progress import Meter
from spanflow.tagger.profile.observations import Observation, words_of
from spanflow.tagger.profile.summary import FEWEST_TEXTS, Profile
from spanflow.tagger.tagger import Tagger

MOST_TEXTS, MOST_CHARACTERS = 10_000, 3_000_000
MOST_READ = 1000
"""The texts that the model reads. More would tell little, as the profile's own sample is about this large."""


class Sample:
    """Keeps the texts with the lowest hashes, so neither their order nor their repeats change it."""

    def __init__(self, sentences: Iterable[Sentence] = ()) -> None:
        self.seen = 0
        self._kept: dict[int, Sentence] = {}
        self._highest_first: list[int] = []
        self._characters = 0
        self._limit: float = math.inf
        for sentence in sentences:
            self.add(sentence)

    def add(self, sentence: Sentence) -> None:
        self.seen += 1
        key = int(sentence_key(sentence), 16)
        if key < self._limit and key not in self._kept and sentence and words_of(sentence.text):
            self._keep(key, replace(sentence, kept=None))

    def watching(self, sentences: Iterable[Sentence]) -> Iterator[Sentence]:
        for sentence in sentences:
            self.add(sentence)
            yield sentence

    def merge(self, other: "Sample") -> None:
        self.seen += other.seen
        self._limit = min(self._limit, other._limit)
        for key, sentence in other._kept.items():
            if key not in self._kept:
                self._keep(key, sentence)

    def sentences(self) -> list[Sentence]:
        """In an order in which any first part is a fair sample too."""
        return [self._kept[key] for key in sorted(self._kept) if key < self._limit]

    def _keep(self, key: int, sentence: Sentence) -> None:
        self._kept[key] = sentence
        self._characters += len(sentence.text)
        heapq.heappush(self._highest_first, -key)
        while len(self._kept) > MOST_TEXTS or self._characters > MOST_CHARACTERS:
            highest = -heapq.heappop(self._highest_first)
            self._characters -= len(self._kept.pop(highest).text)
            self._limit = min(self._limit, highest)


def observe(tagger: Tagger, sentences: Sequence[Sentence]) -> list[Observation]:
    found = []
    with Meter(len(sentences)).showing("Reading") as advance:
        for sentence, log_probabilities, states in tagger.stream_with_states(sentences):
            found.append(Observation.of(sentence, states, log_probabilities, tagger.labels))
            advance(1)
    return found


def stored_profile(tagger: Tagger) -> Profile:
    profile = Profile.read(tagger.folder)
    if not tagger.has_learnt:
        raise InputError("this model is only word lists, so it has no training text to compare new text with")
    if profile is None:
        raise InputError(
            "this model is from an earlier release, and has no profile of its training text. "
            "Train it again, or give that text to `spanflow drift` with --reference FILE"
        )
    if not profile.moments:
        raise InputError(
            f"this model was trained on fewer than {FEWEST_TEXTS} texts, too few to compare with. "
            "Give other text to `spanflow drift` with --reference FILE"
        )
    return profile


def profile_of(tagger: Tagger, reference: Sample) -> Profile:
    """Confidence is left out, since the model may have been trained on this text."""
    sentences = reference.sentences()
    if len(sentences) < FEWEST_TEXTS:
        raise InputError(f"the reference needs {FEWEST_TEXTS} different texts with words, but has {len(sentences)}")
    observed = [replace(each, confidence=None) for each in observe(tagger, sentences[:MOST_READ])]
    return Profile.of([each.text for each in sentences], observed)


def check(tagger: Tagger, profile: Profile, sample: Sample, threshold: float = 1.0) -> Record:
    """What `spanflow drift --json` prints."""
    sentences = sample.sentences()
    if not sentences:
        raise InputError("the new text has no words, so there is nothing to compare")
    read = sentences[:MOST_READ]
    words, phrases = rising(sentences, profile.vocabulary)
    return Record(
        judge(profile, profile.measure(observe(tagger, read)), threshold),
        texts=sample.seen,
        sampled=len(sentences),
        compared=len(read),
        script=profile.script,
        rising_words=words,
        rising_phrases=phrases,
    )
