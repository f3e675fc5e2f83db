"""CSV and TSV."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import TextIO

from spanflow.corpus.columns import Row
from spanflow.corpus.formats import TableRows
from spanflow.corpus.formats.headers import Layout, find_layout
from spanflow.corpus.formats.output_rows import Verbatim
from spanflow.corpus.formats.tables import MISQUOTED, Misquoted, read_table
from spanflow.corpus.limits import MAX_LINE_CHARACTERS
from spanflow.corpus.schemes import Tagged
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import Source
from spanflow.errors import InputError, Origin
from spanflow.files import as_text_cell

_DELIMITERS = "\t,;|"
_NEEDS_QUOTES = re.compile(r'[",;]|^\s|\s$|^$')
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))


def _parse(lines: Iterable[str], delimiter: str) -> list[str]:
    """The first record of the lines. It takes as many of them as it needs."""
    return next(csv.reader(lines, delimiter=delimiter, strict=True), [])


def tab_cells(line: str, width: int | None) -> list[str] | None:
    """TSV is written both with CSV's quotes and with none, where `"` is a word. None if a quoted cell goes on."""
    literal = line.rstrip("\r\n").split("\t")
    try:
        quoted = _parse([line], "\t")
    except csv.Error as error:
        is_whole_row = width is None or len(literal) == width > 1 or ('"' in literal and len(literal) > 1)
        return None if "end of data" in str(error) and not is_whole_row else literal
    if len(quoted) != len(literal):
        return literal if len(literal) == width or (width is None and literal[0] == '"') else quoted
    # A program quotes either all text, or only the cells that need it.
    pairs = list(zip(literal, quoted, strict=True))
    quotes_all = all(raw != cell or not cell or cell.isdecimal() for raw, cell in pairs)
    return quoted if quotes_all or all(raw == cell or _NEEDS_QUOTES.search(cell) for raw, cell in pairs) else literal


def _quoted_cells(line: str, lines: Iterator[tuple[int, str]], delimiter: str, origin: Origin) -> list[str]:
    """Quotes that go wrong within a line spoil one row. Past its end, it is not known where the next row starts."""
    reader = csv.reader(chain([line], (more for _, more in lines)), delimiter=delimiter, strict=True)
    try:
        return next(reader, [])
    except csv.Error as error:
        if reader.line_num == 1:
            return [Misquoted(cell) for cell in line.rstrip("\r\n").split(delimiter)]
        raise InputError(f"{MISQUOTED} ({error}). The lines after it can't be read", origin) from None


def rows_of(lines: Iterator[tuple[int, str]], delimiter: str, source: Source) -> Iterator[Row]:
    width = None
    for number, line in lines:
        cells: list[str] | None = None
        if number == 1 and _EXCEL_HINT.fullmatch(line):
            continue
        if line.isspace() and delimiter not in line:
            cells = []
        elif '"' not in line:
            cells = line.rstrip("\r\n").split(delimiter)
        elif delimiter == "\t":
            cells = tab_cells(line, width)
        if cells is None:
            if delimiter != "\t" and f'{delimiter} "' in line:
                line = _without_space_before_quotes(line, delimiter)
            cells = _quoted_cells(line, lines, delimiter, source.at(number))
        if any(cells):
            width = len(cells)
        yield Row(cells, source.at(number))


def _without_space_before_quotes(line: str, delimiter: str) -> str:
    """`a, "b"` as people type it. The csv module's own option would also strip the spaces of unquoted cells."""
    return re.sub(rf'("[^"]*(?:"|\Z))|(?<={re.escape(delimiter)}) (?=")', lambda match: match[1] or "", line)


def _head_rows(delimiter: str, source: Source) -> list[Row]:
    rows: list[Row] = []
    with suppress(InputError):  # another delimiter may do better; if not, reading the rows reports it
        rows.extend(rows_of(enumerate(source.head, 1), delimiter, source))
    return rows


def best_layout(source: Source) -> tuple[Layout, str]:
    """The delimiter under which the table makes the most sense."""
    hint = _EXCEL_HINT.fullmatch(source.head[0]) if source.head else None
    delimiters = source.options.delimiter or (hint[1] if hint else _DELIMITERS)
    heads = {delimiter: _head_rows(delimiter, source) for delimiter in delimiters}

    def rank(found: tuple[Layout, str]) -> tuple[int, bool]:
        layout, delimiter = found
        widths = {len(row.cells) for row in heads[delimiter] if row.cells}
        return layout.certainty, layout.header is None and len(widths) == 1 and widths != {1}

    return max(((find_layout(rows, source.options), delimiter) for delimiter, rows in heads.items()), key=rank)


def read_delimited(source: Source) -> Iterator[Sentence | Tagged]:
    layout, delimiter = best_layout(source)
    return read_table(rows_of(source.lines(), delimiter, source), layout, source, delimiter_in_text=delimiter != "\t")


def write_csv(rows: TableRows, out: TextIO, delimiter: str = ",") -> None:
    writer = csv.writer(out, delimiter=delimiter)
    writer.writerows([cell if isinstance(cell, Verbatim) else as_text_cell(cell) for cell in row] for row, _ in rows)


write_tsv = partial(write_csv, delimiter="\t")
