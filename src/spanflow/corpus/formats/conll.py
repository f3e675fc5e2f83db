"""CoNLL columns: a word and its tag on each line.

Tabs part the columns of a line that has any, and otherwise spaces do. An empty line or `-DOCSTART-` ends a sentence. A
line that starts with `#` is a word if a tag follows.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TextIO

from spanflow.corpus.bad_rows import each_of
from spanflow.corpus.codec import TagScheme, flat_spans
from spanflow.corpus.columns import Block, Row, is_comment, read_blocks, split_cells
from spanflow.corpus.formats import FileFormat
from spanflow.corpus.formats.entries import sentence_from_words
from spanflow.corpus.formats.fields import choose_fields, find_column, missing_column, named_columns, recognise
from spanflow.corpus.notes import Notes, quote
from spanflow.corpus.schemes import Tagged
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import BOM, Source
from spanflow.corpus.tags import BAD_TAG, read_tag
from spanflow.errors import InputError, RowError
from spanflow.settings.reading import Scheme

_SPREADSHEET_QUOTE = '""""'


def _is_header(row: Row, source: Source) -> bool:
    if source.options.header_line is not None:
        return source.options.header_line > 0
    if any(isinstance(column, str) for column in named_columns(source.options).values()):
        return True
    fields = recognise(tuple(row.cells))
    return len(fields) > 1 and bool(fields.keys() & {"words", "tags"})


def _default_word_column(blocks: Sequence[Block], source: Source) -> int:
    """The first column, unless it plainly numbers the words or the sentences."""
    rows = [row for block in blocks for row in block.rows]
    if len(rows) < 2 or len(rows[0].cells) < 3:
        return 0
    firsts = [[row.cells[0] for row in block.rows] for block in blocks]
    counting = all(
        cells[0].isdecimal() and len(cells[0]) < 10 and cells == [str(int(cells[0]) + n) for n in range(len(cells))]
        for cells in firsts
    )
    if counting:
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


def _columns(head: list[Block], source: Source) -> tuple[int, int | None]:
    """The indices of the word and the tag; None for the last cell. Takes a header row off the first block."""
    first = head[0].rows[0]
    if _is_header(first, source):
        head[0].rows.pop(0)
        fields = choose_fields(first.cells, source, first.origin)
        if (
            "id" in fields
            and len({row.cells[fields["id"][0]] for row in head[0].rows if len(row.cells) > fields["id"][0]}) > 1
        ):
            raise InputError(
                "only an id parts these sentences. Pass --format csv, with --delimiter ' ' for spaces", first.origin
            )
        words = fields.get("words") or fields.get("text")
        word = words[0] if words else _default_word_column([block for block in head if block.rows], source)
        return word, fields["tags"][0] if "tags" in fields else None
    indices: dict[str, int] = {}
    nameless = [""] * max(len(row.cells) for row in head[0].rows)
    for field, column in named_columns(source.options).items():
        if (index := find_column(column, nameless)) is None:
            raise missing_column(field, column, nameless, first.origin)
        indices[field] = index
    return indices["words"] if "words" in indices else _default_word_column(head, source), indices.get("tags")


def _check_width(row: Row, model: Row, needed: int) -> None:
    if len(row.cells) < needed:
        raise RowError(
            f"the word {quote(row.cells[0])} has no tag. Give it one: O if it is in no span", row.origin, BAD_TAG
        )
    if sum(map(bool, row.cells)) != sum(map(bool, model.cells)):
        raise RowError(
            f"this line has {len(row.cells)} columns, but line {model.origin.line} has {len(model.cells)}. "
            "If a word holds a space, separate the columns with tabs",
            row.origin,
            "wrong number of cells",
        )


def _word(row: Row, column: int, source: Source) -> str:
    word = row.cells[column] if column < len(row.cells) else ""
    if not word:
        raise RowError(f"this line has no word in column {column + 1}", row.origin, "missing word")
    if word == _SPREADSHEET_QUOTE:
        source.notes.add("quoted-quote", row.origin, f'{word} is read as the word ", which spreadsheets save so')
        return '"'
    return word


def read_conll(source: Source) -> Iterator[Sentence | Tagged]:
    blocks = read_blocks(source, first_line=source.options.header_line or 1)
    head = source.ahead(blocks, 3)
    if not head:
        return
    word, tag = _columns(head, source)
    rows = [row for block in head for row in block.rows]
    labelled = source.role != "text" and any(len(row.cells) > 1 for row in rows)
    if rows and not labelled:
        cause = "the lines have no tags. Put each word's tag after it, with a tab or a space between"
        if any(separator in rows[0].cells[0][1:-1] for separator in ",;|"):
            raise InputError(f"{cause}; for other separators, pass --format csv", rows[0].origin)
        source.without_labels(cause, rows[0].origin)
    needed = max(2, word + 1, (tag or 0) + 1)
    # The commonest width is the right one, so that a bad first line doesn't make all the others bad.
    widths = Counter(len(row.cells) for row in rows if len(row.cells) >= needed)
    model = max(rows, key=lambda row: widths[len(row.cells)], default=None)

    def read(row: Row) -> tuple[str, str]:
        assert model
        if labelled and source.options.repair and len(row.cells) == 1 and len(model.cells) == 2:
            row.cells.append("")
        elif labelled and (len(row.cells) != len(model.cells) or len(row.cells) < needed):
            _check_width(row, model, needed)
        elif not labelled and source.role != "text" and len(row.cells) > 1:
            _check_width(row, model, 1)
        text = _word(row, word, source)
        return text, read_tag(row.cells[-1 if tag is None else tag], source, row.origin) if labelled else ""

    for block in chain(head, blocks):
        model = model or next(iter(block.rows), None)
        if block.rows:
            with source.row(cell for row in block.rows for cell in row.cells[word : word + 1]):
                words, tags = zip(*each_of(read, block.rows), strict=True)
                origins = [row.origin for row in block.rows]
                sentence = sentence_from_words(words, block.comments.get("text"), origins[0], source)
                yield Tagged(sentence, list(tags), origins) if labelled else sentence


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
        words = sentence.words
        tags = TagScheme(scheme).encode(flat_spans(sentence, notes), len(sentence))
        for word in words:
            check_cell(word, sentence)
        # At the very start of a file, U+FEFF would be taken for a byte order mark.
        shield = "\n" if index == 0 and words[0].startswith(BOM) else ""
        out.write(shield + "".join(f"{word}\t{tag}\n" for word, tag in zip(words, tags, strict=True)) + "\n")


FORMATS = (
    FileFormat("conll", (".conll", ".bio", ".iob", ".iob1", ".iob2", ".bioes", ".bilou"), read_conll, write_conll),
)
