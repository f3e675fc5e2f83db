"""What the API returns for sentences: plain lists and dicts that a notebook draws with their spans."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from spanflow.corpus.record import Record


def _html(records: Sequence[Record]) -> str | None:
    from spanflow.report.notebook import records_html

    return records_html(records)


class SentenceRecord(Record):
    def _repr_html_(self) -> str | None:
        return _html([self])


class Records(list[Record]):
    def __init__(self, records: Iterable[Mapping[str, Any]] = ()) -> None:
        super().__init__(each if isinstance(each, SentenceRecord) else SentenceRecord(each) for each in records)

    def __getitem__(self, place: Any) -> Any:
        found = super().__getitem__(place)
        return Records(found) if isinstance(place, slice) else found

    def _repr_html_(self) -> str | None:
        return _html(self)
