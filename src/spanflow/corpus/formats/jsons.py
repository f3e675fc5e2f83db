"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from spanflow.corpus.formats.annotations import flatten_task, is_task
from spanflow.corpus.formats.cells import check_depth, too_deep
from spanflow.corpus.formats.fields import CONTENT, LABELS, check_fields, choose_fields, listing, recognise
from spanflow.corpus.formats.records import Entry, read_entries
from spanflow.corpus.limits import MAX_DOCUMENT_BYTES, MAX_LINE_CHARACTERS
from spanflow.corpus.notes import Notes, quote
from spanflow.corpus.record import to_record
from spanflow.corpus.schemes import Tagged
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import BOM, Source
from spanflow.errors import InputError, Origin

_DECODER = json.JSONDecoder(strict=False)
_SPACE = re.compile(rf"[\s{BOM}]*")
_LIST_OF_RECORDS = re.compile(r"""\[\s*(?:[\[{\]]|"(?:[^"\\]|\\.)*+"\s*+(?:\]|,\s*"))""")
_WRAPPERS = ("data", "rows", "sentences", "examples", "records", "items", "annotations", "tasks")
# Other programs' readers end a line at these, though JSON allows them within a string.
_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")


class _Scanner:
    """JSON values one after another, or the items of a top-level list, each with its line."""

    def __init__(self, text: str, first_line: int, source: Source) -> None:
        self.text, self.line, self.source, self.position = text, first_line, source, 0

    def _move_to(self, position: int) -> None:
        position = _SPACE.match(self.text, position).end()  # type: ignore[union-attr]
        if position < len(self.text):
            self.line += self.text.count("\n", self.position, position)
        self.position = position

    def _take(self, character: str) -> bool:
        if found := self.text.startswith(character, self.position):
            self._move_to(self.position + 1)
        return found

    def _value(self) -> tuple[Any, Origin]:
        origin = self.source.at(self.line)
        try:
            value, end = _DECODER.raw_decode(self.text, self.position)
        except json.JSONDecodeError as error:
            line = self.line + self.text[self.position : error.pos].rstrip().count("\n")
            cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
            raise InputError(f"this is not valid JSON: {cause}", self.source.at(line)) from None
        except RecursionError:
            raise too_deep(origin) from None
        except ValueError:
            raise InputError("this JSON holds a number with too many digits", origin) from None
        check_depth(value, origin)
        self._move_to(end)
        return value, origin

    def __iter__(self) -> Iterator[tuple[Any, Origin]]:
        self._move_to(0)
        while self.position < len(self.text):
            if not _LIST_OF_RECORDS.match(self.text, self.position):
                yield self._value()
                self._take(",")
                continue
            self._take("[")
            while not self._take("]"):
                yield self._value()
                if not self._take(",") and not self.text.startswith("]", self.position):
                    raise InputError("this is not valid JSON: a comma or ] is missing", self.source.at(self.line))


def _has_a_value_per_line(source: Source) -> bool:
    lines = [line.strip() for line in source.head if line.strip()]
    if not lines or len(lines[0]) > MAX_LINE_CHARACTERS:
        return not lines
    # A first record that is cut short is still told by the whole ones after it.
    return lines[0][-1] in '}]"' and len(lines[0]) > 1 and not (lines[0].startswith("[{") and lines[0][-1] == "}")


def _values(source: Source) -> Iterator[tuple[Any, Origin]]:
    """Extensions are no guide here: many a .json has a record per line, and many a .jsonl is one list."""
    if _has_a_value_per_line(source):
        for number, line in source.lines():
            yield from _Scanner(line, number, source)
    else:
        source.check_size(MAX_DOCUMENT_BYTES)
        yield from _Scanner(source.whole(), 1, source)


