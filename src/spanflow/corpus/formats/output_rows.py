"""The header and rows of a table that is written, with the columns that its sentences were read with."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from spanflow.corpus.codec import flat_spans, flatten, tags_of
from spanflow.corpus.formats import Cell, TableRows
from spanflow.corpus.formats.jsons import to_json
from spanflow.corpus.formats.lines import note_what_groups_lose
from spanflow.corpus.groups import grouped_pair
from spanflow.corpus.kept import GROUP_COLUMNS, TAG_COLUMNS, Kept, beside, is_null
from spanflow.corpus.notes import Notes, quote
from spanflow.corpus.prediction import verdict_of
from spanflow.corpus.provenance import ID, LABELLED_BY, is_weak, marks_of
from spanflow.corpus.record import span_record
from spanflow.corpus.sentence import GROUP, Sentence, Span
from spanflow.errors import Origin

Results = Iterable[tuple[Kept | None, Sequence[Sequence[Any]], Origin | None]]
"""For each sentence, its input row, and the values of spanflow's own columns in each row that it gives."""
_SUBMISSIONS = (GROUP_COLUMNS, GROUP_COLUMNS[:1], ())


class Verbatim(str):
    """A cell of the shared task's submission, whose scorer compares exact strings."""


def cell_of(value: Any) -> Cell:
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:  # half of an emoji, which only JSON can spell
            return value.encode(errors="backslashreplace").decode()
        return value
    return "" if is_null(value) else value if type(value) in (int, float) else to_json(value)


def objects(own: Sequence[str], results: Results) -> Iterator[tuple[dict[str, Any], Origin | None]]:
    for kept, rows, origin in results:
        yield from ((beside(kept, dict(zip(own, row, strict=True))), origin) for row in rows)


def _streamed(own: Sequence[str], first: Kept | None, results: Results, notes: Notes) -> TableRows:
    header = beside(first, dict.fromkeys(own) | {name: first.cells.get(name) for name in own[:1] if first})
    yield list(header), None
    for row, origin in objects(own, results):
        late = [cell_of(value) for name, value in row.items() if name not in header and value != ""]
        if late:
            notes.add("late-cell", origin, f"the cell {quote(late[0])} has no column, and is put beside the table")
        yield [*(cell_of(row.get(name)) for name in header), *[""] * bool(late), *late], origin


def _spooled(own: Sequence[str], results: Results) -> TableRows:
    """Any JSON record may bring a new key, so the rows wait on disk until the header is known."""
    given: dict[str, None] = {}
    written: dict[str, None] = {}
    count = 0
    with tempfile.TemporaryFile() as spool:
        for result in results:
            given |= dict.fromkeys(name for name in (result[0].cells if result[0] else ()) if name not in own[1:])
            for row, origin in objects(own, [result]):
                written |= dict.fromkeys(row)
                pickle.dump((row, origin), spool)
                count += 1
        header = given | dict.fromkeys(own) | written
        yield list(map(cell_of, header)), None
        spool.seek(0)
        for _ in range(count):
            row, origin = pickle.load(spool)
            yield [cell_of(row.get(name)) for name in header], origin


def table_of(own: Sequence[str], results: Results, notes: Notes) -> TableRows:
    rest = iter(results)
    if (first := next(rest, None)) is None:
        yield own, None
    elif first[0] is None or first[0].from_table:
        yield from _streamed(own, first[0], chain([first], rest), notes)
    else:
        yield from _spooled(own, chain([first], rest))


def foresee(sentences: Iterable[Sentence]) -> tuple[Sequence[Sentence], Iterable[Sentence]]:
    """The sentences from which to choose a table's columns, and all of them. Of a stream, only the first is seen."""
    if isinstance(sentences, Sequence):
        return sentences, sentences
    first = list(islice(rest := iter(sentences), 1))
    return first, chain(first, rest)


def group_rows(sentences: Iterable[Sentence], notes: Notes) -> TableRows:
    """The shared task's two columns. Its own table, or a corpus of word groups, is a submission and has no others."""
    seen, rest = foresee(sentences)
    is_corpus = seen is rest and any(sentence.spans for sentence in seen)

    def others(sentence: Sentence) -> Kept | None:
        kept = sentence.kept
        return kept if kept and not (kept.from_table and tuple(kept.cells) in _SUBMISSIONS) else None

    def results() -> Results:
        for sentence in rest:
            note_what_groups_lose(sentence, notes)
            pair, kept = grouped_pair(sentence), others(sentence)
            is_exact = not kept and (is_corpus or (sentence.kept is not None and bool(sentence.kept.cells)))
            written = sentence.with_spans(Span(s.words, GROUP) for s in flatten(sentence.spans)[0] if len(s) > 1)
            marks = [marks_of(written).get(LABELLED_BY)] if has_mark else []
            yield kept, [[*map(Verbatim if is_exact else str, pair), *marks]], sentence.origin

    has_mark = any(is_weak(sentence) and others(sentence) for sentence in seen)
    return table_of((*GROUP_COLUMNS, *[LABELLED_BY] * has_mark), results(), notes)


def tag_rows(sentences: Iterable[Sentence], notes: Notes, *, flat: bool) -> TableRows:
    """Text, words and tags. Unless the spans are known to be `flat`, they have a column too."""
    seen, rest = foresee(sentences)
    marks = {name for sentence in seen for name in marks_of(sentence)}
    verdict = list(verdict_of(seen[0])) if seen else []

    def results() -> Results:
        for sentence in rest:
            kept, text = sentence.kept, sentence.text
            if kept and kept.read == "text" and not sentence.offsets:  # a date, say, gives no words but is not lost
                text = kept.cells["text"]
            written = sentence.with_spans(flat_spans(sentence, notes)) if flat else sentence
            row: list[Any] = [text, list(written.words), tags_of(written)]
            row += [] if flat else [[span_record(written, span) for span in written.spans]]
            row += map(verdict_of(sentence).get, verdict)
            own = marks_of(written)
            if ID in marks:
                kept = kept or Kept({ID: own.get(ID)}, from_table=True)
            yield kept, [row + [own.get(LABELLED_BY)] * (LABELLED_BY in marks)], sentence.origin

    return table_of((*TAG_COLUMNS, *["spans"] * (not flat), *verdict, *marks & {LABELLED_BY}), results(), notes)
