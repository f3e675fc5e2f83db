"""Sentences as HTML with their spans marked. All text is escaped."""

import base64
import heapq
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import TextIO

from jinja2 import Environment, PackageLoader, StrictUndefined

from spanflow.corpus.prediction import strays_of
from spanflow.corpus.sentence import GROUP, Sentence, Span

_DEEPEST = 12


@dataclass(frozen=True, slots=True)
class Piece:
    """A marked stretch of a sentence's text. Its `content` is plain text and the pieces inside it, in order."""

    style: str
    content: "list[str | Piece]" = field(default_factory=list)
    label: str = ""
    score: str = ""
    hint: str = ""
    number: int | None = None
    """Shared by the pieces of a span that is drawn in several, because it has a gap or crosses another."""


@dataclass(frozen=True, slots=True)
class Mark:
    """Something to draw: where its parts lie in the text, and how they look."""

    parts: Sequence[tuple[int, int]]
    style: str
    label: str = GROUP
    score: float | None = None
    hint: str = ""


def marks_of(sentence: Sentence, correct: Collection[Span] | None = None, fault: str = "") -> list[Mark]:
    """The spans and stray tags. Where `correct` is given, the spans that are not in it get the style `fault`."""
    styles = ("span" if correct is None else "right" if span in correct else fault for span in sentence.spans)
    marks = [
        Mark(sentence.extents(span), style, f"{span.label} ({span.model})" if span.model else span.label, span.score)
        for span, style in zip(sentence.spans, styles, strict=True)
    ]
    strays = strays_of(sentence).items()
    return marks + [Mark([sentence.offsets[n]], "stray", hint=f"{tag} that continues no span") for n, tag in strays]


def pieces(text: str, marks: Sequence[Mark]) -> list[str | Piece]:
    """The whole text, with the marks as boxes within boxes. `drawSpans` in spans.js does the same in a browser.

    A part that runs past the end of the box in which it starts is cut there, and goes on in a box of its own.
    """
    waiting = [(start, -end, index) for index, mark in enumerate(marks) for start, end in mark.parts]
    heapq.heapify(waiting)
    whole, numbers, reached = Piece(""), dict[int, int](), 0
    opened = [(len(text), whole)]

    def advance(place: int) -> None:
        nonlocal reached
        while len(opened) > 1 and opened[-1][0] <= place:
            end, piece = opened.pop()
            piece.content.append(text[reached:end])
            reached = end
        opened[-1][1].content.append(text[reached:place])
        reached = place

    while waiting:
        start, negated, index = heapq.heappop(waiting)
        advance(start)
        mark, (limit, outer) = marks[index], opened[-1]
        if (end := min(-negated, limit)) < -negated:
            rest = text[end:-negated]
            heapq.heappush(waiting, (end + len(rest) - len(rest.lstrip()), negated, index))
        is_last = end == mark.parts[-1][1]
        if not is_last:
            numbers.setdefault(index, len(numbers) + 1)
        label = mark.label if is_last and mark.label != GROUP else ""
        score = f"{mark.score:.2f}" if is_last and mark.score is not None else ""
        piece = Piece(mark.style, [], label, score, mark.hint, numbers.get(index))
        outer.content.append(piece)
        if len(opened) <= _DEEPEST:  # a deeper piece shows only its label
            opened.append((end, piece))
    advance(len(text))
    return whole.content


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("spanflow.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals |= {"pieces": pieces, "marks_of": marks_of}
    font = (files("spanflow.report") / "fonts" / "NotoSansDevanagari.woff").read_bytes()
    environment.globals["font"] = base64.b64encode(font).decode()
    return environment


def write_tagged_html(
    sentences: Iterable[Sentence],
    out: TextIO,
    model: str = "",
    *,
    calibrated: bool | None = False,
    threshold: float = 0.0,
) -> None:
    """Write a self-contained page, a sentence at a time. `calibrated` is None for scores of unknown origin."""
    page = templates().get_template("tagged.html")
    out.writelines(page.generate(sentences=sentences, model=model, calibrated=calibrated, threshold=threshold))
