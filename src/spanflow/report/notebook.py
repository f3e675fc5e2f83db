"""Records as a piece of HTML for a notebook, drawn as the pages draw spans."""

from collections.abc import Iterator, Mapping, Sequence
from operator import index
from typing import Any

from spanflow.corpus.record import parts_of
from spanflow.errors import Origin
from spanflow.report.highlight import Mark, templates

_SHOWN = 50
_COMPARED = ({"spans": "given", "suggested": "suggested"}, {"gold": "gold", "predicted": "predicted"})
"""The keys of two readings that a record may hold, with their titles."""

Json = Mapping[str, Any]
Line = tuple[str, str, list[Mark]]
"""A title, and the arguments of the pages' `drawn`."""


def _mark(span: Json, text: str, style: str) -> Mark:
    parts = parts_of(span)
    edges = [0, *(index(edge) for part in parts for edge in part), len(text)]
    if edges != sorted(edges):
        raise ValueError(f"{parts} are no parts of the text")
    return Mark(parts, style, span["label"], float(span["score"]) if "score" in span else None)


def _line(title: str, text: str, spans: Sequence[Json], other: Sequence[Json] | None = None, fault: str = "") -> Line:
    shared = [(parts_of(span), span["label"]) for span in other or ()]

    def style(span: Json) -> str:
        return "span" if other is None else "right" if (parts_of(span), span["label"]) in shared else fault

    return title, text, [_mark(span, text, style(span)) for span in spans]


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
