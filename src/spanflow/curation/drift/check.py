"""One comparison of new text with a model's profile."""

from collections.abc import Sequence
from dataclasses import replace

from spanflow.corpus.record import Record
from spanflow.corpus.sentence import Sentence
from spanflow.curation.drift.rising import rising
from spanflow.curation.drift.sample import Sample
from spanflow.curation.drift.signals import judge
from spanflow.errors import InputError
from spanflow.progress import Meter
from spanflow.tagger.profile.observations import Observation
from spanflow.tagger.profile.summary import FEWEST_TEXTS, Profile
from spanflow.tagger.tagger import Tagger

MOST_READ = 1000
"""The texts that the model reads. More would tell little, as the profile's own sample is about this large."""


def observe(tagger: Tagger, sentences: Sequence[Sentence]) -> list[Observation]:
    found = []
    with Meter(len(sentences)).showing("Reading") as advance:
        for sentence, log_probabilities, states in tagger.stream_with_states(sentences):
            found.append(Observation.of(sentence, states, log_probabilities, tagger.labels))
            advance(1)
    return found


def stored_profile(tagger: Tagger) -> Profile:
    profile = Profile.read(tagger.folder)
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
