"""The header and rows of a table that is written, with the columns that its sentences were read with."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from spanflow.corpus.formats import Cell, TableRows
from spanflow.corpus.formats.jsons import to_json
from spanflow.corpus.kept import Kept, beside, is_null
from spanflow.corpus.notes import Notes, quote
from spanflow.errors import Origin

Results = Iterable[tuple[Kept | None, Sequence[Sequence[Any]], Origin | None]]
"""For each sentence, its input row, and the values of spanflow's own columns in each row that it gives."""


def cell_of(value: Any) -> Cell:
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:  # half of an emoji, which only JSON can spell
            return value.encode(errors="backslashreplace").decode()
        return value
    return "" if is_null(value) else value if type(value) in (int, float) else to_json(value)


def objects(own: Sequence[str], results: Results) -> Iterator[tuple[dict[str, Any], Origin | None]]:
    for kept, rows, origin in results:
        yield from ((beside(kept, dict(zip(own, row, strict=True))), origin) for row in rows)


def _streamed(own: Sequence[str], first: Kept | None, results: Results, notes: Notes) -> TableRows:
    header = beside(first, dict.fromkeys(own) | {name: first.cells.get(name) for name in own[:1] if first})
    yield list(header), None
    for row, origin in objects(own, results):
        late = [cell_of(value) for name, value in row.items() if name not in header and value != ""]
        if late:
            notes.add("late-cell", origin, f"the cell {quote(late[0])} has no column, and is put beside the table")
        yield [*(cell_of(row.get(name)) for name in header), *[""] * bool(late), *late], origin


def _spooled(own: Sequence[str], results: Results) -> TableRows:
    """Any JSON record may bring a new key, so the rows wait on disk until the header is known."""
    given: dict[str, None] = {}
    written: dict[str, None] = {}
    count = 0
    with tempfile.TemporaryFile() as spool:
        for result in results:
            given |= dict.fromkeys(name for name in (result[0].cells if result[0] else ()) if name not in own[1:])
            for row, origin in objects(own, [result]):
                written |= dict.fromkeys(row)
                pickle.dump((row, origin), spool)
                count += 1
        header = given | dict.fromkeys(own) | written
        yield list(map(cell_of, header)), None
        spool.seek(0)
        for _ in range(count):
            row, origin = pickle.load(spool)
            yield [cell_of(row.get(name)) for name in header], origin


def table_of(own: Sequence[str], results: Results, notes: Notes) -> TableRows:
    rest = iter(results)
    if (first := next(rest, None)) is None:
        yield own, None
    elif first[0] is None or first[0].from_table:
        yield from _streamed(own, first[0], chain([first], rest), notes)
    else:
        yield from _spooled(own, chain([first], rest))
