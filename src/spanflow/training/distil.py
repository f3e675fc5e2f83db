"""A teacher's labels on unlabelled text, for a student to learn from."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.sentence import Sentence, label_set
from spanflow.corpus.splitting import sample
from spanflow.errors import InputError
from spanflow.tagger.folder import Manifest
from spanflow.tagger.tagger import Tagger

log = logging.getLogger(__name__)

_REPORT_EVERY = 1000


def label_with_teacher(
    teacher: Path, text: Sequence[Sentence], gold: Sequence[Sentence], count: int | None
) -> Iterator[Sentence]:
    """At most `count` different sentences of `text` that are not in `gold`, with the teacher's tags."""
    given, wanted = Manifest.read(teacher).grammar.labels, label_set(gold)
    if foreign := [label for label in given if label not in wanted]:
        raise InputError(
            f"distil.teacher gives tags that this dataset lacks ({', '.join(foreign)}; the dataset has "
            f"{', '.join(wanted)}). Choose a model of the same task"
        )
    chosen = _new_sentences(text, gold, count)
    for done, sentence in enumerate(Tagger.load(teacher).stream(chosen), 1):
        if done % _REPORT_EVERY == 0:
            log.info("The teacher has labelled %d of %d sentences", done, len(chosen))
        yield sentence.with_tags(sentence.tags)  # its probabilities would differ between machines, and are not used


def _new_sentences(text: Sequence[Sentence], gold: Sequence[Sentence], count: int | None) -> list[Sentence]:
    known = set(map(sentence_key, gold))
    keyed = [(sentence_key(sentence), sentence) for sentence in text if sentence]
    new = {key: sentence for key, sentence in keyed if key not in known}
    shared = sum(key in known for key, _ in keyed)
    census = f"{len(keyed)} read, {shared} already in the dataset, {len(keyed) - shared - len(new)} repeated"
    if not new:
        raise InputError(f"distil.sources have no sentence for the teacher to label ({census}); name other text")
    chosen = sample(list(new.values()), count)
    log.info("The teacher labels %d of %d new sentences (%s)", len(chosen), len(new), census)
    return chosen
