"""CoNLL columns: a word and its tag on each line.

Tabs part the columns of a line that has any, and otherwise spaces do. An empty line or `-DOCSTART-` ends a sentence. A
line that starts with `#` is a word if a tag follows.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import TextIO

from spanflow.corpus.bad_rows import each_of
from spanflow.corpus.codec import TagScheme, flat_spans
from spanflow.corpus.columns import (
    Block,
    Row,
    is_comment,
    read_blocks,
    split_cells,
    width_of_outside,
    without_spaces_in_type,
)
from spanflow.corpus.formats.entries import sentence_from_words
from spanflow.corpus.formats.fields import choose_fields, named_columns, recognise
from spanflow.corpus.formats.tag_columns import LOOKAHEAD_WORDS, choose_tag_columns, read_tags
from spanflow.corpus.notes import Notes, quote
from spanflow.corpus.provenance import LABELLED_BY, marks_of
from spanflow.corpus.schemes import Tagged, marked
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import BOM, Source
from spanflow.corpus.tags import BAD_TAG, is_tag, tag_number
from spanflow.errors import InputError, RowError
from spanflow.settings.reading import Scheme

_TYPED = re.compile(r"[BIESLU]-[^\W\d]")
_INLINE = re.compile(r".+([|/])(?:O|[BIESLU]-[^|/]+|[BI])")
_SPREADSHEET_QUOTE = '""""'


def _is_header(row: Row, source: Source) -> bool:
    if source.options.header_line is not None:
        return source.options.header_line > 0
    if any(isinstance(column, str) for column in named_columns(source.options).values()):
        return True
    fields = recognise(tuple(row.cells))
    if "words" in fields and len(row.cells) > 2 and not any(is_tag(cell) or cell.isdecimal() for cell in row.cells):
        return source.options.scheme != "io" or len(fields) > 1
    return len(fields) > 1 and bool(fields.keys() & {"words", "tags"})


def _default_word_column(blocks: Sequence[Block], source: Source) -> int:
    """The first column, unless it plainly numbers the words or the sentences."""
    rows = [row for block in blocks for row in block.rows]
    if len(rows) < 2 or len(rows[0].cells) < 3:
        return 0
    firsts = [[row.cells[0] for row in block.rows] for block in blocks]
    numbers = [[tag_number(cell) for cell in cells] for cells in firsts]
    steps = [one is not None and other == one + 1 for own in numbers for one, other in pairwise(own)]
    if sum(steps) > len(steps) / 2 if steps else all(own[0] is not None for own in numbers):
        source.notes.add("word-numbers", rows[0].origin, "column 1 numbers the words, so they are read from column 2")
        return 1
    if all(row.cells[0].isdecimal() for row in rows) or (
        len(rows) > len(blocks) and all(len(set(cells)) == 1 and cells[0].isascii() for cells in firsts)
    ):
        raise InputError(
            "column 1 looks like an id. Name the words' column with --word-column; "
            "if only the id parts the sentences, pass --format tsv",
            rows[0].origin,
        )
    return 0


def _columns(head: list[Block], source: Source) -> tuple[int, list[int]]:
    """The indices of the word and its tags, where -1 is the last cell. Takes a header row off the first block."""
    first = head[0].rows[0]
    header = head[0].rows.pop(0).cells if _is_header(first, source) else []
    names = header or [""] * max(len(row.cells) for row in head[0].rows)
    fields = choose_fields(names, source, first.origin)
    if header and "id" in fields and len({tuple(row.cells[fields["id"][0] :][:1]) for row in head[0].rows}) > 1:
        raise InputError(
            "only an id parts these sentences. Pass --format csv, with --delimiter ' ' for spaces", first.origin
        )
    words = fields.get("words") or fields.get("text")
    word = words[0] if words else _default_word_column([block for block in head[:3] if block.rows], source)
    tags = fields.get("tags", [])
    if source.role == "text" or source.options.tag_column or source.options.tag_names:
        return word, [*tags[:1], *fields.get("layers", ())] or [-1]
    rows = [row for block in head for row in (*block.rows, Row([], first.origin))]
    last = Counter(len(row.cells) - 1 for row in rows if row.cells).most_common(1)
    usual = tags or [index for index, _ in last]
    chosen = choose_tag_columns(rows, source, word, usual, header) if last and last[0][0] > 1 else usual[:1]
    return word, chosen if tags or chosen != usual else [-1]


