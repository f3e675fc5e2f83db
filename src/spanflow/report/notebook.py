"""Records as a piece of HTML for a notebook, drawn as the pages draw spans."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from spanflow.corpus.schemes import tags_of
from spanflow.corpus.sentence import Sentence, Span
from spanflow.errors import Origin
from spanflow.report.highlight import templates

_SHOWN = 50
_COMPARED = ({"spans": "given", "suggested": "suggested"}, {"gold": "gold", "predicted": "predicted"})
"""The keys of two readings that a record may hold, with their titles."""

Json = Mapping[str, Any]
Line = tuple[str, Sentence, set[Span] | None, str]
"""A title, and the arguments of the pages' `marked`."""


def _extent(span: Json) -> tuple[int, int, str]:
    return span["start"], span["end"], span["label"]


def _line(title: str, text: str, spans: Sequence[Json], other: Sequence[Json] | None = None, fault: str = "") -> Line:
    """Each span stands as one word, so a record needs no words of its own."""
    spans = sorted(spans, key=_extent)
    marks = [Span(place, place + 1, span["label"]) for place, span in enumerate(spans)]
    scores = tuple(span["score"] for span in spans) if all("score" in span for span in spans) else None
    offsets = tuple((span["start"], span["end"]) for span in spans)
    sentence = Sentence(text, offsets, tuple(tags_of(marks, len(marks))), scores=scores)
    if other is None:
        return title, sentence, None, fault
    shared = set(map(_extent, other))
    return title, sentence, {mark for mark, span in zip(marks, spans, strict=True) if _extent(span) in shared}, fault


def _lines(record: Json) -> Iterator[Line]:
    for titles in _COMPARED:
        if all(isinstance(record.get(key), list) for key in titles):
            first, second = titles
            yield _line(titles[first], record["text"], record[first], record[second], "lost")
            yield _line(titles[second], record["text"], record[second], record[first], "wrong")
            return
    yield _line("", record["text"], record["spans"])


def _place(record: Json) -> Origin | None:
    return Origin(str(record["file"]), record["line"]) if record.get("file") and record.get("line") else None


def records_html(records: Sequence[Json]) -> str | None:
    """None if a record was edited into something that can't be drawn; a notebook then shows it as plain data."""
    try:
        rows = [(_place(record), list(_lines(record))) for record in records[:_SHOWN]]
    except (AttributeError, KeyError, TypeError, ValueError):
        return None
    return templates().get_template("notebook.html").render(rows=rows, count=len(records))
