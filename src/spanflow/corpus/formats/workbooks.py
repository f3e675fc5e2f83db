"""xlsx, through openpyxl, which is imported only when a workbook is met."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, suppress
from itertools import islice
from typing import Any, TextIO

from spanflow.corpus.columns import Row
from spanflow.corpus.formats import Cell, TableRows
from spanflow.corpus.formats.fields import listing
from spanflow.corpus.formats.headers import Layout, find_layout
from spanflow.corpus.formats.tables import Converted, read_table
from spanflow.corpus.limits import MAX_DOCUMENT_BYTES, MAX_SHEET_COLUMNS, MAX_SHEET_ROWS
from spanflow.corpus.schemes import Tagged
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import HEAD_LINES, Source
from spanflow.errors import InputError

_MAX_CELL_UNITS = 32_767
_EXACT_BELOW = 10**15
_COMPUTE_ON_LOAD = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
# A workbook spells a character that XML can't hold as _x000D_, and the underscore of such text as _x005F_.
_ESCAPED = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_", re.IGNORECASE)
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def _reading(source: Source) -> AbstractContextManager[None]:
    return source.opening("xlsx workbook", "Save it again as xlsx, without a password")


def open_book(source: Source) -> Any:
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which don't matter here
    binary = source.seekable(MAX_DOCUMENT_BYTES)
    with _reading(source), zipfile.ZipFile(binary) as archive:
        source.check_unpacked(sum(member.file_size for member in archive.infolist()), MAX_DOCUMENT_BYTES)
        return openpyxl.load_workbook(binary, read_only=True, data_only=True, keep_links=False)


def _number(value: float, number_format: str) -> str:
    if "%" in number_format:
        return f"{value * 100:.15g}%"
    if isinstance(value, int):  # the format 000 shows 7 as 007
        return str(value).zfill(0 if number_format.strip("0") else len(number_format))
    return f"{value:.15g}"


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str) and cell.data_type != "f":
        return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), value)
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        text, kind = str(value), "date"
    elif isinstance(value, bool):
        text, kind = str(value).upper(), "boolean"
    elif isinstance(value, int | float):
        text, kind = _number(value, cell.number_format), "number"
    else:
        text, kind = value, "formula"
    converted = Converted(text)
    converted.kind, converted.value, converted.number_format = kind, value, cell.number_format
    return converted


def _stored_rows(sheet: Any) -> Iterator[tuple[int, list[dict[str, Any]]]]:
    """The number and the cells of each row in the file. A formula gives its stored value, or itself if it has none.

    openpyxl's own reader can't tell the latter from an empty cell, and pads a row up to its last styled cell.
    """
    from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser

    book = sheet.parent
    settings = b"".join(book._archive.read(name) for name in book._archive.namelist() if name.endswith("workbook.xml"))
    # XlsxWriter, which pandas uses, stores 0 for every formula and asks the spreadsheet to compute them.
    placeholders = ("", "0") if _COMPUTE_ON_LOAD.search(settings) else ("",)

    class Parser(WorkSheetParser):
        def parse_cell(self, element: Any) -> dict[str, Any]:
            cell, formula, stored = super().parse_cell(element), element.find(FORMULA_TAG), element.findtext(VALUE_TAG)
            lacks_value = stored is None or (stored in placeholders and element.get("t", "n") == "n")
            if formula is not None and lacks_value and element.get("t") != "inlineStr":
                cell |= {"value": f"={formula.text or ''}", "data_type": "f"}
            return cell

    with sheet._get_source() as xml:
        yield from Parser(
            xml, sheet._shared_strings, True, book.epoch, book._date_formats, book._timedelta_formats
        ).parse()


def rows_of(sheet: Any, source: Source) -> Iterator[Row]:
    from openpyxl.cell.read_only import ReadOnlyCell

    previous = 0
    with _reading(source):
        for number, stored in _stored_rows(sheet):
            if number > MAX_SHEET_ROWS:
                raise InputError(f"this sheet is over the limit of {MAX_SHEET_ROWS:,} rows", source.at())
            filled = {cell["column"]: cell for cell in stored if cell["value"] not in (None, "")}
            if (width := max(filled, default=int(bool(stored)))) > MAX_SHEET_COLUMNS:
                message = f"this row has a value past the limit of {MAX_SHEET_COLUMNS:,} columns. Delete it"
                raise InputError(message, source.at(number))
            yield from (Row([], source.at(missing)) for missing in range(previous + 1, number))
            cells = [_text(ReadOnlyCell(sheet, **filled[n])) if n in filled else "" for n in range(1, width + 1)]
            yield Row(cells, source.at(previous := number))


def _layout(sheet: Any, source: Source) -> Layout:
    head = list(islice(rows_of(sheet, source), HEAD_LINES))
    width = max((len(row.cells) for row in head), default=0)
    return find_layout([Row(row.cells + [""] * (width - len(row.cells)), row.origin) for row in head], source.options)


def _choose_sheet(book: Any, source: Source) -> tuple[Any, Layout]:
    """The named sheet, or the only visible one with a table. Of several, one may be train and another test."""
    wanted = source.options.sheet
    sheets = [
        sheet
        for sheet in book.worksheets
        if (sheet.sheet_state == "visible" if wanted is None else sheet.title.casefold() == wanted.casefold())
    ]
    if not sheets:
        raise InputError(f"name one of the sheets {listing(book.sheetnames)} with --sheet", source.at())
    found = [(sheet, _layout(sheet, source)) for sheet in sheets]
    tables = [sheet.title for sheet, layout in found if layout.certainty > 0]
    if len(tables) > 1:
        raise InputError(f"the sheets {listing(tables)} each hold a table. Name one with --sheet", source.at())
    chosen = max(found, key=lambda pair: pair[1].certainty)
    for sheet, layout in found:
        if sheet is not chosen[0] and layout.certainty == 0:
            source.notes.add(
                "other-sheet", source.at(), f"the sheet {sheet.title!r} has no known header and is skipped"
            )
    return chosen


def read_workbook(source: Source) -> Iterator[Sentence | Tagged]:
    with closing(open_book(source)) as book:
        sheet, layout = _choose_sheet(book, source)
        yield from read_table(rows_of(sheet, source), layout, source, is_sheet=True)


def _stored(cell: Cell) -> tuple[Any, str]:
    """A cell's value and format. What came as a number or a date stays one, unless a sheet would round it."""
    value, number_format = cell, "General"
    if isinstance(cell, Converted) and cell.kind != "formula":
        value, number_format = cell.value, cell.number_format
    if isinstance(value, str) or (isinstance(value, int | float) and not abs(value) < _EXACT_BELOW):
        return _TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", str(cell)), "@"
    return value, number_format


