"""The columns or keys of an input row, which `tag` writes again beside its own."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

TAG_COLUMNS = ("text", "words", "tags")
GROUP_COLUMNS = ("Input Sentence", "Output Sentence")
SPAN_COLUMNS = ("text", "row", "start", "end", "label", "span", "score")
_LAYOUTS = (TAG_COLUMNS, (*TAG_COLUMNS, "spans"), GROUP_COLUMNS, SPAN_COLUMNS, (*SPAN_COLUMNS, "parts"))
_AFTER = ("", "model", "text_score", "flagged", "labelled_by", "accept")
"""What spanflow, or a person who checks its rows, may put after its columns."""
_ORIGINAL = "original_"


class Kept(NamedTuple):
    """The row, record or lines that a sentence was read from, kept so that they can be written beside its spans."""

    cells: Mapping[str, Any]
    read: str | None = None
    """The column that holds the sentence."""
    from_table: bool = False
    """Whether the file's other rows have these columns too."""
    lines: Sequence[str] = ()
    """Instead of `cells`, a sentence's lines of CoNLL-U."""


def is_null(value: object) -> bool:
    """pandas writes a missing value as NaN."""
    return value is None or value != value


def distinct_names(header: Sequence[str], width: int) -> list[str]:
    """A name for each of so many columns. One that has none, or an earlier one's, is known by its number."""
    names: dict[str, None] = {}
    taken = set(header)
    for index in range(width):
        name = header[index] if index < len(header) else ""
        if name in names or index >= len(header):
            name = f"{name or 'column'}_{index + 1}"
            while name in names or name in taken:
                name += "_"
        names[name] = None
    return list(names)


def beside(kept: Kept | None, own: Mapping[str, Any]) -> dict[str, Any]:
    """The input's columns, then spanflow's `own`, then those of the input that had to be renamed.

    The first of `own` is the sentence, and stays where the input has it.
    """
    if kept is None:
        return dict(own)
    first = next(iter(own), None)
    row = {name: value for name, value in kept.cells.items() if name == first or name not in own} | dict(own)
    for name, value in kept.cells.items():
        was_read = name == first == kept.read or name == "words"
        if name in own and not (was_read and (value == own[name] or is_null(value))):
            renamed = name
            while renamed in row:
                renamed = _ORIGINAL + renamed
            row[renamed] = value
    return row


@lru_cache(maxsize=256)
def own_columns(names: tuple[str, ...]) -> tuple[str, ...]:
    """Those of spanflow, if the names are in the order that `beside` gives; else none."""
    while names and (names[-1] in _AFTER or names[-1].startswith(_ORIGINAL)):
        names = names[:-1]
    return next((own for own in _LAYOUTS if own[0] in names and names[1 - len(own) :] == own[1:]), ())
