"""What the API returns for sentences: plain lists and dicts that a notebook draws and pandas can take."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from spanflow.corpus.record import Record


def _html(records: Sequence[Record]) -> str | None:
    from spanflow.report.notebook import records_html

    return records_html(records)


class SentenceRecord(Record):
    """The record of one sentence, which a notebook draws with its spans marked."""

    _row: tuple[Any, int] | None = None
    """The pandas index of the rows that were tagged, and this one's place in it."""

    def _repr_html_(self) -> str | None:
        return _html([self])


class Records(list[Record]):
    """A list of records that a notebook draws with their spans marked. `to_pandas` makes a DataFrame of it."""

    def __init__(self, records: Iterable[Mapping[str, Any]] = ()) -> None:
        super().__init__(each if isinstance(each, SentenceRecord) else SentenceRecord(each) for each in records)

    def __getitem__(self, place: Any) -> Any:
        found = super().__getitem__(place)
        return Records(found) if isinstance(place, slice) else found

    def with_index(self, index: Any) -> "Records":
        """Remember the pandas index of the rows that gave these records, if each row gave one."""
        for place, record in enumerate(self) if len(index) == len(self) else ():
            record._row = index, place  # type: ignore[attr-defined]
        return self

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each record and a column for each key.

        The records of a DataFrame or a Series that was tagged keep its index, also after slicing or sorting them.
        """
        import pandas

        rows = [getattr(record, "_row", None) for record in self]
        known = [row for row in rows if row and rows[0] and row[0] is rows[0][0]]
        index = known[0][0][[place for _, place in known]] if known and len(known) == len(rows) else None
        return pandas.DataFrame(list(map(dict, self)), index, None if self else ["text", "words", "tags", "spans"])

    def _repr_html_(self) -> str | None:
        return _html(self)
