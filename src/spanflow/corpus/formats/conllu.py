"""CoNLL-U, and PARSEME's .cupt, which adds a column of multiword expressions."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TextIO

from spanflow.corpus.bad_rows import raise_all
from spanflow.corpus.codec import IOB2, OUTSIDE, flat_spans
from spanflow.corpus.columns import Block, Row, is_comment, read_blocks, split_cells
from spanflow.corpus.formats.conll import check_cell, with_words
from spanflow.corpus.formats.entries import sentence_from_words
from spanflow.corpus.formats.fields import find_column, missing_column
from spanflow.corpus.kept import Kept
from spanflow.corpus.notes import Notes, quote
from spanflow.corpus.offsets import spans_over, with_spans
from spanflow.corpus.provenance import ID, marks_of
from spanflow.corpus.schemes import Tagged, marked
from spanflow.corpus.sentence import Sentence, Span
from spanflow.corpus.source import Source
from spanflow.corpus.tags import BAD_TAG, is_tag
from spanflow.errors import InputError, Origin, RowError

_COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
_HEADER = "# global.columns"
_MWE = "PARSEME:MWE"
_MISC_KEYS = ("tag", "ner", "ne", "name", "bio", "label", "span", "slang", "chunk")
_MISC_ITEMS = re.compile(r"\|| (?<!  ) *+(?=[^\s=|]++=)")
_NOT_A_WORD = re.compile(r"[0-9]+[-.][0-9]+")
_TOKEN = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")
_CODE = re.compile(r"([0-9]+)(?::(\S.*))?")


def _word_rows(block: Block, names: Sequence[str]) -> list[Row]:
    """Without the ranges of multiword tokens (1-2) and the empty nodes (1.1)."""
    wrong = "this line has {} filled columns, where {} are expected"
    raise_all(
        [
            RowError(wrong.format(sum(map(bool, row.cells)), len(names)), row.origin, "wrong number of cells")
            for row in block.rows
            if len(row.cells) != len(names) or not all(row.cells)
        ]
    )
    rows: list[Row] = []
    for row in block.rows:
        if names[0] != "ID" or row.cells[0] == str(len(rows) + 1):
            rows.append(row)
        elif not _NOT_A_WORD.fullmatch(row.cells[0]):
            raise RowError(
                f"word {len(rows) + 1} has the id {quote(row.cells[0])}. Is a word, or an empty line between "
                "sentences, missing, or has a spreadsheet made a date of the id?",
                row.origin,
                "bad word id",
            )
    return rows


def _codes(block: Block, rows: Sequence[Row], column: int) -> Iterator[tuple[str, int, Origin]]:
    """Each code with its word. One on a multiword token counts for all its words, as in the shared task's scorer."""
    places = {row.origin: place for place, row in enumerate(rows)}
    for row in block.rows:
        cell, words = row.cells[column], range(0)
        if (place := places.get(row.origin)) is not None:
            if cell == "_":
                raise RowError(f"_ in {_MWE} means not annotated. A word in no expression has *", row.origin, BAD_TAG)
            words = range(place, place + 1)
        elif token := _TOKEN.fullmatch(row.cells[0]):
            words = range(len(rows))[int(token[1]) - 1 : int(token[2])]
        for code in () if cell in ("*", "_") else cell.split(";"):
            yield from ((code, word, row.origin) for word in words)


def _expression_spans(block: Block, rows: Sequence[Row], column: int, source: Source) -> Iterator[Span]:
    found: dict[str, tuple[str, set[int]]] = {}
    for code, word, origin in _codes(block, rows, column):
        match = _CODE.fullmatch(code)
        if not match or (match[1] not in found and not match[2]):
            raise RowError(f"{quote(code)} neither opens an expression (1:VID) nor continues one", origin, BAD_TAG)
        if match[1] not in found:
            found[match[1]] = source.span_type(match[2], origin), set()
        found[match[1]][1].add(word)
    for label, words in found.values():
        yield from spans_over(sorted(words), label, rows[min(words)].origin, source)


def _misc(cell: str) -> dict[str, str]:
    """MISC's values by key. A value with no key is under the empty one. Some treebanks part two with a space."""
    values, last = {"": ""}, ""
    for key, _, value in (item.rpartition("=") for item in _MISC_ITEMS.split(cell)):
        last = key.casefold() or (last if is_tag(value) and is_tag(values[last]) else "")
        values[last] = f"{values[last]}|{value}" if is_tag(values.get(last, "")) and is_tag(value) else value
    return {key: value for key, value in values.items() if key or value}


def _misc_tags(rows: Sequence[Row], column: int, key: str) -> list[str]:
    values = [_misc(row.cells[column]).get(key, OUTSIDE) for row in rows]
    if key != "chunkid":
        return [OUTSIDE if value in ("_", "*") else value for value in values]
    # The Hindi treebank gives the words of a chunk one id, such as NP2.
    return [
        value if value == OUTSIDE else f"{'I' if value == before else 'B'}-{value.rstrip('0123456789')}"
        for before, value in zip([OUTSIDE, *values], values, strict=False)
    ]


