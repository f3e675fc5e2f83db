"""A file that is being read: its lines, the reader's options, and the notes taken on the way."""

import io
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Literal

from spanflow.corpus.limits import MAX_DOCUMENT_BYTES, MAX_FILE_BYTES, MAX_LINE_CHARACTERS, MIB
from spanflow.corpus.notes import Notes
from spanflow.errors import InputError, Origin
from spanflow.settings.reading import ReadOptions

Role = Literal["gold", "predicted", "optional", "text"]
"""gold: valid labels. predicted: a stray I is kept. optional: as gold, or no labels at all. text: labels ignored."""

BOM = "\ufeff"
HEAD_LINES = 200


class Source:
    def __init__(self, binary: BinaryIO, name: str, options: ReadOptions, role: Role, notes: Notes) -> None:
        self.binary, self.name, self.options, self.role, self.notes = binary, name, options, role, notes
        # Undecodable bytes become surrogates, so that the error can name their line.
        self.stream = io.TextIOWrapper(binary, options.encoding, "surrogateescape", newline="")
        self.plain_tags: set[str] = {"O"}
        """The cells met so far that are tags just as they stand."""
        self._types: dict[str, str] = {}

    def at(self, line: int | None = None) -> Origin:
        return Origin(self.name, line)

    @cached_property
    def head(self) -> list[str]:
        """The first lines, with their line ends, from which to tell the file's layout. `lines` yields them too."""
        head: list[str] = []
        size = 0
        while len(head) < HEAD_LINES and size <= MAX_LINE_CHARACTERS and (line := self._read_line(len(head) + 1)):
            size += len(line)
            head.append(line if head else line.lstrip(BOM))
        return head

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its number and its line end. Only CR and LF end a line."""
        head, number, previous, size = iter(self.head), 0, "", 0
        while line := next(head, None) or self._read_line(number + 1):
            doubled_end = line == "\r\n" and previous[-1:] == "\r"  # CR CR LF, from text mode on Windows
            previous = line
            if doubled_end:
                continue
            number += 1
            size += len(line)
            if len(line) > MAX_LINE_CHARACTERS and len(line.rstrip("\r\n")) > MAX_LINE_CHARACTERS:
                raise InputError(f"this line is over the limit of {MAX_LINE_CHARACTERS:,} characters", self.at(number))
            if size > MAX_FILE_BYTES and self.role != "text":
                raise self.too_big(MAX_FILE_BYTES)
            yield number, line

    def whole(self) -> str:
        parts = list(self.head)
        size, number = sum(map(len, parts)), sum(part.endswith("\n") for part in parts) + 1
        while part := self._read_line(number):
            parts.append(part)
            size += len(part)
            number += part.endswith("\n")
            if size > MAX_DOCUMENT_BYTES:
                raise self.too_big(MAX_DOCUMENT_BYTES)
        return "".join(parts)

    def _read_line(self, number: int) -> str:
        try:
            line = self.stream.readline(MAX_LINE_CHARACTERS + 3)
            line.encode()
        except UnicodeError:
            raise self._not_text("this is", number) from None
        if "\0" in line:
            raise self._not_text("this line holds a NUL character. Remove it, unless the file is", number)
        return line

    def _not_text(self, opening: str, number: int) -> InputError:
        return InputError(
            f"{opening} not {self.options.encoding.upper()} text. Save the file as UTF-8, or name its encoding: "
            "--encoding utf-16 for what Windows calls Unicode, --encoding cp1252 for its ANSI",
            self.at(number),
        )

    def check_size(self, limit: int) -> None:
        """Refuse a file on disk before reading any of it. A pipe is measured as it is read."""
        if self.binary.seekable():
            position, size = self.binary.tell(), self.binary.seek(0, io.SEEK_END)
            self.binary.seek(position)
            if size > limit:
                raise self.too_big(limit)

    def too_big(self, limit: int) -> InputError:
        return InputError(f"this file is over its format's limit of {limit // MIB:,} MiB. Split it", self.at())

    def without_labels(self, cause: str, origin: Origin) -> None:
        """Go on without labels if the role allows it."""
        if self.role in ("gold", "predicted"):
            raise InputError(cause, origin)
        if self.role == "optional":
            self.notes.add("no-labels", origin, f"every word is tagged O, since {cause}")

    def span_type(self, name: str, origin: Origin) -> str:
        """The file's first spelling of a span type, so that `inf`, `INF` and `INF.` don't become two."""
        name = " ".join(name.split())
        first = self._types.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        if first != name:
            self.notes.add("type-case", origin, f"the type {name!r} is read as {first!r}")
        return first


@contextmanager
def open_source(
    path: Path | str, options: ReadOptions, role: Role, notes: Notes, name: str | None = None
) -> Iterator[Source]:
    piped = str(path) == "-"
    name = name or ("<stdin>" if piped else str(path))
    try:
        binary = sys.stdin.buffer if piped else Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"can't be read: {error.strerror}", Origin(name)) from None
    source = Source(binary, name, options, role, notes)
    try:
        if role != "text":
            source.check_size(MAX_FILE_BYTES)
        yield source
    finally:
        if not binary.closed:
            source.stream.detach()
        if not piped:
            binary.close()
