"""The values of a JSON or JSON Lines file, each with its line."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from spanflow.corpus.formats.annotation_tools import is_task
from spanflow.corpus.formats.cells import check_depth, too_deep
from spanflow.corpus.formats.fields import CONTENT, listing, recognise
from spanflow.corpus.limits import MAX_DOCUMENT_BYTES, MAX_LINE_CHARACTERS
from spanflow.corpus.source import BOM, Source
from spanflow.errors import InputError, Origin, RowError

_DECODER = json.JSONDecoder(strict=False)
_SPACE = re.compile(rf"[\s{BOM}]*")
_LIST_OF_OBJECTS = re.compile(r"\[\s*\{")
_LIST_OF_RECORDS = re.compile(r"""\[\s*(?:[\[{\]]|"(?:[^"\\]|\\.)*+"\s*+(?:\]|,\s*"))""")
_WRAPPERS = ("data", "rows", "sentences", "examples", "records", "items", "annotations", "tasks")


def _holds_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict | list)


def _wrapper(value: Any, origin: Origin) -> str | None:
    """The key under which an object holds a whole corpus. None for a single record."""
    if not isinstance(value, dict) or is_task(value):
        return None
    names = [name for name in value if recognise((name,)).keys() & set(CONTENT)]
    if any(name not in _WRAPPERS or isinstance(value[name], str) for name in names) or "columns" in value:
        return None
    lists = [name for name, item in value.items() if _holds_records(item)]
    known = [name for name in lists if name in _WRAPPERS]
    if len(lists) > 1 and not known and len(lists) == len(value):
        raise InputError(f"this holds several lists of records ({listing(lists)}). Give each its own file", origin)
    return known[0] if known else lists[0] if len(lists) == len(value) == 1 else None


class _Scanner:
    """Reads values one after another, and goes into those that are lists of records."""

    def __init__(
        self, text: str, first_line: int, source: Source, fault: Callable[[str, Origin], InputError] = InputError
    ) -> None:
        self.text, self.line, self.source, self.position, self.fault = text, first_line, source, 0, fault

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
            line = self.line + self.text[self.position : error.pos + 1].rstrip().count("\n")
            cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
            raise self.fault(f"this is not valid JSON: {cause}", self.source.at(line)) from None
        except RecursionError:
            raise too_deep(origin) from None
        except ValueError:
            raise InputError("this JSON holds a number with too many digits", origin) from None
        check_depth(value, origin)
        self._move_to(end)
        return value, origin

    def _items(self) -> Iterator[tuple[Any, Origin]]:
        self._take("[")
        while not self._take("]"):
            yield self._value()
            if not self._take(",") and not self.text.startswith("]", self.position):
                raise self.fault("this is not valid JSON: a comma or ] is missing", self.source.at(self.line))

    def _items_under(self, key: str) -> Iterator[tuple[Any, Origin]]:
        """Go through an object that is known to be valid once more, this time for the lines of its records."""
        self._take("{")
        while not self._take("}"):
            name, _ = self._value()
            self._take(":")
            if name == key and self.text.startswith("[", self.position):
                yield from self._items()
            else:
                self._value()
            self._take(",")

    def values(self, corpus: re.Pattern[str]) -> Iterator[tuple[Any, Origin]]:
        """`corpus` is how a list starts that is a whole corpus, and not one record."""
        self._move_to(0)
        while self.position < len(self.text):
            start = self.position, self.line
            if corpus.match(self.text, self.position):
                yield from self._items()
            elif key := _wrapper(*(found := self._value())):
                self.position, self.line = start
                yield from self._items_under(key)
            else:
                yield found
            self._take(",")


def _is_whole(line: str) -> bool:
    return 1 < len(line) <= MAX_LINE_CHARACTERS and line[0] + line[-1] in ("{}", "[]", '""')


def _has_a_value_per_line(lines: list[str], source: Source) -> bool:
    if len(lines) == 1:
        return _is_whole(lines[0]) and source.pipe is not None and not source.pipe.has_more()
    # A first record that is broken, unlike the opening of a document, has more than a bracket and a key.
    return (
        not lines
        or _is_whole(lines[0])
        or (lines[0][0] == "{" and lines[0][-1] not in "{[,:" and all(map(_is_whole, lines[1:2])))
    )


def read_values(source: Source) -> Iterator[tuple[Any, Origin]]:
    """Extensions are no guide here: many a .json has a record per line, and many a .jsonl is one list."""
    if _has_a_value_per_line([line.strip() for line in source.head if line.strip()], source):
        for number, line in source.lines():
            with source.row([line.strip()]):
                yield from list(
                    _Scanner(line, number, source, partial(RowError, cause="bad JSON")).values(_LIST_OF_OBJECTS)
                )
    else:
        source.check_size(MAX_DOCUMENT_BYTES)
        yield from _Scanner(source.whole(), 1, source).values(_LIST_OF_RECORDS)
