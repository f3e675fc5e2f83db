"""Tagged sentences in forms that are no corpus: a row for each span, and text with its spans hidden."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from spanflow.corpus.formats.catalogue import BY_EXTENSION, FORMATS
from spanflow.corpus.formats.jsons import write_objects
from spanflow.corpus.formats.lines import one_line
from spanflow.corpus.formats.output_rows import Results, objects, table_of
from spanflow.corpus.kept import SPAN_COLUMNS, Kept
from spanflow.corpus.notes import Notes, quote
from spanflow.corpus.record import to_record
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.writing import open_output


def _format_with_columns(out: Path | None) -> str | None:
    found = BY_EXTENSION.get(out.suffix.lower()) if out else None
    return found if found and (FORMATS[found].write_rows or found in ("json", "jsonl")) else None


def _write(own: Sequence[str], results: Results, file: TextIO, format: str, notes: Notes) -> None:
    if write_rows := FORMATS[format].write_rows:
        write_rows(table_of(own, results, notes), file)
    else:
        write_objects((row for row, _ in objects(own, results)), file, as_list=format == "json")


def _span_rows(sentences: Iterable[Sentence]) -> Results:
    for number, sentence in enumerate(sentences, 1):
        spans = to_record(sentence).spans
        rows = [(sentence.text, number, s.start, s.end, s.label, s.text, s.get("score")) for s in spans]
        yield sentence.kept, rows, sentence.origin


def write_spans(sentences: Iterable[Sentence], out: Path | None, *, inputs: Sequence[Path] = ()) -> None:
    """A row for each span, as CSV unless the extension names another table or JSON."""
    notes = Notes()
    with open_output(out, inputs) as file:
        _write(SPAN_COLUMNS, _span_rows(sentences), file, _format_with_columns(out) or "csv", notes)
    notes.warn()


def _masked(sentence: Sentence) -> str:
    characters = list(sentence.text)
    for start, end in chain.from_iterable(map(sentence.extents, sentence.spans)):
        characters[start:end] = re.sub(r"\S", "*", sentence.text[start:end])
    return "".join(characters)


def _masked_rows(sentences: Iterable[Sentence], notes: Notes) -> Results:
    for sentence in sentences:
        kept = sentence.kept or Kept({}, from_table=True)
        column, cells = "text" if kept.read is None else kept.read, dict(kept.cells)
        if sentence.spans or column not in cells:
            cells[column] = _masked(sentence)
        hidden = [sentence.text[a:b].split() for span in sentence.spans for a, b in sentence.extents(span)]
        for name, shown in zip(cells, map(str, cells.values()), strict=True):
            if name != column and any(all(word in shown for word in words) for words in hidden):
                notes.add("unmasked", sentence.origin, f"the column {quote(name)} is not masked, and shows a span")
        yield kept._replace(cells=cells), [()], sentence.origin


def write_masked(sentences: Iterable[Sentence], out: Path | None, *, inputs: Sequence[Path] = ()) -> None:
    """The input with `*` for each character of a span: lines, CSV or JSON Lines, unless the extension says else."""
    notes = Notes()
    with open_output(out, inputs) as file:
        first = list(islice(rest := iter(sentences), 1))
        format = _format_with_columns(out)
        if not format and first and first[0].kept and not (out and out.suffix.lower() == ".txt"):
            format = "csv" if first[0].kept.from_table else "jsonl"
        if format:
            _write((), _masked_rows(chain(first, rest), notes), file, format, notes)
        else:
            for sentence in chain(first, rest):
                file.write(one_line(_masked(sentence)))
    notes.warn()
