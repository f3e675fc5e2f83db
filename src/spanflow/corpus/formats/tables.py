"""The rows of a CSV file or a sheet, as sentences."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, zip_longest
from typing import Any

from spanflow.corpus.columns import Row
from spanflow.corpus.formats.entries import Entry
from spanflow.corpus.formats.fields import (
    CONTENT,
    LABELS,
    NAME_THEM,
    Fields,
    check_fields,
    choose_fields,
    listing,
    names_to_read,
    sentence_column,
)
from spanflow.corpus.formats.headers import Layout
from spanflow.corpus.formats.marked_rows import says_no
from spanflow.corpus.formats.phrase_cells import sheet_fields, type_of
from spanflow.corpus.formats.records import read_entries, read_sheet_of_suggestions
from spanflow.corpus.formats.tag_columns import LOOKAHEAD_WORDS, choose_tag_columns, columns_of_tags
from spanflow.corpus.formats.word_rows import has_a_word_per_row, read_word_rows
from spanflow.corpus.groups import JOIN
from spanflow.corpus.kept import GROUP_COLUMNS, Kept, distinct_names, own_columns
from spanflow.corpus.notes import quote
from spanflow.corpus.schemes import Tagged
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import BOM, HEAD_LINES, Source
from spanflow.errors import InputError, Origin, RowError
from spanflow.files import as_text_cell, from_text_cell

_REWRITTEN = re.compile(r"[0-9]{1,2}-(?:Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sep|Oct|Nov|Dec)|[0-9](?:\.[0-9]+)?E\+[0-9]+")
_SPREADSHEET_ERROR = re.compile(r"#(?:NAME\?|N/A|(?:VALUE|REF|DIV/0|NUM|NULL|SPILL|CALC|ERROR)!)|Err:5[0-9]{2}")
_LOST = "cell lost by a spreadsheet"
MISQUOTED = 'the quotes of this row are not closed. A cell that holds " must be within quotes, with each " doubled'


class Converted(str):
    """A cell that a spreadsheet has stored as something other than text."""

    kind: str
    value: Any
    number_format: str


class Misquoted(str):
    """A cell of a row whose quotes are wrong, so that it may not end where it seems to."""


def _is_empty(row: Row) -> bool:
    return not "".join(row.cells).strip()


def _is_lost(cell: str, origin: Origin, source: Source) -> bool:
    """Whether a spreadsheet has replaced what was typed. One that may have changed it is noted."""
    kind = cell.kind if isinstance(cell, Converted) else None
    if kind == "date" or _SPREADSHEET_ERROR.fullmatch(cell):
        return True
    if not kind and _REWRITTEN.fullmatch(cell):
        source.notes.add("rewritten-cell", origin, f"{quote(cell)} may be a spreadsheet's rewriting of what was typed")
    if kind:
        source.notes.add(f"{kind}-cell", origin, f"a cell is stored as a {kind}, and is read as the text {quote(cell)}")
    return False


def _checked(entry: Entry, cells: Sequence[str], source: Source) -> Entry:
    if not (lost := [cell for cell in cells if _is_lost(cell, entry.origin, source)]):
        return entry
    cause = f"a spreadsheet has turned a cell into {quote(str(lost[0]))}, and what was typed is lost"
    if source.role != "text" and entry.values.get("words") != "[]":  # as `tag` writes such a row
        advice = "Format the column as text and type it again"
        return entry._replace(fault=RowError(f"{cause}. {advice}", entry.origin, _LOST))
    source.notes.add("lost-cell", entry.origin, f"{cause}; the cell gives no words")
    return entry._replace(values={key: "" if key in CONTENT else value for key, value in entry.values.items()})


def _without_value(cells: Sequence[str], fields: Fields, origin: Origin, source: Source) -> RowError | None:
    """The fault of a formula that was never computed, or that failed to give a type or an id."""
    for field, indices in fields.items():
        for cell in (cells[index] for index in indices[: None if field in LABELS else 1]):
            if isinstance(cell, Converted) and cell.kind == "formula":
                message = f"the formula {quote(str(cell))} has no stored value"
                advice = "Open the workbook in a spreadsheet and save it, or store the cell as text"
                return RowError(f"{message}. {advice}", origin, "formula without a value")
            if field in ("type", "id") and source.role != "text" and _SPREADSHEET_ERROR.fullmatch(cell):
                return RowError(f"the {field} is the error {cell}. Correct its formula", origin, _LOST)
    return None


def _beside_table(entry: Entry, row: Row, width: int, cut: bool, source: Source) -> RowError | None:
    """A cell with no header is a note, unless it may be a `cut` piece of the row, or a phrase in the wrong column."""
    extra = [cell.strip() for cell in row.cells[width:] if cell.strip()]
    if cut and "".join(row.cells[width : width + 1]).strip():
        message = f"this row has {len(row.cells)} cells, but the table has {width} columns"
        advice = "A cell that holds the delimiter must be in double quotes, and a column of notes needs a header"
        return RowError(f"{message}. {advice}", row.origin, "wrong number of cells")
    if "phrase" in entry.values and source.role != "text":
        for cell in extra:
            if f" {cell} " in re.sub(r"[।,.!?]", " ", f" {entry.content} "):
                message = f"the cell {quote(cell)} has no header, but is part of the sentence"
                advice = "Move it to the phrases' column, or give its column a header"
                return RowError(f"{message}. {advice}", row.origin, "phrase outside its column")
    if extra and not source.keeps_rows:
        source.notes.add("stray-cell", row.origin, f"the cell {quote(extra[0])} has no header, and is not read")
    return None


def _entries(
    rows: Iterable[Row],
    names: Sequence[str],
    read: Sequence[str],
    fields: Fields,
    source: Source,
    delimiter_in_text: bool,
) -> Iterator[tuple[Entry, Sequence[str]]]:
    """Each row's entry and cells. An empty row has just the value `empty`, which is false for a line with no cells."""
    width = max((index + 1 for index, name in enumerate(names) if name.strip()), default=len(names))
    width = max(
        width, *(indices[0] + 1 for indices in fields.values()), *(index + 1 for index in fields.get("layers", ()))
    )
    checked = [fields[field][0] for field in (*CONTENT, "phrase") if field in fields][
        : 1 if source.role == "text" else None
    ]
    used = [index for field in (*CONTENT, *LABELS) for index in fields.get(field, ())]
    padded = len(names) > 1 and all(name.startswith(" ") for name in names[1:])
    header = [name.strip() for name in names]
    keys = distinct_names([name or str(number) for number, name in enumerate(header, 1)], len(header))
    for row in rows:
        cells = row.cells
        if _is_empty(row):
            yield Entry({"empty": bool(cells)}, row.origin), cells
        elif len(header) > 1 and [cell.strip(BOM + " ") for cell in cells] == header:
            source.notes.add("repeated-header", row.origin, "the header is repeated here, and is skipped")
        else:
            cells = cells + [""] * (max(len(names), width) - len(cells))
            if padded:
                cells = [cells[0], *(cell[1:] if cell.startswith(" ") else cell for cell in cells[1:])]
            entry = Entry.pick(cells, fields, row.origin, [*read, *[""] * width], dict(zip(keys, cells, strict=False)))
            if isinstance(cells[0], Misquoted):
                yield entry._replace(fault=RowError(MISQUOTED, row.origin, "bad quotes")), cells
            elif fault := _without_value(cells, fields, row.origin, source) or _beside_table(
                entry, row, width, delimiter_in_text and len(cells) > len(names), source
            ):
                yield entry._replace(fault=fault), cells
            elif any(cells[index].strip() for index in used):
                yield _checked(entry, [cells[index] for index in checked], source), cells
            else:
                message = "a row with neither sentence nor labels counts as empty"
                source.notes.add("no-sentence", row.origin, message, not source.keeps_rows)
                yield Entry({"empty": True}, row.origin), cells


