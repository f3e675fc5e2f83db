"""Which of a word's several columns of tags to read.

Nested spans take a column for each level, and all are read. Two other kinds of file have that shape: CoNLL-2003 puts
chunks beside its entities, and conlleval's input puts predictions beside the gold.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import combinations

from spanflow.corpus.codec import IOB2, OUTSIDE
from spanflow.corpus.columns import Row
from spanflow.corpus.sentence import Span
from spanflow.corpus.source import Source
from spanflow.corpus.tags import JOINT, parse_tag, read_tag
from spanflow.errors import InputError, Origin

LOOKAHEAD_WORDS = 50_000
NO_TAG = ("_", "-", "*")
"""What stands for O in a column that most words don't need."""

_CHUNK = re.compile(
    r"(?:NULL_+)?(?:[NVP][PC]|VG(?:F|NF|NN|INF)?|(?:ADJ|ADV|CONJ|UC|JJ|RB|CC|NEG|FRAG)P|SBAR|PRT|INTJ|LST|BLK)[0-9]*"
)
_PREDICTED = re.compile(r"pred|guess|system|model|hyp|output", re.IGNORECASE)
_MOST_REPEATED = 0.2
"""A tagger repeats more of the gold than this. An inner level repeats next to none of the outer one."""
_LEAST_NESTED = 0.8


def _cells(rows: Sequence[Row], column: int) -> list[str]:
    return [row.cells[column].strip() if column < len(row.cells) else "" for row in rows]


def _holds_tags(cells: Sequence[str], source: Source) -> bool:
    """Parts of speech and features have letters such as `S` and `m` that pass for tags, but have no `O` or `B-`."""
    counts = Counter(cell for cell in cells if cell and cell not in NO_TAG)
    plain = {cell for cell in counts if cell in ("O", "B", "I") or len(parse_tag(cell) or "") > 1}
    opens = source.options.scheme == "io" or plain - {"O", "I"} or counts.keys() == {"O"}
    return bool(opens) and 2 * sum(counts[cell] for cell in plain) > counts.total()


def _spans(cells: Sequence[str]) -> set[Span]:
    """Over all the rows as if they were one sentence, and however broken the tags are."""
    tags = [OUTSIDE if cell in ("", *NO_TAG) else parse_tag(cell) or f"I-{cell}" for cell in cells]
    return set(IOB2.decode([tag.partition(JOINT)[0] for tag in tags], "begin"))


def _are_chunks(spans: Collection[Span]) -> bool:
    return 2 * sum(bool(_CHUNK.fullmatch(span.label)) for span in spans) > len(spans)


def _go_together(one: set[Span], other: set[Span]) -> bool:
    """Whether two columns are levels or layers of one labelling, and not two labellings of the same thing."""
    few, many = sorted((one, other), key=len)
    if one == other or {span.label for span in one}.isdisjoint(span.label for span in other):
        return True
    covered = {word for span in many for word in span.words}
    nested = sum(not covered.isdisjoint(span.words) for span in few)
    return len(few & many) <= _MOST_REPEATED * len(few) and nested >= _LEAST_NESTED * len(few)


def columns_of_tags(rows: Sequence[Row], source: Source, word: int) -> list[int]:
    """Every column but the words' that holds tags."""
    width = max((len(row.cells) for row in rows), default=0)
    return [n for n in range(width) if n != word and _holds_tags(_cells(rows, n), source)]


def choose_tag_columns(
    rows: Sequence[Row], source: Source, word: int, usual: Sequence[int], header: Sequence[str] = ()
) -> list[int]:
    """The columns to read. `usual` are those that the header names as tags, or else the last one."""
    found = columns_of_tags(rows, source, word)
    if not found or (usual and usual[0] not in found and {*_cells(rows, usual[0])} - {"", *NO_TAG}):
        return list(usual[:1])
    predicted = [n for n in found if _PREDICTED.search("".join(header[n : n + 1]))]
    found = (predicted if source.role == "predicted" else [n for n in found if n not in predicted]) or found
    spans = {n: _spans(_cells(rows, n)) for n in found}
    chunks = [n for n in found if _are_chunks(spans[n])]
    others = [n for n in found if n not in chunks]
    wants_chunks = bool({*usual[:1]} & {*chunks}) and (bool(header) or not any(spans[n] for n in others))
    found = chunks if wants_chunks or not others else others
    for one, other in combinations(found, 2):
        if not _go_together(spans[one], spans[other]):
            if header and len(named := [n for n in found if n in usual]) == 1:
                return named
            raise InputError(
                f"columns {one + 1} and {other + 1} both hold tags, and may be the gold and a model's predictions. "
                f"Name the one to read, as in --tag-column {one + 1}, or for nested spans all of them: --tag-column "
                + ",".join(str(n + 1) for n in found),
                next(row.origin for row in rows if row.cells),
            )
    if found != list(usual[:1]):
        numbers = ", ".join(str(n + 1) for n in found)
        message = f"the tags are read from column{'s' * (len(found) > 1)} {numbers} (else: --tag-column)"
        source.notes.add("tag-columns", source.at(), message)
    return found


def read_tags(cells: Sequence[str], source: Source, origin: Origin) -> list[str]:
    """A word's tag in each of the columns that are read. A spreadsheet's further columns may be left empty."""
    if len(cells) == 1:
        return [read_tag(cells[0], source, origin)]
    return [OUTSIDE if c in NO_TAG or (n and not c) else read_tag(c, source, origin) for n, c in enumerate(cells)]
