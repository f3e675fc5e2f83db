"""WebAnno TSV 3, which INCEpTION writes too: a token on each line, and a column for each feature of each layer."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from spanflow.corpus.columns import Row
from spanflow.corpus.formats.delimited import tab_cells
from spanflow.corpus.formats.entries import sentence_from_words
from spanflow.corpus.formats.fields import listing
from spanflow.corpus.offsets import UNTYPED, spans_over, with_spans
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import Source
from spanflow.errors import InputError, Origin, RowError

_FIRST_FEATURE = 3
_ON_EVERY_WORD = re.compile(r"\.(?:lexmorph|segmentation|pdf)\.")
"""The built-in layers for parts of speech, lemmas and pages."""
_FIRST_CELL = re.compile(r'"?[0-9]+-\w+"?([\t,;])')
"""A spreadsheet may have saved the file with another delimiter, and 1-1 as 01-Jan."""
_PART_OF_A_TOKEN = re.compile(r"[0-9]+-[0-9]+\.[0-9]+")
_VALUE = re.compile(r"((?:\\.|[^\\|\[])++)(?:\[([0-9]+)\])?")

Block = tuple[list[str], list[Row]]


def _unescaped(text: str) -> str:
    return re.sub(r"\\([\\\[\]|_;*tnr]|->)", lambda m: {"t": "\t", "n": "\n", "r": "\r"}.get(m[1], m[1]), text)


def _parse(source: Source) -> tuple[list[tuple[str, str]], list[Block]]:
    """The layer and feature of each span column, and each sentence's lines of text and rows."""
    columns: list[tuple[str, str]] = []
    blocks: list[Block] = [([], [])]
    delimiter = next((match[1] for line in source.head if (match := _FIRST_CELL.match(line))), "\t")
    for number, line in source.lines():
        cells = (tab_cells(line, None) if delimiter == "\t" else next(csv.reader([line], delimiter=delimiter))) or [""]
        is_empty = not "".join(cells).strip()
        if blocks[-1][1] and (cells[0].startswith("#Text=") or (is_empty and not blocks[-1][0])):
            blocks.append(([], []))
        if cells[0].startswith("#T_SP="):
            layer, *features = cells[0].strip().removeprefix("#T_SP=").split("|")
            columns += [(layer, feature) for feature in features or [""]]
        elif cells[0].startswith("#Text="):
            blocks[-1][0].append(_unescaped(cells[0].removeprefix("#Text=")))
        elif not is_empty and not cells[0].startswith("#"):
            blocks[-1][1].append(Row(cells, source.at(number)))
    return columns, [block for block in blocks if block[1]]


def _span_column(columns: Sequence[tuple[str, str]], rows: Sequence[Row], source: Source) -> int | None:
    """The one column with spans, or that of the layer, or LAYER.FEATURE, which --tag-column names."""
    wanted = source.options.tag_column
    if isinstance(wanted, int):
        return wanted - 1 if wanted > 0 else len(columns) + _FIRST_FEATURE + wanted
    names = {n: f"{layer.rpartition('.')[2]}.{feature}" for n, (layer, feature) in enumerate(columns, _FIRST_FEATURE)}
    if wanted is None:
        found = [n for n in names if not _ON_EVERY_WORD.search(columns[n - _FIRST_FEATURE][0])]
    elif not (
        found := [n for n, name in names.items() if wanted.casefold() in (name.casefold(), *name.casefold().split("."))]
    ):
        raise InputError(f"--tag-column is {wanted!r}, but the layers are {listing([*names.values()])}", source.at(1))

    def holds(column: int, sign: str) -> bool:
        return any(re.search(sign, cell) for row in rows for cell in row.cells[column : column + 1])

    found = [n for n in found if holds(n, "[^_]")] or found[:1]
    if len({columns[n - _FIRST_FEATURE][0] for n in found}) == 1:
        typed = [n for n in found if names[n].endswith((".value", ".label"))]
        found = typed or [n for n in found if holds(n, r"(?:^|\|)[^_*]")] or found[:1]
    if len(found) > 1:
        raise InputError(
            f"{listing([names[n] for n in found])} each hold spans. Name one with --tag-column", source.at(1)
        )
    return found[0] if found else None


def _sentence(block: Block, column: int | None, origin: Origin, source: Source) -> Sentence:
    words: list[str] = []
    marked: dict[tuple[str, str | int], list[int]] = defaultdict(list)
    for number, (cells, at) in enumerate(block[1]):
        if len(cells) <= max(2, column or 0) or not cells[2] or (column is not None and not cells[column]):
            raise RowError("this line lacks its word or its layer's column, where _ is no span", at, "missing cell")
        inside_word = bool(words and _PART_OF_A_TOKEN.fullmatch(cells[0]))
        if not inside_word:
            words.append(_unescaped(cells[2].strip(" ") or cells[2]))
        for value, span_id in _VALUE.findall(cells[column].strip()) if column is not None else ():
            if value != "_":
                label = UNTYPED if value == "*" or value.isspace() else source.span_type(_unescaped(value), at)
                marked[label, span_id or number].append(len(words) - 1)
                source.notes.add(
                    "inside-word", at, "a span holds part of a word and is widened to all of it", inside_word
                )
    sentence = sentence_from_words(words, "\n".join(block[0]) or None, origin, source)
    spans = [span for (label, _), indices in marked.items() for span in spans_over(indices, label, origin, source)]
    return with_spans(sentence, spans, origin, source)


def read_webanno(source: Source) -> Iterator[Sentence]:
    columns, blocks = _parse(source)
    column = None
    if source.role != "text":
        column = _span_column(columns, [row for _, rows in blocks for row in rows], source)
        if column is None or column < 0:
            source.without_labels("no layer of spans was found. Name one with --tag-column", source.at(1))
            column = None
    for block in blocks:
        with source.row(block[0]):
            yield _sentence(block, column, block[1][0].origin, source)


def is_webanno(source: Source) -> bool:
    return any(line.lstrip('" ').startswith("#FORMAT=WebAnno TSV 3") for line in source.head[:5])