def _with_their_cells(
    rows: Iterable[tuple[Entry, Sequence[str]]], header: Sequence[str], width: int, fields: Fields, blank_is_row: bool
) -> Iterator[Entry]:
    columns, index = distinct_names(header, width), sentence_column(fields)
    for entry, cells in rows:
        names = distinct_names(header, len(cells)) if any(cells[width:]) else columns
        kept = Kept(dict(zip_longest(names, cells[: len(names)], fillvalue="")), names[index], from_table=True)
        if "empty" not in entry.values:
            yield entry._replace(kept=kept)
        elif cells or blank_is_row:
            yield Entry({"text": kept.cells[names[index]]}, entry.origin, kept=kept)


def _without_spacers(entries: Iterable[Entry], fields: Fields, source: Source) -> Iterator[Entry]:
    """The shared task's scorer counts an empty row of a grouping table, so between two sentences it is one too."""
    blind = source.role == "text" and not fields.keys() & set(LABELS)
    keeps_rows = blind or "input" in fields or "grouped" in fields
    pending: list[Entry] | None = None
    for entry in entries:
        if "empty" not in entry.values:
            for values, origin, *_ in pending or ():
                if values["empty"]:
                    source.notes.add("empty-row", origin, "an empty row is kept as a sentence with no words")
                    yield Entry({"grouped": ""}, origin)
                else:
                    source.notes.add(
                        "blank-line", origin, "a line with no cells is skipped, and is no row of the output"
                    )
            pending = []
            yield entry
        elif keeps_rows and pending is not None:
            pending.append(entry)


