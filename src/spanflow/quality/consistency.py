"""Places where a corpus disagrees with itself."""

from collections.abc import Sequence

from spanflow.corpus.near_copies import NearCopies
from spanflow.corpus.normalise import labelling
from spanflow.corpus.sentence import Sentence
from spanflow.quality.findings import Example, Finding, bracketed, counted, graded, other_place, place, shorten
from spanflow.quality.tables import SentenceRow, Tables
from spanflow.scoring.errors import InconsistentPhrase, inconsistent_phrases
from spanflow.settings.validation import Validation


def conflicting_duplicates(tables: Tables, settings: Validation) -> list[Finding]:
    repeats = (row for row in tables.sentences if row.sentence is not row.first)
    conflicts = [row for row in repeats if labelling(row.sentence).keys() != labelling(row.first).keys()]
    message = f"{counted(len(conflicts), 'sentence')} repeated with other spans. Keep the copy that is right"
    return graded("conflicting_duplicates", settings, message, conflicts, _conflict)


def parted_near_copies(tables: Tables, settings: Validation) -> list[Finding]:
    """An exact copy is left to the check for leaks."""
    if settings.grades.near_copies == "off" or len(tables.splits) < 2:
        return []
    rows = [row for row in tables.sentences if row.sentence is row.first and row.split == row.first_split]
    index, parted = NearCopies(), []
    for row in rows:
        parted += [(row, rows[other]) for other in index.add(row.sentence) if rows[other].split != row.split][:1]
    message = (
        f"{counted(len(parted), 'sentence')} with a retweet or light edit in another split, which makes scores too "
        "high. Keep each post and its near-copies in one split"
    )
    return graded("near_copies", settings, message, parted, _parted)


def _parted(pair: tuple[SentenceRow, SentenceRow]) -> Example:
    (row, other), origin = pair, pair[1].sentence.origin
    cause = f"this sentence of {row.split} has a near-copy in {other.split}, at {place(origin)}"
    return Example(row.sentence.origin, cause, shorten(row.sentence.text), other_place(origin))


def _spans_only_in(sentence: Sentence, other: Sentence) -> str:
    words, shared = sentence.words, labelling(other)
    own = [span for key, span in labelling(sentence).items() if key not in shared]
    return shorten(" ".join(bracketed(words, [span], span.start, span.end) for span in own)) or "no span"


def _conflict(row: SentenceRow) -> Example:
    here, there = _spans_only_in(row.sentence, row.first), _spans_only_in(row.first, row.sentence)
    cause = f"{here} here, but {there} in the same sentence at {place(row.first.origin)}"
    return Example(row.sentence.origin, cause, shorten(row.sentence.text), other_place(row.first.origin))


def phrases_marked_both_ways(sentences: Sequence[Sentence], settings: Validation) -> list[Finding]:
    phrases = inconsistent_phrases(sentences)
    message = (
        f"{counted(len(phrases), 'phrase')} marked as a span in one place and not in another. "
        "A literal use may be right; otherwise label them alike"
    )
    return graded("inconsistent_phrases", settings, message, phrases, _both_ways)


def _both_ways(found: InconsistentPhrase) -> Example:
    cause = (
        f"not a span here ({counted(found.unmarked, 'time')} in all), "
        f"but one at {place(found.first_marked)} ({counted(found.marked, 'time')})"
    )
    data = {**other_place(found.first_marked), "marked": found.marked, "unmarked": found.unmarked}
    return Example(found.first_unmarked, cause, shorten(found.phrase), data)