def _check_width(row: Row, model: Row, needed: int) -> None:
    if len(row.cells) < needed:
        raise RowError(
            f"the word {quote(row.cells[0])} has no tag. Give it one: O if it is in no span", row.origin, BAD_TAG
        )
    if sum(map(bool, row.cells[1:])) != sum(map(bool, model.cells[1:])):
        raise RowError(
            f"this line has {len(row.cells)} columns, but line {model.origin.line} has {len(model.cells)}. "
            "If a word holds a space, separate the columns with tabs",
            row.origin,
            "wrong number of cells",
        )


def _word(row: Row, column: int, source: Source) -> str:
    word = row.cells[column] if column < len(row.cells) else ""
    if not word and not any(row.cells[column + 1 :]):
        raise RowError(f"this line has no word in column {column + 1}", row.origin, "missing word")
    if word == _SPREADSHEET_QUOTE:
        source.notes.add("quoted-quote", row.origin, f'{word} is read as the word ", which spreadsheets save so')
        return '"'
    return word or " "  # it is left out later, as a token of white space is


def _look_ahead(blocks: Iterator[Block], source: Source) -> list[Block]:
    """A few sentences show the layout of two columns. Of more, one may have its first tag far down the file."""
    head = source.ahead(blocks, 3)
    if source.role != "text" and any(len(row.cells) > 2 for block in head for row in block.rows):
        words = 0
        while words < LOOKAHEAD_WORDS and (block := next(blocks, None)):
            head.append(block)
            words += len(block.rows)
    return head


def _with_whole_tags(block: Block, width: int) -> Block:
    """Cells past the usual width may be a word's further tags, or the rest of a type that has a space."""
    for number, (cells, origin) in enumerate(block.rows):
        if len(cells) > width and all(map(_TYPED.match, cells[width - 1 :])):
            block.rows[number] = Row([*cells[: width - 1], "|".join(cells[width - 1 :])], origin)
        elif len(cells) > width and "\t" not in "".join(block.lines[-1:]):
            block.rows[number] = Row(without_spaces_in_type(cells, width), origin)
    return block


def read_conll(source: Source) -> Iterator[Sentence | Tagged]:
    return _read(read_blocks(source, first_line=source.options.header_line or 1), source)


def _read(blocks: Iterator[Block], source: Source) -> Iterator[Sentence | Tagged]:
    if not (head := _look_ahead(blocks, source)):
        return
    if width := width_of_outside(row.cells for block in head for row in block.rows):
        head = [_with_whole_tags(block, width) for block in head]
        blocks = (_with_whole_tags(block, width) for block in blocks)
    word, tags = _columns(head, source)
    rows = [row for block in head for row in block.rows]
    labelled = source.role != "text" and any(len(row.cells) > 1 for row in rows)
    if rows and not labelled:
        cause = "the lines have no tags. Put each word's tag after it, with a tab or a space between"
        if any(separator in rows[0].cells[0][1:-1] for separator in ",;|"):
            raise InputError(f"{cause}; for other separators, pass --format csv", rows[0].origin)
        source.without_labels(cause, rows[0].origin)
    needed = max(2, word + 1, max(tags) + 1)
    # The commonest width is the right one, so that a bad first line doesn't make all the others bad.
    widths = Counter(len(row.cells) for row in rows if len(row.cells) >= needed)
    model = max(rows, key=lambda row: widths[len(row.cells)], default=None)

    def read(row: Row) -> list[str]:
        assert model
        cells = row.cells
        is_usual = labelled and len(tags) == 1 and len(cells) == len(model.cells) >= needed
        if is_usual and cells[tags[0]] in source.plain_tags and cells[word] not in ("", _SPREADSHEET_QUOTE):
            return [cells[word], cells[tags[0]]]
        if labelled and source.options.repair and len(row.cells) == 1 and len(model.cells) == 2:
            row.cells.append("")
        elif labelled and (len(row.cells) != len(model.cells) or len(row.cells) < needed):
            _check_width(row, model, needed)
        elif not labelled and source.role != "text" and len(row.cells) > 1:
            _check_width(row, model, 1)
        text = _word(row, word, source)
        return [text, *read_tags([row.cells[n] for n in tags], source, row.origin)] if labelled else [text]

    for block in chain(head, blocks):
        model = model or next(iter(block.rows), None)
        if block.rows:
            with source.row(cell for row in block.rows for cell in row.cells[word : word + 1]):
                words, *columns = zip(*each_of(read, block.rows), strict=True)
                origins = [row.origin for row in block.rows]
                if len(words) > 1 and not "".join(words).strip():
                    raise RowError(f"these lines have no words in column {word + 1}", origins[0], "missing word")
                sentence = sentence_from_words(words, block.comments.get("text"), origins[0], source)
                yield marked(Tagged.of(sentence, columns, origins) if labelled else sentence, block.comments, source)


