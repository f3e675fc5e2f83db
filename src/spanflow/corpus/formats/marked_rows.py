"""Rows that each mark one span of their sentence, by a phrase or by a start and an end."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from spanflow.corpus.bad_rows import each_of, raise_all
from spanflow.corpus.formats.annotation_tools import read_extent, read_label
from spanflow.corpus.formats.cells import parse_list
from spanflow.corpus.formats.entries import BAD_VALUE, Entry, unlabelled
from spanflow.corpus.formats.fields import plain_name
from spanflow.corpus.limits import MAX_SENTENCE_PHRASES
from spanflow.corpus.notes import quote
from spanflow.corpus.offsets import UNTYPED, Extent, with_extents, with_spans
from spanflow.corpus.phrases import Phrase, with_phrases
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import Source
from spanflow.corpus.tags import is_tag, tag_number
from spanflow.errors import RowError

_PRESENT = {"1", "yes", "y", "true", "हाँ", "हां"}


_ABSENT = re.compile(
    r"0|no?|o|false|none|negative|नहीं|शाब्दिक|literal.*|(?:non|not|no)(?:an?)?(?:slang|idiom|figurative|informal|mwe).*"
)


def says_no(value: object) -> bool:
    """Whether a label beside a phrase says that the sentence does not use it as a span."""
    return bool(_ABSENT.fullmatch(_flag(value)))


def _flag(value: object) -> str:
    return plain_name(str(value).removesuffix(".0"))


def _phrase_label(entry: Entry, source: Source) -> str | None:
    """A phrase's type. None where a yes-or-no column says that the sentence does not use it as a span."""
    label = UNTYPED
    for value in (None if _has_word_tags(entry) else entry.values.get("tags"), entry.values.get("type")):
        if value is not None and says_no(value):
            return None
        if value not in (None, "") and _flag(value) not in _PRESENT:
            label = read_label(value, entry.origin, source)
    return label


def phrases_of(entry: Entry, source: Source) -> list[Phrase]:
    cells: list[Any] = []
    for cell in entry.values.get("phrase", ()):
        listed = parse_list(cell, entry.origin) if isinstance(cell, str) else cell
        cells += listed if isinstance(listed, list) else [cell]
    if odd := [cell for cell in cells if cell is not None and not isinstance(cell, str)]:
        raise RowError(f"a phrase should be a string, but is {quote(odd[0])}", entry.origin, BAD_VALUE)
    phrases = [cell for cell in cells if cell and cell.strip()]
    if not phrases:
        return []
    if (label := _phrase_label(entry, source)) is None:
        source.notes.add("literal-phrase", entry.origin, "the row's label says no, so its phrase is not tagged")
        return []
    return [Phrase(phrase, label, entry.origin) for phrase in phrases]


def _extents(entry: Entry, source: Source) -> list[Extent]:
    """The span in a row's own start and end columns."""
    start, end = entry.values["start"], entry.values["end"]
    label = _phrase_label(entry, source)
    if label is None or (start in (None, "") and end in (None, "")):
        return []
    quoted = entry.values.get("phrase", [None])[0]
    if isinstance(parts := entry.values.get("parts"), str):
        parts = parse_list(parts, entry.origin)
    span = {"start": start, "end": end, "label": label, "text": quoted or None, "parts": parts}
    return [read_extent(span, entry.origin, source)]


def tag_count(entry: Entry) -> int:
    """How many tags the entry has, without judging them. 0 if its labels are offsets, a type or anything else."""
    tags = entry.values.get("tags")
    if isinstance(tags, str) and tags.count("[") < 2:
        tags = re.findall(r"""[^\s,;|'"\[\]]+""", tags)
    if not isinstance(tags, list) or not all(is_tag(str(tag)) or tag_number(tag) is not None for tag in tags):
        return 0
    return len(tags)


def _has_word_tags(entry: Entry) -> bool:
    """Beside a phrase, a column called label is as likely to hold the phrase's type as a tag for each word."""
    return ("words" in entry.values and "tags" in entry.values) or tag_count(entry) > 1


def marks_one_span(entry: Entry, source: Source) -> bool:
    values = entry.values
    if "grouped" in values or "spans" in values or not ("phrase" in values or {"start", "end"} <= values.keys()):
        return False
    return source.options.phrase_column is not None or not _has_word_tags(entry)


def read_marked(entries: Sequence[Entry], source: Source) -> Sentence:
    """Each row's faults are its own, but one of them leaves the whole sentence out, whose gold would lack a span."""
    origin = entries[0].origin
    if len(entries) > 1:
        source.notes.add("merged-rows", origin, "rows that mark different spans of one sentence are merged")
    raise_all([entry.fault for entry in entries if entry.fault])
    sentence = unlabelled(entries[0], source)
    if source.role == "text":
        return sentence
    if all({"start", "end"} <= entry.values.keys() for entry in entries):
        marked = each_of(lambda row: with_extents(sentence, _extents(row, source), row.origin, source), entries)
        return with_spans(sentence, [span for each in marked for span in each.spans], origin, source)
    phrases = each_of(lambda row: phrases_of(row, source), entries)
    return with_phrases(sentence, list(chain.from_iterable(phrases)), origin, source)


def _mark(entry: Entry) -> list[Any]:
    return [entry.values.get(field) for field in ("phrase", "start", "end", "parts")]


def _repeats(entry: Entry, other: Entry) -> bool:
    """Rows that give the same words two types make two spans. If one says that they are no span, they disagree."""
    ones, others = ([each.values.get(field) for field in ("type", "tags")] for each in (entry, other))
    disputed = any(label is not None and says_no(label) for label in (*ones, *others))
    return _mark(entry) == _mark(other) and (ones == others or disputed)


def _adds_a_span(entry: Entry, held: Sequence[Entry]) -> bool:
    text = entry.content
    return (
        bool(text)
        and text == held[0].content
        and not any(_repeats(entry, other) for other in held)
        and len(held) <= MAX_SENTENCE_PHRASES
    )


def adjacent(entries: Iterable[Entry], source: Source) -> Iterator[list[Entry]]:
    """Each entry alone; but where an entry holds one span, a sentence with several takes several."""
    held: list[Entry] = []
    for entry in entries:
        one_span = marks_one_span(entry, source)
        if held and not (one_span and _adds_a_span(entry, held)):
            yield held
            held = []
        if one_span:
            held.append(entry)
        else:
            yield [entry]
    if held:
        yield held
