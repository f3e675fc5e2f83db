"""Counts and excerpts, as findings quote them."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from spanflow.corpus.sentence import GROUP, Sentence, Span
from spanflow.errors import Origin
from spanflow.quality.findings import Example

CONTEXT_WORDS = 5
EXCERPT_CHARACTERS = 160


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shorten(text: str) -> str:
    return text if len(text) <= EXCERPT_CHARACTERS else text[:EXCERPT_CHARACTERS] + "…"


def bracketed(words: Sequence[str], spans: Sequence[Span], start: int = 0, end: int | None = None) -> str:
    """The words from `start` to `end`, with each span, which must lie among them, as `[its words]LABEL`."""
    shown = list(words[start:end])
    for span in spans:
        shown[span.start - start] = "[" + shown[span.start - start]
        shown[span.end - 1 - start] += "]" + ("" if span.label == GROUP else span.label)
    return " ".join(shown)


def around(sentence: Sentence, start: int, end: int) -> str:
    """The text of the words from `start` to `end`, and of a few on each side."""
    first, last = max(start - CONTEXT_WORDS, 0), min(end + CONTEXT_WORDS, len(sentence)) - 1
    text = sentence.text[sentence.offsets[first][0] : sentence.offsets[last][1]]
    return shorten(("… " if first else "") + text + (" …" if last < len(sentence) - 1 else ""))


def quote(sentence: Sentence, cause: str) -> Example:
    return Example(sentence.origin, cause, shorten(sentence.text))


def place(origin: Origin | None) -> str:
    return str(origin or "another sentence")


def other_place(origin: Origin | None) -> dict[str, Any]:
    """An example's `data` for a fault that lies between two sentences."""
    return {"other": origin and asdict(origin)}