def _note_unread_verdicts(head: Sequence[Row], names: Sequence[str], fields: Fields, source: Source) -> None:
    """A column of any name may be what marks the literal uses, and passing over it would tag them."""
    phrase, known = fields["phrase"][0], {index for indices in fields.values() for index in indices}
    for row in head:
        for index, (name, cell) in enumerate(zip(names, row.cells, strict=False)):
            if index not in known and says_no(cell) and "".join(row.cells[phrase : phrase + 1]).strip():
                message = (
                    f"the column {quote(name)} says {quote(cell)} but is not read, so the phrase is tagged. "
                    f"If it marks literal uses, pass --phrase-column {phrase + 1} --tag-column {index + 1}"
                )
                source.notes.add("unread-column", row.origin, message)


def _lone_column(filled: Sequence[Row], source: Source) -> Fields:
    """The fields of a table in which nothing was recognised: it is readable only if it has one column."""
    first = filled[0]
    if any(sum(bool(cell.strip()) for cell in row.cells) > 1 for row in filled):
        widest = max(filled[:30], key=lambda row: sum(map(bool, row.cells)))
        raise InputError(
            f"no known header was found; the cells here are {listing(widest.cells)}. {NAME_THEM}", widest.origin
        )
    if source.role != "text" and not any(JOIN in cell for row in filled for cell in row.cells):
        raise InputError(
            f"no known header was found, and only one column. Pass --delimiter, or: {NAME_THEM}", first.origin
        )
    column = next(index for index, cell in enumerate(first.cells) if cell.strip())
    return {"text" if source.role == "text" else "grouped": [column]}


def _with_tag_columns(
    fields: Fields, head: list[Row], rows: Iterator[Row], source: Source, header: Sequence[str] = ()
) -> Fields:
    """A word on each row may have several columns of tags. To tell which to read, more `rows` are put in `head`."""
    word = fields.get("words") or (fields.get("text") if "tags" in fields else None)
    if not word or fields.keys() & {"phrase", "spans", "grouped", "start"}:
        return fields
    if source.role == "text" or source.options.tag_column or len(columns_of_tags(head, source, word[0])) < 2:
        return fields
    head += islice(rows, LOOKAHEAD_WORDS)
    body = [row._replace(cells=row.cells[: len(header) or None]) for row in head]
    if not (columns := choose_tag_columns(body, source, word[0], fields.get("tags", ()), header)):
        return fields
    others = {field: indices for field, indices in fields.items() if field != "layers"}
    return others | {"tags": columns[:1]} | ({"layers": columns[1:]} if columns[1:] else {})


