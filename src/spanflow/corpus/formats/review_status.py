"""What a person has made of a model's suggestion. It is gold only if they accepted or corrected it."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from spanflow.corpus.kept import is_null
from spanflow.corpus.normalise import labelling
from spanflow.corpus.notes import quote
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import Source
from spanflow.errors import Origin, RowError
from spanflow.files import digest
from spanflow.migrations import Stored

ACCEPT = "accept"
MARK = "spanflow_suggestion"
"""The key or column that holds `mark_of` the suggested spans."""
UNCHECKED, REJECTED = "unchecked-suggestion", "rejected-suggestion"

_MARK = re.compile(r"v([0-9]{1,6})-[0-9a-f]{10}")
_ANSWERS = {
    **dict.fromkeys(("yes", "y", "true", "1", "ok", "accept", "accepted", "✓", "✔", "हाँ", "हां", "haan"), True),
    **dict.fromkeys(("no", "n", "false", "0", "skip", "reject", "rejected", "नहीं", "नही", "nahi"), False),
}


class Suggestion(NamedTuple):
    mark: Any
    accept: Any


def suggestion_in(record: Mapping[str, Any]) -> Suggestion | None:
    return Suggestion(record[MARK], record.get(ACCEPT)) if MARK in record else None


def mark_of(sentence: Sentence) -> str:
    """A hash of the spans, by which a correction shows."""
    spans = sorted((place, phrase, label.casefold()) for place, phrase, label in labelling(sentence))
    return f"v{Stored.SUGGESTION.version}-{digest(spans)[:10]}"


def is_corrected(sentence: Sentence, suggestion: Suggestion) -> bool:
    """False too if the mark is lost, since nothing then shows that a person has been at work."""
    found = _MARK.fullmatch(str(suggestion.mark).strip())
    if found:
        Stored.SUGGESTION.check(int(found[1]), sentence.origin)
    return found is not None and found[0] != mark_of(sentence)


def _answer(value: Any, origin: Origin) -> bool | None:
    if not (text := "" if is_null(value) else str(value).strip().removesuffix(".0").rstrip(".\ufe0f").casefold()):
        return None
    if text not in _ANSWERS:
        raise RowError(f"{ACCEPT} is {quote(value)}. Write yes or no, or leave it empty", origin, "neither yes nor no")
    return _ANSWERS[text]


def if_accepted(
    suggestion: Suggestion, read: Callable[[], Sentence], origin: Origin, source: Source
) -> Iterator[Sentence]:
    """A rejected row is not read, so that its faults don't matter."""
    answer = _answer(suggestion.accept, origin)
    if answer is False:
        source.notes.add(REJECTED, origin, "a suggestion that was rejected is left out")
        return
    sentence = read()
    if is_corrected(sentence, suggestion) or answer or source.options.accept_unchanged:
        yield sentence.with_provenance(picked=True)
    else:
        advice = f"If it is right, write yes under {ACCEPT}; if you have checked them all, pass --accept-unchanged"
        source.notes.add(UNCHECKED, origin, f"a suggestion that nobody accepted or corrected is left out. {advice}")
