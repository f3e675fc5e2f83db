"""The rows of a corpus that can't be read, gathered so that one round of corrections is enough."""

import csv
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from spanflow.errors import InputError, Origin, RowError
from spanflow.files import as_text_cell
from spanflow.receipts import is_replaceable, replacing

SUFFIX = ".bad-rows.csv"
SKIPPED = "bad-rows"
"""The rule of the note that counts the rows left out."""

_SHOWN = 20
_SENTENCE_CHARACTERS = 2000

Result = TypeVar("Result")


class BadRow(NamedTuple):
    """A row that can't be read: where it is, why, and the part of its sentence that may have been meant."""

    origin: Origin
    cause: str
    message: str
    sentence: str
    nearest: str

    @classmethod
    def of(cls, error: RowError, file: Origin, sentence: str) -> Self:
        return cls(error.origin or file, error.cause, error.message, sentence[:_SENTENCE_CHARACTERS], error.nearest)


def raise_all(faults: Sequence[RowError]) -> None:
    if faults:
        faults[0].others = [each for fault in faults for each in (fault, *fault.others)][1:]
        raise faults[0]


def each_of(read: Callable[..., Result], *items: Iterable[Any]) -> list[Result]:
    """`map` over the parts of one sentence. It raises the faults of all parts, and not only of the first."""
    results, faults = [], []
    for arguments in zip(*items, strict=True):
        try:
            results.append(read(*arguments))
        except RowError as error:
            faults.append(error)
    raise_all(faults)
    return results


def one_per_row(rows: Iterable[BadRow]) -> list[BadRow]:
    """The faults of one file in its order, with those of one row joined."""
    grouped: dict[tuple[Origin, str], list[BadRow]] = {}
    for row in sorted(rows, key=lambda row: (row.origin.file, row.origin.line or 0)):
        grouped.setdefault((row.origin, row.sentence), []).append(row)
    return [
        faults[0]._replace(
            message=". Also, ".join(list(dict.fromkeys(fault.message for fault in faults))[:3]),
            nearest=" / ".join(fault.nearest for fault in faults if fault.nearest),
        )
        for faults in grouped.values()
    ]


def count_by_cause(rows: Sequence[BadRow]) -> str:
    causes = ", ".join(f"{cause}: {times:,}" for cause, times in Counter(row.cause for row in rows).most_common())
    return f"{len(rows):,} bad row{'s' * (len(rows) != 1)} ({causes})"


def write_rows(rows: Sequence[BadRow], path: Path) -> None:
    """List the rows in a file that Excel opens as UTF-8 and without running a cell."""
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["file", "line", "cause", "sentence", "nearest match", "message"])
        for origin, cause, message, sentence, nearest in rows:
            writer.writerow(map(as_text_cell, [origin.file, origin.line, cause, sentence, nearest, message]))


def write_sheet(rows: Sequence[BadRow], folder: Path) -> str:
    """List the rows in a sheet in `folder`, and say where it is.

    An earlier list in which someone has made notes is kept, and the new one is numbered.
    """
    stem = Path(rows[0].origin.file).stem.strip("<>")[:60]
    path = usual = folder / (stem + SUFFIX)
    try:
        path = next(filter(is_replaceable, chain([usual], (folder / f"{stem}-{n}{SUFFIX}" for n in count(2)))))
        with replacing(path) as draft:
            write_rows(rows, draft)
    except OSError as error:
        return f"They could not be listed in {path} ({error.strerror})"
    return f"All are listed in {path}" + f", since {usual.name} may hold someone's work" * (path != usual)


class BadRowsError(InputError):
    """`ending` replaces the advice to skip the rows, where that would not help."""

    def __init__(self, rows: Sequence[BadRow], folder: Path | None = None, ending: str | None = None) -> None:
        self.rows, self.ending = rows, ending
        lines = [f"{row.origin}: {row.message}" for row in rows[:_SHOWN]]
        if len(rows) > _SHOWN:
            lines.append(f"and {len(rows) - _SHOWN:,} more" + ("" if folder else ", which `spanflow check` lists"))
        if len(rows) > 1:
            lines.append(count_by_cause(rows) + (f". {write_sheet(rows, folder)}" if folder else ""))
        advice = "To go on without bad rows, pass --skip-bad-rows, or set skip_bad_rows: true under the dataset's read"
        super().__init__("\n".join([*lines, ending or advice]))

    def __reduce__(self) -> tuple[type[InputError], tuple[str]]:
        return InputError, (str(self),)
