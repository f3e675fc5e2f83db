"""Sentences as HTML with their spans marked. All text is escaped."""

import base64
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from statistics import fmean
from typing import TextIO

from jinja2 import Environment, PackageLoader, StrictUndefined

from spanflow.corpus.sentence import GROUP, OUTSIDE, Sentence, Span


@dataclass(frozen=True, slots=True)
class Piece:
    """A stretch of a sentence's text. `style` is empty between spans."""

    text: str
    style: str = ""
    label: str = ""
    hint: str = ""
    score: str = ""


def pieces(sentence: Sentence, correct: Collection[Span] | None = None, fault: str = "") -> Iterator[Piece]:
    """The whole text in order. Where `correct` is given, the spans that are not in it get the style `fault`."""
    starts = {span.start: span for span in sentence.spans}
    reached = 0
    for word, (start, end) in enumerate(sentence.offsets):
        if start < reached or sentence.tags[word] == OUTSIDE:
            continue
        yield Piece(sentence.text[reached:start])
        if span := starts.get(word):
            style = "span" if correct is None else "right" if span in correct else fault
            score = f"{fmean(sentence.scores[span.start : span.end]):.2f}" if sentence.scores else ""
            yield Piece(sentence.phrase(span), style, "" if span.label == GROUP else span.label, score=score)
            reached = sentence.extent(span)[1]
        else:
            yield Piece(sentence.text[start:end], "stray", hint=f"{sentence.tags[word]} that continues no span")
            reached = end
    yield Piece(sentence.text[reached:])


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
    environment.globals["pieces"] = pieces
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
