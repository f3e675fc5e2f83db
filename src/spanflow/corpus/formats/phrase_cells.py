"""The cells of a sheet of suggestions: a column for each span type, with phrases such as `चल हट | यार [2]`."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain

from spanflow.corpus.bad_rows import each_of
from spanflow.corpus.formats.annotation_tools import read_label
from spanflow.corpus.formats.fields import Fields
from spanflow.corpus.limits import MAX_SENTENCE_PHRASES, MAX_SENTENCE_WORDS, OVER_A_LIMIT
from spanflow.corpus.notes import quote
from spanflow.corpus.offsets import spans_over, with_spans
from spanflow.corpus.phrases import Finder, Phrase, Place, means_none, with_phrases
from spanflow.corpus.provenance import ACCEPT, MARK
from spanflow.corpus.sentence import Sentence, Span
from spanflow.corpus.source import Source
from spanflow.errors import Origin, RowError

TEXT = "text"
_COLUMN = re.compile(r"phrases\s*:(.*)", re.IGNORECASE | re.DOTALL)
_NUMBERED = re.compile(r"(.*\S) ?\[(\d{1,5})\]")
_GAP = re.compile(r"(?<=\d\]) ?(?:\.\.\.|…) ?")
_BETWEEN = re.compile(r"\||(?<=\d\]) ?[,;/]")


def column_of(label: str) -> str:
    return f"phrases: {label}"


def type_of(column: str) -> str | None:
    found = _COLUMN.fullmatch(column.strip())
    return found[1] if found else None


def sheet_fields(header: Sequence[str]) -> Fields | None:
    """The columns of a sheet of suggestions, wherever they have been moved. None for any other table."""
    names = [name.strip().casefold() for name in header]
    phrases = [index for index, name in enumerate(names) if type_of(name) is not None]
    if not phrases or TEXT not in names or not {ACCEPT, MARK} & set(names):
        return None
    return {"phrase": phrases, **{name: [names.index(name)] for name in (TEXT, ACCEPT, MARK) if name in names}}


class _Occurrences:
    def __init__(self, sentence: Sentence) -> None:
        self._text, self.finder = sentence.text, Finder(sentence)
        self._starts = {start: index for index, (start, _) in enumerate(sentence.offsets)}
        self._ends = {end: index + 1 for index, (_, end) in enumerate(sentence.offsets)}
        self.of = cache(self._all)

    def as_spelt(self, phrase: str) -> list[Place]:
        if not all(part in self._text for part in phrase.split()):
            return []
        pattern = r"\s+".join(map(re.escape, phrase.split()))
        found = (match.span(1) for match in re.finditer(f"(?=({pattern}))", self._text))
        return [(self._starts[a], self._ends[b]) for a, b in found if a in self._starts and b in self._ends]

    def _all(self, phrase: str) -> list[Place]:
        """What the number after a phrase counts: its exact spellings, and others that begin elsewhere."""
        return sorted((dict(self.finder.whole_words(phrase)) | dict(self.as_spelt(phrase))).items())


def write_cells(sentence: Sentence, labels: Sequence[str]) -> list[str]:
    """A cell for each span type. A phrase is numbered if it could otherwise mean more than its span."""
    occurrences, spans = _Occurrences(sentence), sentence.spans
    has_signs = bool(re.search(r"[.…|,;/]", sentence.text))  # which a reader could take for a gap or a separator

    def typed(span: Span) -> str:
        parts = {place: " ".join(occurrences.finder.text_at(place).split()) for place in span.parts}
        is_odd = len(spans) > MAX_SENTENCE_PHRASES or (span.has_gap and has_signs)
        for place, phrase in parts.items():
            is_odd = is_odd or bool(means_none(phrase, sentence) or _NUMBERED.fullmatch(phrase))
            is_odd = is_odd or not occurrences.finder.whole_words(phrase) == occurrences.of(phrase) == [place]
        numbered = (f"{phrase} [{occurrences.of(phrase).index(place) + 1}]" for place, phrase in parts.items())
        return " ... ".join(numbered if is_odd else parts.values())

    between = "\n" if {"|", "]"} & set(sentence.text) else " | "
    return [between.join(typed(span) for span in spans if span.label == label) for label in labels]


def _pieces(cell: str, occurrences: _Occurrences) -> Iterator[str]:
    for line in filter(None, (" ".join(line.split()) for line in cell.splitlines())):
        numbered = _NUMBERED.fullmatch(line)
        parts = _GAP.split(line) if numbered and not occurrences.as_spelt(numbered[1]) else [line]
        if all(occurrences.as_spelt(part.rpartition("[")[0] if numbered else part) for part in parts):
            yield line
        else:
            yield from filter(None, map(str.strip, _BETWEEN.split(line)))


def read_cells(sentence: Sentence, cells: Sequence[tuple[str, str]], origin: Origin, source: Source) -> Sentence:
    """`cells` has each column's type and text. A phrase with no number is found as in any other table."""
    occurrences = _Occurrences(sentence)
    phrases = [
        Phrase(piece, read_label(label, origin, source), origin)
        for label, cell in cells
        for piece in _pieces(cell, occurrences)
    ]
    if len(phrases) > MAX_SENTENCE_WORDS:
        raise RowError(f"this sentence is over the limit of {MAX_SENTENCE_WORDS:,} phrases", origin, OVER_A_LIMIT)

    def nth(phrase: Phrase, part: str) -> range:
        numbered = _NUMBERED.fullmatch(part) or (None, part, "1")
        places = occurrences.of(numbered[1])
        if not 1 <= int(numbered[2]) <= len(places):
            times = {0: "does not have it", 1: "has it once"}.get(len(places), f"has it {len(places)} times")
            message = f"{quote(phrase.text)} means occurrence {numbered[2]} of the phrase, but its sentence {times}"
            raise RowError(message, origin, "phrase not in its sentence")
        return range(*places[int(numbered[2]) - 1])

    def placed(phrase: Phrase) -> list[Span]:
        parts = [phrase.text] if occurrences.as_spelt(phrase.text.rpartition("[")[0]) else _GAP.split(phrase.text)
        return spans_over((word for part in parts for word in nth(phrase, part)), phrase.label, origin, source)

    plain = [phrase for phrase in phrases if not _NUMBERED.fullmatch(phrase.text)]
    spans = chain.from_iterable(each_of(placed, [phrase for phrase in phrases if _NUMBERED.fullmatch(phrase.text)]))
    return with_spans(sentence, [*spans, *with_phrases(sentence, plain, origin, source).spans], origin, source)
