"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, TextIO

from spanflow.corpus.formats.annotation_tools import BAD_RECORD, Export, Json, is_task, needs_whole_file
from spanflow.corpus.formats.entries import Entry
from spanflow.corpus.formats.fields import (
    CONTENT,
    LABELS,
    check_fields,
    choose_fields,
    names_to_read,
    recognise,
    sentence_column,
)
from spanflow.corpus.formats.json_values import read_values
from spanflow.corpus.formats.records import read_entries
from spanflow.corpus.formats.word_rows import has_a_word_per_row, read_word_rows
from spanflow.corpus.kept import Kept, is_null
from spanflow.corpus.notes import Notes, quote
from spanflow.corpus.provenance import LABELLED_BY, MARK
from spanflow.corpus.record import to_record
from spanflow.corpus.schemes import Tagged
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import Source
from spanflow.corpus.tags import is_tag
from spanflow.errors import InputError, Origin, RowError

# Other programs' readers end a line at the first three, though JSON allows them. UTF-8 can't hold a surrogate.
_TO_ESCAPE = re.compile(r"[\x85\u2028\u2029\ud800-\udfff]")

Values = Iterable[tuple[Any, Origin]]


def _frame_rows(value: Any) -> list[Any] | None:
    """The records of a data frame that pandas or Hugging Face datasets saved by column."""
    if not isinstance(value, dict) or is_task(value):
        return None
    names, rows = value.get("columns"), value.get("data")
    if isinstance(names, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows):
        return [dict(zip(map(str, names), row, strict=False)) for row in rows]
    columns, fields = list(value.values()), recognise(tuple(value))
    field = next((field for field in CONTENT if field in fields), None)
    if field is None:
        return None
    if all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns):
        return [{name: column[row] for name, column in value.items()} for row in columns[0]]
    if all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        items = columns[fields[field][0]]
        if any(isinstance(item, list) or (field != "words" and " " in str(item).strip()) for item in items):
            return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
    return None


def _from_list(value: list[Any]) -> dict[str, Any] | None:
    match value:
        case [str() as text, dict() as rest]:  # spaCy's training data
            return {**rest, "text": text}
        case [_, *_] if all(isinstance(pair, list) and len(pair) > 1 and is_tag(str(pair[-1])) for pair in value):
            return {"words": [pair[0] for pair in value], "tags": [pair[-1] for pair in value]}
        case [list() as words, list() as tags]:
            return {"words": words, "tags": tags}
    return {"words": value} if all(isinstance(word, str) for word in value) else None


def _as_record(value: Any, origin: Origin) -> Json:
    match value:
        case str():
            return {"text": value}
        case list() if record := _from_list(value):
            return record
        case {"row": dict() as row, "row_idx": _}:  # the Hugging Face dataset viewer
            return row
        case dict():
            return value
    advice = "A record is an object with words and tags, or text and spans"
    raise RowError(f"{quote(value)} is no record. {advice}", origin, BAD_RECORD)


def _records(values: Values, source: Source) -> Iterator[tuple[Json, Json, Origin]]:
    """What is to be read of each record, and the whole of it."""
    for value, origin in values:
        for item in _frame_rows(value) or [value]:
            if item is None and not source.keeps_rows:
                source.notes.add("not-annotated", origin, "a record that is null, as for a skipped text, is left out")
                continue
            with source.row([item]):
                record = {} if item is None else _as_record(item, origin)
                names = names_to_read(keys := list(record), source, origin)
                yield record if names is keys else {name: record[name] for name in names if name}, record, origin


def _plain_records(values: Values, source: Source) -> Iterator[tuple[Json, Json, Origin]]:
    """Only the whole of a Label Studio export shows what a record without labels means."""
    records = _records(values, source)
    head = [] if source.role == "text" else source.ahead(records)
    if any(needs_whole_file(record, source) for record, *_ in head):
        head += records
    export = Export([record for record, *_ in head], source)
    for record, whole, origin in chain(head, records):
        with source.row([record]):
            yield from [(each, whole, origin) for each in export.plain(record, origin)]


