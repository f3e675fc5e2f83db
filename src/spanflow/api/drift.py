"""`spanflow.drift`: whether new text is still like a model's training text."""

import math
from pathlib import Path

from spanflow.api import Tagger
from spanflow.api.inputs import Reading
from spanflow.api.texts import Texts, texts_of
from spanflow.corpus.record import Record
from spanflow.curation.drift.check import check, profile_of, stored_profile
from spanflow.curation.drift.sample import Sample
from spanflow.errors import InputError
from spanflow.tagger import tagger


def drift(
    model: tagger.Tagger | Path | str,
    texts: Texts,
    *,
    reference: Texts | None = None,
    threshold: float = 1.0,
    read: Reading = None,
) -> Record:
    """What `spanflow drift --json` prints. `reference` is text to compare with, instead of the training text.

    Either is a file, or any number of strings or records. Both are read as streams, with the options in `read`.
    """
    if not (isinstance(threshold, int | float) and 0 <= threshold < math.inf):
        raise InputError(f"the threshold is {threshold!r:.40}; give a number from 0 up, where 1 is the default")
    loaded = model if isinstance(model, tagger.Tagger) else Tagger.load(model)

    def sample_of(given: Texts, name: str) -> Sample:
        return Sample(texts_of(given, name, read, loaded.word_rules))

    if reference is None:
        profile, sample = stored_profile(loaded), sample_of(texts, "texts")
    else:
        sample, profile = sample_of(texts, "texts"), profile_of(loaded, sample_of(reference, "reference"))
    return check(loaded, profile, sample, threshold)