def _inline_tokens(source: Source) -> list[list[str]]:
    return [line.split() for line in source.head if line.strip() and not line.startswith("-DOCSTART-")]


def is_inline(source: Source) -> bool:
    """Whether nearly every token ends in a tag, and lines have several tokens."""
    tokens = list(chain.from_iterable(lines := _inline_tokens(source)))
    return len(tokens) > len(lines) and sum(bool(_INLINE.fullmatch(each)) for each in tokens) >= 0.8 * len(tokens)


def read_inline(source: Source) -> Iterator[Sentence | Tagged]:
    """A sentence on each line, as in `word|POS|tag word|POS|tag` or `word/tag word/tag`."""
    shapes = Counter(
        (found[1], token.count(found[1]))
        for token in chain.from_iterable(_inline_tokens(source))
        if (found := _INLINE.fullmatch(token))
    )
    separator, count = max(shapes, key=lambda shape: (shapes[shape], -shape[1]), default=("|", 1))
    blocks = (
        Block([Row(token.rsplit(separator, count), source.at(number)) for token in line.split()], {}, [])
        for number, line in source.lines()
        if line.strip() and not line.startswith("-DOCSTART-")
    )
    return _read(blocks, source)


def check_cell(word: str, sentence: Sentence) -> None:
    """Refuse a word that would not come back from a line of tab-separated cells."""
    line = f"{word}\tO"
    readable = split_cells(line) == [word, "O"] and not is_comment(line) and word != _SPREADSHEET_QUOTE
    if (
        not readable
        or word.isspace()
        or any(character in word for character in "\r\n\0")
        or word.upper() == "-DOCSTART-"
    ):
        raise InputError(f"CoNLL can't hold the word {quote(word)}. Write jsonl instead", sentence.origin)


def with_words(sentences: Iterable[Sentence], notes: Notes) -> Iterator[Sentence]:
    for sentence in sentences:
        if len(sentence):
            yield sentence
        else:
            notes.add("empty-sentence", sentence.origin, "CoNLL can't hold a sentence with no words; it is left out")


def write_conll(sentences: Iterable[Sentence], out: TextIO, notes: Notes, scheme: Scheme = "iob2") -> None:
    for index, sentence in enumerate(with_words(sentences, notes)):
        words, sentence = sentence.words, sentence.with_spans(flat_spans(sentence, notes))
        tags = TagScheme(scheme).encode(sentence.spans, len(sentence))
        for word in words:
            check_cell(word, sentence)
        # At the very start of a file, U+FEFF would be taken for a byte order mark.
        shield = "\n" if index == 0 and words[0].startswith(BOM) else ""
        if mark := marks_of(sentence).get(LABELLED_BY):  # and no id, since many programs read no comments
            shield = f"# {LABELLED_BY} = {mark}\n"
        out.write(shield + "".join(f"{word}\t{tag}\n" for word, tag in zip(words, tags, strict=True)) + "\n")