def _is_guarded(header: Sequence[str], head: Sequence[Row], fields: Fields) -> bool:
    """Whether an apostrophe before `=`, `+`, `-` or `@` is there only to keep a spreadsheet from running the cell."""
    if own_columns(tuple(header)) and tuple(header) != GROUP_COLUMNS:
        return True
    has_formula = any(as_text_cell(cell) != cell == from_text_cell(cell) for row in head for cell in row.cells)
    return not has_formula and not fields.keys() & {"words", "spans", "start"}


def _unguarded(row: Row, source: Source, *, noted: bool) -> Row:
    cells = list(map(from_text_cell, row.cells))
    if noted and cells != row.cells:
        source.notes.add("guarded-cell", row.origin, "an apostrophe that keeps a cell from being a formula is left out")
    return row._replace(cells=cells)


def read_table(
    rows: Iterator[Row], layout: Layout, source: Source, *, delimiter_in_text: bool = False, is_sheet: bool = False
) -> Iterator[Sentence | Tagged]:
    head = source.ahead(rows)
    filled = [row for row in head if not _is_empty(row)]
    if not filled:
        if row := next((row for row in rows if not _is_empty(row)), None):
            raise InputError(f"the table must start within the first {HEAD_LINES} rows", row.origin)
        return
    if layout.header:
        names, origin = layout.header
        above = [row for row in head if (row.origin.line or 0) < (origin.line or 0)]
        for row in above:
            if not _is_empty(row):
                source.notes.add("title-row", row.origin, f"a row above the header (line {origin.line}) is skipped")
        head = head[len(above) + 1 :]
        header = [name.strip() for name in names]
        if source.role != "text" and (own := sheet_fields(header)):
            checked = _entries(chain(head, rows), names, header, own, source, delimiter_in_text)
            types = [type_of(header[index]) or "" for index in own["phrase"]]
            yield from read_sheet_of_suggestions((entry for entry, _ in checked), types, source)
            return
        read = names_to_read(header, source, origin)
        fields = _with_tag_columns(
            choose_fields(names if read is header else read, source, origin), head, rows, source, header
        )
        check_fields(fields, names, source, origin)
    else:
        guessed = _lone_column(filled, source) if layout.guessed is None else layout.guessed
        width = max([len(filled[0].cells), *(index + 1 for (index,) in guessed.values())])
        names, origin = [""] * width, filled[0].origin
        header, read = [], names
        fields = _with_tag_columns(choose_fields(names, source, origin, guessed), head, rows, source)
        check_fields(fields, names, source, origin)
        if source.options.header_line is None:
            found = ", ".join(f"{field} in column {indices[0] + 1}" for field, indices in fields.items())
            source.notes.add(
                "no-header", origin, f"no header is known (see --header-line), so the rows are read as {found}"
            )
    if "phrase" in fields and source.role != "text":
        _note_unread_verdicts(head, names, fields, source)
    body: Iterable[Row] = chain(head, rows)
    if not is_sheet and _is_guarded(header, head, fields):
        body = map(partial(_unguarded, source=source, noted=not own_columns(tuple(header))), body)
        header = list(map(from_text_cell, header))
    rest = _entries(body, names, read, fields, source, delimiter_in_text)
    ahead = list(islice(rest, max(len(head), 1)))
    first, entries = [entry for entry, _ in ahead], (entry for entry, _ in rest)
    if has_a_word_per_row(first):
        yield from read_word_rows(first, entries, source)
    elif source.keeps_rows:
        width = max(
            len(names), sentence_column(fields) + 1, *(len(cells) for _, cells in ahead if any(cells[len(names) :]))
        )
        # A spreadsheet saves a lone empty cell as a blank line, which pandas and the shared task's scorer skip.
        blank_is_row = is_sheet or (len(names) == 1 and "input" not in fields)
        yield from read_entries(_with_their_cells(chain(ahead, rest), header, width, fields, blank_is_row), source)
    else:
        yield from read_entries(_without_spacers(chain(first, entries), fields, source), source)