def _tag_place(
    rows: Sequence[Row], names: Sequence[str], source: Source, origin: Origin
) -> tuple[int, str | None] | None:
    """The column of the labels, and their key if they are in MISC."""
    wanted = source.options.tag_column
    misc = names.index("MISC") if "MISC" in names else None
    pairs = [pair for row in rows for pair in _misc(row.cells[misc]).items()] if misc is not None else []
    if wanted is not None:
        index = find_column(wanted, names)
        if index is not None and index != misc:
            return index, None
        if misc is not None and str(wanted).casefold() in dict(pairs):
            return misc, str(wanted).casefold()
        if index is None:
            raise missing_column("tags", wanted, names, origin)
    elif _MWE in names:
        index = names.index(_MWE)
        return (index, None) if any(row.cells[index] != "_" for row in rows) else None
    elif names[-1] not in _COLUMNS:
        return len(names) - 1, None
    tagged = {key for key, value in pairs if is_tag(value)}
    key = next((key for key in (*_MISC_KEYS, "") if key in tagged), None)
    return None if misc is None or key is None else (misc, key)


def _column_names(head: Sequence[Block]) -> Sequence[str]:
    if names := head[0].comments.get("global.columns", "").upper().split():
        return names
    first = head[0].rows[0].cells
    if len(first) != len(_COLUMNS) + 1:
        return _COLUMNS
    return (*_COLUMNS, "TAG" if is_tag(first[-1]) else _MWE)


def read_conllu(source: Source) -> Iterator[Sentence | Tagged]:
    blocks = read_blocks(source)
    head = source.ahead(blocks)
    if not head:
        return
    names, top = _column_names(head), head[0].rows[0].origin
    wanted = source.options.word_column or "FORM"
    if (word := find_column(wanted, names)) is None:
        raise missing_column("words", wanted, names, top)
    place = None
    if source.role != "text":
        place = _tag_place(
            [
                row
                for block in head
                for row in block.rows
                if len(row.cells) == len(names) and not _NOT_A_WORD.fullmatch(row.cells[0])
            ],
            names,
            source,
            top,
        )
        if place is None:
            source.without_labels(
                "no labels were found, in an eleventh column or in MISC (as NER=B-X). "
                "Name their column or MISC key with --tag-column",
                top,
            )
    for block in chain(head, blocks):
        with source.row(cell for row in block.rows for cell in row.cells[word : word + 1]):
            rows, origin = _word_rows(block, names), block.rows[0].origin
            words = [row.cells[word] for row in rows]
            text = block.comments.get("text") if len(rows) == len(block.rows) else None
            sentence = sentence_from_words(words, text, origin, source)
            item: Sentence | Tagged = sentence
            if source.keeps_rows and tuple(names[: len(_COLUMNS)]) == _COLUMNS:
                item = replace(sentence, kept=Kept({}, from_table=True, lines=block.lines))
            elif place and names[place[0]] == _MWE:
                item = with_spans(sentence, _expression_spans(block, rows, place[0], source), origin, source)
            elif place:
                column, key = place
                cells = [row.cells[column] for row in rows] if key is None else _misc_tags(rows, column, key)
                item = Tagged.read(sentence, [cells], [row.origin for row in rows], source)
            yield marked(item, block.comments, source)


def _write(sentence: Sentence, last_cells: Sequence[str], out: TextIO) -> None:
    lines = [f"# {'sent_id' if name == ID else name} = {value}" for name, value in marks_of(sentence).items()]
    lines.append("# text = " + re.sub(r"[\r\n\t]", " ", sentence.text))
    for number, (word, last) in enumerate(zip(sentence.words, last_cells, strict=True), 1):
        check_cell(word, sentence)
        lines.append("\t".join([str(number), word, *"_______", last]))
    out.write("\n".join(lines) + "\n\n")


def _write_submission(lines: Sequence[str], codes: Sequence[str], out: TextIO) -> None:
    """A sentence's own lines, with only the column of expressions changed. Ranges and empty nodes are in none."""
    rest = iter(codes)
    for line in lines:
        if not line.startswith("#"):
            cells = split_cells(line)[: len(_COLUMNS)]
            out.write("\t".join([*cells, next(rest) if cells[0].isdecimal() and cells[1].strip() else "*"]) + "\n")
        elif not line.startswith(_HEADER):
            out.write(line + "\n")
    out.write("\n")


def _check_types(sentence: Sentence, separators: str) -> None:
    for span in sentence.spans:
        if set(span.label) & set(separators):
            raise InputError(f"this format can't hold the type {quote(span.label)}; see --relabel", sentence.origin)


def write_conllu(sentences: Iterable[Sentence], out: TextIO, notes: Notes) -> None:
    for sentence in with_words(sentences, notes):
        _check_types(sentence, "|=")
        flat = sentence.with_spans(flat_spans(sentence, notes))
        _write(flat, [f"Tag={tag}" for tag in IOB2.encode(flat.spans, len(flat))], out)


def write_cupt(sentences: Iterable[Sentence], out: TextIO, notes: Notes) -> None:
    out.write(f"{_HEADER} = {' '.join(_COLUMNS)} {_MWE}\n")
    for sentence in with_words(sentences, notes):
        _check_types(sentence, ";")
        codes: list[list[str]] = [[] for _ in sentence.offsets]
        for number, span in enumerate(sentence.spans, 1):
            for word in span.words:
                codes[word].append(f"{number}:{span.label}" if word == span.start else str(number))
        cells = [";".join(own) or "*" for own in codes]
        if sentence.kept and sentence.kept.lines:
            _write_submission(sentence.kept.lines, cells, out)
        else:
            _write(sentence, [f"_\t{cell}" for cell in cells], out)


def is_conllu(source: Source) -> bool:
    if any(line.startswith(_HEADER) for line in source.head):
        return True
    first = next((cells for line in source.head if not is_comment(line) and (cells := split_cells(line))), [])
    return len(first) in (10, 11) and first[0] in ("1", "1-2") and ("_" in first or first[6].isdecimal())