def _keeping(entry: Entry, kept: Kept) -> Entry:
    """A null sentence is an empty one."""
    content = [field for field in CONTENT if field in entry.values]
    blanks = dict.fromkeys(content, "") if all(is_null(entry.values[field]) for field in content) else {}
    return entry._replace(values=entry.values | blanks, kept=kept)


def _has_scores(record: Json) -> bool:
    spans = record.get("spans")
    return isinstance(spans, list) and any(isinstance(span, dict) and "score" in span for span in spans)


def _entries(values: Values, source: Source) -> Iterator[Entry]:
    first_labelled: bool | None = None
    for record, whole, origin in _plain_records(values, source):
        if source.keeps_rows and not whole:
            yield Entry({"text": ""}, origin, kept=Kept({}))
            continue
        with source.row([record]):
            names = list(record)
            try:
                fields = choose_fields(names, source, origin)
                labelled = any(field in fields for field in LABELS)
                if source.role != "text" and first_labelled not in (None, labelled):
                    has = (
                        "has labels, but the first has none"
                        if labelled
                        else "has no known labels, though the first has"
                    )
                    raise InputError(f"this record {has}. For a sentence with no spans, give an empty list", origin)
                check_fields(fields, names, source, origin)
            except InputError as error:
                if first_labelled:  # so the options are right, and this record is not
                    raise RowError(error.message, origin, "missing key") from None
                raise
            first_labelled = first_labelled or labelled
            entry = Entry.pick(
                list(record.values()),
                fields,
                origin,
                names,
                record if whole is record or is_task(whole) else whole | record,
            )
            if _has_scores(record) and not (MARK in entry.values or entry.answer or LABELLED_BY in whole):
                source.has_scores = True
            if isinstance(entry.values.get("text"), list) and "words" not in fields:
                entry.values["words"] = entry.values.pop("text")
            if source.keeps_rows:
                name = names[sentence_column(fields)]
                entry = _keeping(entry, Kept(whole, name if whole.get(name) is record[name] else None))
            yield entry


def _is_empty_row(entry: Entry) -> bool:
    """pandas keeps an empty row of a table as a record of nulls."""
    return bool(entry.given) and all(map(is_null, entry.given.values()))


def _as_cells(entry: Entry) -> Entry:
    def cell(value: Any) -> str:
        return "" if value is None else str(value)

    cells: dict[str, Any] = {field: cell(value) for field, value in entry.values.items()}
    cells["layers"] = list(map(cell, entry.values.get("layers", ())))
    return entry._replace(values={"empty": True} if _is_empty_row(entry) else cells)


def _without_empty_rows(entries: Iterable[Entry], source: Source) -> Iterator[Entry]:
    """The shared task's scorer counts an empty row, so among word groups it is a sentence."""
    for entry in entries:
        if source.role == "text" or "grouped" in entry.values or not _is_empty_row(entry):
            yield entry


def read_json(source: Source) -> Iterator[Sentence | Tagged]:
    return read_records(read_values(source), source)


def read_records(values: Values, source: Source) -> Iterator[Sentence | Tagged]:
    """Any format whose records are JSON values can be read by this."""
    entries = _entries(values, source)
    head = list(islice(entries, 1))
    if head and isinstance(head[0].values.get("words"), str):
        head += [] if source.is_waiting() else source.ahead(entries)
        if has_a_word_per_row(cells := list(map(_as_cells, head))):
            return read_word_rows(cells, map(_as_cells, entries), source)
    return read_entries(_without_empty_rows(chain(head, entries), source), source)


def to_json(value: Any) -> str:
    return _TO_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))


def write_objects(records: Iterable[Json], out: TextIO, *, as_list: bool) -> None:
    if as_list:
        out.write("[")
        for index, record in enumerate(records):
            out.write((",\n" if index else "\n") + to_json(record))
        out.write("\n]\n")
    else:
        for record in records:
            out.write(to_json(record) + "\n")


def write_jsonl(sentences: Iterable[Sentence], out: TextIO, notes: Notes) -> None:
    write_objects(map(to_record, sentences), out, as_list=False)


def write_json(sentences: Iterable[Sentence], out: TextIO, notes: Notes) -> None:
    write_objects(map(to_record, sentences), out, as_list=True)
