"""What a person has made of a model's suggestion. It is gold only if they accepted or corrected it."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from spanflow.corpus.provenance import ACCEPT, differs_from_mark, yes_or_no
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import Source
from spanflow.errors import Origin

MARK = "spanflow_suggestion"
"""The key or column that holds `mark_of` the suggested spans."""
UNCHECKED, REJECTED = "unchecked-suggestion", "rejected-suggestion"


class Suggestion(NamedTuple):
    mark: Any
    accept: Any


def suggestion_in(record: Mapping[str, Any]) -> Suggestion | None:
    return Suggestion(record[MARK], record.get(ACCEPT)) if MARK in record else None


def is_corrected(sentence: Sentence, suggestion: Suggestion) -> bool:
    return differs_from_mark(sentence, suggestion.mark)


def if_accepted(
    suggestion: Suggestion, read: Callable[[], Sentence], origin: Origin, source: Source
) -> Iterator[Sentence]:
    """A rejected row is not read, so that its faults don't matter."""
    answer = yes_or_no(suggestion.accept, origin)
    if answer is False:
        source.notes.add(REJECTED, origin, "a suggestion that was rejected is left out")
        return
    sentence = read()
    if is_corrected(sentence, suggestion) or answer or source.options.accept_unchanged:
        yield sentence.with_provenance(picked=True)
    else:
        advice = f"If it is right, write yes under {ACCEPT}; if you have checked them all, pass --accept-unchanged"
        source.notes.add(UNCHECKED, origin, f"a suggestion that nobody accepted or corrected is left out. {advice}")