def write_workbook(
    rows: TableRows, out: TextIO, lay_out: Callable[[Any], None] | None = None, *, wrapped: int = 0
) -> None:
    """Text is stored as text, so that 007 keeps its zeros and a cell starting with = is no formula.

    `lay_out` is given the empty sheet. The first `wrapped` columns show long text on several lines.
    """
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("corpus")
    if lay_out:
        lay_out(sheet)
    try:
        for number, (row, origin) in enumerate(rows, 1):
            stored = list(map(_stored, row))
            texts = [value for value, _ in stored if isinstance(value, str)]
            if number > MAX_SHEET_ROWS or any(len(text.encode("utf-16-le")) > 2 * _MAX_CELL_UNITS for text in texts):
                limits = f"{MAX_SHEET_ROWS:,} rows and {_MAX_CELL_UNITS:,} characters in a cell"
                raise InputError(f"xlsx holds at most {limits}. Write csv or jsonl instead", origin)
            cells = [WriteOnlyCell(sheet, value) for value, _ in stored]
            for cell, (value, number_format) in zip(cells, stored, strict=True):
                cell.data_type, cell.number_format = "s" if isinstance(value, str) else cell.data_type, number_format
            for cell in cells[:wrapped]:
                cell.alignment = Alignment(wrap_text=True, vertical="top")
            sheet.append(cells)
        sheet.close()
    except BaseException:
        for unfinished in (sheet._rows, sheet._writer):  # else each fails once more when it is collected
            with suppress(Exception):
                unfinished.close()
        raise
    book.save(packed := io.BytesIO())
    out.buffer.write(packed.getbuffer())
