"""Which row of a table is its header, and what the columns hold when it has none."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from spanflow.corpus.columns import Row
from spanflow.corpus.formats.fields import CONTENT, LABELS, Fields, find_column, named_columns, recognise
from spanflow.corpus.formats.phrase_cells import sheet_fields
from spanflow.corpus.groups import JOIN
from spanflow.corpus.tags import is_tag, tag_number
from spanflow.settings.reading import ReadOptions

_HEADER_ROWS = 30
_SURE = 100
_ID = re.compile(r"[A-Za-z_#:. -]*[0-9][0-9_.-]*")


class Layout(NamedTuple):
    """`certainty` ranks the readings of one file: by other delimiters, or on other sheets."""

    certainty: int
    header: Row | None
    guessed: Fields | None = None


def _header_score(cells: Sequence[str], options: ReadOptions) -> int:
    """0 for no header, 1 for a lone known name, and more with each further one."""
    named = {
        field
        for field, column in named_columns(options).items()
        if isinstance(column, str) and find_column(column, cells) is not None
    }
    fields = named | recognise(tuple(cells)).keys()
    has_tag = any(is_tag(cell) and (cell.strip() == "O" or "-" in cell) for cell in cells)
    if has_tag and not named:
        return 0
    return len(fields) + len(named) if fields & {*CONTENT, *LABELS} else 0


def _holds_tags(cell: str, options: ReadOptions) -> bool:
    items = re.findall(r"""[^\s,'"\[\]]+""", cell[:500])[:5]
    if options.scheme == "io":
        return bool(items) and all(re.fullmatch(r"[A-Za-z0][\w.-]*", item, re.ASCII) for item in items)
    return bool(items) and all(is_tag(item) or (options.tag_names and tag_number(item) is not None) for item in items)


def _guess(rows: Sequence[list[str]], options: ReadOptions) -> Fields | None:
    """The fields of a table without a header, if its first row and most others leave no doubt."""
    width = len(rows[0])
    columns = [[row[index] if index < len(row) else "" for row in rows] for index in range(width)]

    def mostly(votes: list[bool]) -> bool:
        return votes[0] and 2 * sum(votes) > len(votes)

    tags = [index for index in range(width) if mostly([_holds_tags(cell, options) for cell in columns[index]])]
    ids = [
        index
        for index, cells in enumerate(columns)
        if index not in tags[-1:] and cells[0] and all(_ID.fullmatch(cell.strip()[:50]) for cell in cells if cell)
    ]
    free = [index for index, cells in enumerate(columns) if index not in ids and index not in tags[-1:] and any(cells)]
    if not free:
        return None
    if tags:
        return {"words": free[:1], "tags": tags[-1:], **({"number": ids[:1]} if ids and ids[0] < free[0] else {})}
    if len(free) != 2:
        return None
    pairs = list(zip(columns[free[0]], columns[free[1]], strict=True))
    if any(JOIN in other for _, other in pairs) and mostly(
        [one.split() == other.replace(JOIN, " ").split() for one, other in pairs]
    ):
        return {"input": free[:1], "grouped": free[1:]}
    if mostly([other.strip() in one for one, other in pairs]):
        return {"text": free[:1], "phrase": free[1:]}
    return None


def find_layout(head: Sequence[Row], options: ReadOptions) -> Layout:
    filled = [row for row in head if any(cell.strip() for cell in row.cells)]
    if header := next((row for row in filled[:_HEADER_ROWS] if sheet_fields(row.cells)), None):
        return Layout(_SURE, header)
    if not filled:
        return Layout(-1, None)
    if options.header_line:
        header = next((row for row in filled if row.origin.line == options.header_line), None)
        return Layout(_header_score(header.cells, options) + len(header.cells), header) if header else Layout(0, None)
    header = max(filled[:_HEADER_ROWS], key=lambda row: _header_score(row.cells, options))
    score = 0 if options.header_line == 0 else _header_score(header.cells, options)
    if score >= 2:
        return Layout(score + 4, header)
    if guessed := _guess([row.cells for row in filled], options):
        return Layout(5, None, guessed)
    numbers = [abs(column) for column in named_columns(options).values() if isinstance(column, int)]
    if score and (header is filled[0] or len(header.cells) > 1 or all(len(row.cells) == 1 for row in filled)):
        return Layout(3 + (len(header.cells) > 1), header)
    if numbers and max(numbers) <= len(filled[0].cells):
        return Layout(1 + (len(filled[0].cells) > 1), None, {})
    return Layout(0, None)
