"""A word list: a text file or a sheet with an entry on each row and, beside it, a type or a context."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from spanflow.corpus.columns import Row
from spanflow.corpus.formats import delimited, workbooks
from spanflow.corpus.notes import Notes
from spanflow.corpus.source import Source, open_source
from spanflow.errors import InputError, Origin
from spanflow.files import from_text_cell
from spanflow.settings.reading import ReadOptions

_ENTRY = re.compile(r"(word|phrase|term|keyword|expression)s?|entry|entries|text|शब्द", re.IGNORECASE)
_DETAIL = re.compile(r"type|label|category|class|tag|context|प्रकार|श्रेणी|संदर्भ", re.IGNORECASE)
_SAVE_AGAIN = "Save the list as xlsx or as CSV UTF-8"
_BEFORE_A_TYPE = re.compile(r"\t|,(?= *[A-Z][A-Z_-]+\s*$)")


class Entry(NamedTuple):
    """One row of a word list."""

    text: str
    detail: str = ""
    """The type of a word that is always marked, or the phrase in which a word never is."""
    origin: Origin | None = None


def _rows(source: Source) -> Iterator[Row]:
    if source.extension in (".xlsx", ".xlsm", ".xls", ".ods"):
        with closing(workbooks.open_book(source)) as book:
            shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            sheets = [list(workbooks.rows_of(sheet, source)) for sheet in shown]
        filled = [rows for rows in sheets if any(any(row.cells) for row in rows)]
        if len(filled) > 1:
            raise InputError("this workbook has several sheets, and a word list is one. Save it alone", source.at())
        yield from filled[0] if filled else ()
    elif source.extension in (".csv", ".tsv"):
        first = next(filter(str.strip, source.head), "")
        delimiter = "\t" if source.extension == ".tsv" else next((each for each in "\t;" if each in first), ",")
        yield from delimited.rows_of(source.lines(), delimiter, source)
    else:
        lines = ((number, line) for number, line in source.lines() if not line.startswith("# "))
        yield from (Row(_BEFORE_A_TYPE.split(line), source.at(number)) for number, line in lines)


def read_word_list(path: Path, name: str | None = None) -> list[Entry]:
    """The entries of a file, which messages call `name`. A first row such as `word, type` is a header."""
    try:
        with open_source(path, ReadOptions(), "gold", Notes(), name) as source:
            rows = [Row([from_text_cell(cell.strip()) for cell in row.cells], row.origin) for row in _rows(source)]
    except InputError as error:
        if "--encoding" not in error.message:  # a list has no reading options
            raise
        raise InputError(f"this is not UTF-8 text. {_SAVE_AGAIN}", error.origin) from None
    rows, columns = [row for row in rows if any(row.cells)], None
    if rows and any(map(_ENTRY.fullmatch, rows[0].cells[: None if any(map(_DETAIL.fullmatch, rows[0].cells)) else 1])):
        header = rows.pop(0).cells
        columns = [next((n for n, cell in enumerate(header) if own.fullmatch(cell)), -1) for own in (_ENTRY, _DETAIL)]
    entries = []
    for cells, origin in rows:
        text, detail = (cells[place] if 0 <= place < len(cells) else "" for place in columns or (0, 1))
        if not text or (columns is None and any(cells[2:])):
            raise InputError(
                "a row of a word list has one entry and, beside it, at most its type or context. "
                "To keep other columns, add a header that names `word` and `type` or `context`",
                origin,
            )
        if "??" in text and not text.strip("? "):
            raise InputError(f"this entry's letters were lost in saving. {_SAVE_AGAIN}", origin)
        entries.append(Entry(text, detail, origin))
    return entries