def _by_column(value: dict[str, Any]) -> list[Any] | None:
    """The records of a data frame, saved as pandas and Hugging Face datasets do."""
    names, rows = value.get("columns"), value.get("data")
    if isinstance(names, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows):
        return [dict(zip(map(str, names), row, strict=False)) for row in rows]
    columns, fields = list(value.values()), recognise(tuple(value))
    content = [columns[fields[field][0]] for field in CONTENT if field in fields]
    if not content or is_task(value):
        return None
    if all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns):
        return [{name: column[row] for name, column in value.items()} for row in columns[0]]
    if all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns) and len(columns) > 1:
        nested = "words" not in fields or any(isinstance(item, list) for item in columns[fields["words"][0]])
        if nested and not any(isinstance(item, dict) for item in content[0]):
            return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
    return None


def _unwrap(value: Any, origin: Origin) -> list[Any]:
    """The records within an object that wraps a whole corpus; else the value itself."""
    if not isinstance(value, dict):
        return [value]
    if (records := _by_column(value)) is not None:
        return records
    if any(isinstance(item, str) for name, item in value.items() if recognise((name,)).keys() & set(CONTENT)):
        return [value]
    if is_task(value) or "words" in recognise(tuple(value)):
        return [value]
    lists = [
        name for name, item in value.items() if isinstance(item, list) and item and isinstance(item[0], dict | list)
    ]
    wrappers = [name for name in lists if name in _WRAPPERS] or lists
    if len(wrappers) > 1 and all(isinstance(item, list) for item in value.values()):
        raise InputError(f"this holds several lists of records ({listing(wrappers)}). Give each its own file", origin)
    whole_corpus = len(wrappers) == 1 and (len(value) == 1 or wrappers[0] in _WRAPPERS)
    return value[wrappers[0]] if whole_corpus else [value]


def _as_record(value: Any, origin: Origin, source: Source) -> dict[str, Any] | None:
    match value:
        case str():
            return {"text": value}
        case [str() as text, dict() as rest]:  # spaCy's training data
            return {**rest, "text": text}
        case {"row": dict() as row, "row_idx": _}:  # the Hugging Face dataset viewer
            return row
        case {"answer": "reject" | "ignore"} if source.role != "text":
            source.notes.add("not-annotated", origin, "a record that its annotator rejected or ignored is left out")
            return None
        case dict() if is_task(value):
            return flatten_task(value, origin, source)
        case {"annotation_id": _} if not recognise(tuple(value)).keys() & set(LABELS):
            return {**value, "spans": []}  # Label Studio's JSON-MIN omits an empty list
        case dict():
            return value
    raise InputError(
        f"{quote(value)} is no record. A record is an object with words and tags, or text and spans", origin
    )


def _entries(source: Source) -> Iterator[Entry]:
    first_labelled: bool | None = None
    for value, origin in _values(source):
        for item in _unwrap(value, origin):
            if (record := _as_record(item, origin, source)) is None:
                continue
            names = list(record)
            fields = choose_fields(names, source, origin)
            labelled = any(field in fields for field in LABELS)
            if first_labelled is None:
                first_labelled = labelled
            if source.role != "text" and labelled != first_labelled:
                has = "has labels, but the first has none" if labelled else "has no labels, though the first has"
                raise InputError(f"this record {has}. For a sentence with no spans, give an empty list", origin)
            check_fields(fields, names, source, origin)
            yield Entry.pick(list(record.values()), fields, origin)


def read_json(source: Source) -> Iterator[Sentence | Tagged]:
    return read_entries(_entries(source), source)


def to_json(value: Any) -> str:
    return _LINE_BREAKS.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))


def write_jsonl(sentences: Iterable[Sentence], out: TextIO, notes: Notes) -> None:
    for sentence in sentences:
        out.write(to_json(to_record(sentence)) + "\n")


def write_json(sentences: Iterable[Sentence], out: TextIO, notes: Notes) -> None:
    out.write("[")
    for index, sentence in enumerate(sentences):
        out.write((",\n" if index else "\n") + to_json(to_record(sentence)))
    out.write("\n]\n")
