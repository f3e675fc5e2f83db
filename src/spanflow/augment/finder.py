"""Extra training sentences: a seeded sample of a chunked corpus, grouped by rule or with its own labels."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from spanflow.augment.rules import Token, group_tags, syntax_tags
from spanflow.corpus.codec import IOB2
from spanflow.corpus.columns import Row, read_columns
from spanflow.corpus.normalise import sentence_key
from spanflow.corpus.sentence import Sentence
from spanflow.errors import InputError, Origin
from spanflow.files import digest
from spanflow.settings.optional_stages import Augment

log = logging.getLogger(__name__)

_COLUMNS = (
    "Augmentation reads the word from the first column, a BIS part-of-speech tag such as N_NN or PSP from the second, "
    "and a chunk tag such as B-NP from the last. Point augment.source at a dataset whose files have those, such as ltrc"
)
_BIS_TAGS = ("N_", "PR_", "DM_", "V_", "JJ", "RB", "PSP", "CC_", "RP_", "QT_", "RD_")


def augment(files: Sequence[Path], exclude: set[str], settings: Augment) -> list[Sentence]:
    """Distinct sentences whose `sentence_key` is not in `exclude`.

    They are ranked by a hash of the seed and the sentence, so a smaller sample is the start of a larger one, and
    excluding a sentence changes the sample by that sentence alone.
    """
    usable: dict[str, Sentence] = {}
    read = excluded = 0
    for sentence in (sentence for path in files for sentence in _labelled(path, settings.labels)):
        read += 1
        if (key := sentence_key(sentence)) in exclude:
            excluded += 1
        else:
            usable.setdefault(key, sentence)
    census = f"{len(usable)} ({read} read, {excluded} already in the dataset, {read - excluded - len(usable)} repeated)"
    if len(usable) < settings.sentences:
        raise InputError(
            f"augment.sentences asks for {settings.sentences} sentences, but {settings.source} has only {census}. "
            "Lower augment.sentences, or add files to that dataset"
        )
    how = "grouped by rule" if settings.labels == "groups" else "with their syntax"
    log.info("Took %d sentences of %s, %s, out of %s", settings.sentences, settings.source, how, census)
    return [usable[key] for key in sorted(usable, key=lambda key: digest((settings.seed, key)))[: settings.sentences]]


def _labelled(path: Path, labels: str) -> Iterator[Sentence]:
    tag = group_tags if labels == "groups" else syntax_tags
    known = total = 0
    for rows in read_columns(path):
        tokens = [_token(row) for row in rows]
        known += sum(token.pos.startswith(_BIS_TAGS) for token in tokens)
        total += len(tokens)
        yield Sentence.from_words([token.word for token in tokens], IOB2.decode(tag(tokens)), rows[0].origin)
    # Real files have a few mistyped tags. Another tag set would give no groups at all, and no other sign of trouble.
    if 2 * known < total:
        raise InputError(f"most of the second column is not BIS tags. {_COLUMNS}", Origin(str(path)))


def _token(row: Row) -> Token:
    if len(row.cells) < 3 or not row.cells[0]:
        raise InputError(f"this line lacks a word, a part of speech or a chunk tag. {_COLUMNS}", row.origin)
    token = Token(row.cells[0], row.cells[1], row.cells[-1])
    if token.chunk != "O" and not token.chunk.startswith(("B-", "I-")):
        raise InputError(f"{token.chunk[:40]!r} is no chunk tag. {_COLUMNS}", row.origin)
    return token
