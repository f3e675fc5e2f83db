"""A sentence on each line: plain text, or text with its groups joined."""

import re
from collections.abc import Iterable, Iterator
from typing import TextIO

from spanflow.corpus.codec import flat_spans
from spanflow.corpus.groups import JOIN, grouped_line, parse_grouped
from spanflow.corpus.notes import Notes
from spanflow.corpus.sentence import GROUP, Sentence
from spanflow.corpus.source import Source

JOINED = re.compile(rf"[^\s_]{JOIN}[^\s_]")
_NO_LABELS = (
    f"this looks like plain text, with neither tags nor groups joined by {JOIN}. "
    "If it is a corpus, name its format with --format"
)


def read_text(source: Source) -> Iterator[Sentence]:
    """Empty lines are sentences only in text to be tagged, whose output matches it line for line."""
    if any(line.strip() for line in source.head):
        source.without_labels(_NO_LABELS, source.at(1))
    for number, line in source.lines():
        if JOINED.search(line):
            source.notes.add(
                "joined-word", source.at(number), f"a word holds {JOIN}; for groups, pass --format grouped"
            )
        if line.strip() or source.role == "text":
            with source.row([line.strip()]):
                yield source.sentence(line.rstrip("\r\n"), source.at(number))


def read_grouped(source: Source) -> Iterator[Sentence]:
    for number, line in source.lines():
        if line.strip() or source.role == "text":
            with source.row([line.strip()]):
                yield parse_grouped(line.rstrip("\r\n"), source.at(number), strict=source.role in ("gold", "optional"))


def note_what_groups_lose(sentence: Sentence, notes: Notes) -> None:
    for span in flat_spans(sentence, notes):
        if len(span) == 1:
            notes.add("one-word-group", sentence.origin, "a span of one word is no group, and is written unmarked")
        elif span.label != GROUP:
            notes.add("type-lost", sentence.origin, f"grouped text does not keep a span's type, here {span.label}")


def one_line(text: str) -> str:
    return re.sub(r"\r\n?|\n", " ", text) + "\n"


def write_grouped(sentences: Iterable[Sentence], out: TextIO, notes: Notes) -> None:
    for sentence in sentences:
        note_what_groups_lose(sentence, notes)
        out.write(one_line(grouped_line(sentence)))


def write_text(sentences: Iterable[Sentence], out: TextIO, notes: Notes) -> None:
    for sentence in sentences:
        notes.add("spans-lost", sentence.origin, "plain text does not keep spans", len(sentence.spans))
        out.write(one_line(sentence.text))
