"""The rows of a file with a word on each line and empty lines between sentences."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from spanflow.corpus.limits import MAX_SENTENCE_WORDS, check_sentence_words
from spanflow.corpus.notes import Notes
from spanflow.corpus.source import Source, open_source
from spanflow.corpus.tags import is_tag
from spanflow.errors import Origin
from spanflow.settings.reading import ReadOptions

_KEY_AND_VALUE = re.compile(r"# *([^\s=]+(?: [^\s=]+)?) *= ?(.*)")


class Row(NamedTuple):
    """The cells of one line of a file, and where that line is."""

    cells: list[str]
    origin: Origin


class Block(NamedTuple):
    """A sentence's rows, and the `# key = value` comments above them."""

    rows: list[Row]
    comments: dict[str, str]
    lines: list[str]
    """All of its lines as the file has them, without their ends."""


def split_cells(line: str) -> list[str]:
    """Tabs part the cells of a line that has any, else spaces do. Quotes mean nothing."""
    if line.isspace():
        return []
    line = line.rstrip("\r\n\t ")
    if "\t" not in line:
        cells = [cell for cell in line.split(" ") if cell]
        return [" ", *cells] if len(cells) == 1 and line.startswith(" ") and is_tag(cells[0]) else cells
    cells = line.split("\t")
    if " " not in line:
        return cells
    return [cells[0].strip(" ") or cells[0], *(cell.strip(" ") for cell in cells[1:])]  # a space may be a token


def is_comment(line: str, *, within_sentence: bool = False) -> bool:
    """`#` and hashtags are words too, so a line that starts with `#` is a comment only if it can't be a row."""
    if not line.startswith("#"):
        return False
    line = line.rstrip()
    cells = split_cells(line)
    tagged = any(map(is_tag, cells[1:])) or (len(cells) == 2 and cells[1].isdecimal())
    if "\t" in line:
        return " " in cells[0] and not tagged
    if _KEY_AND_VALUE.match(line) and (" = " in line or not tagged):
        return True
    is_hashtag = len(cells) <= 2 and line[1:2].isalpha() and not cells[0].isascii()
    return not (tagged or within_sentence or is_hashtag)


def _comment_test(source: Source) -> Callable[..., bool]:
    """Where the words are numbered, no row starts with `#`, so a comment may have tabs."""
    rows = [split_cells(line) for line in source.head if line.strip() and line[0] != "#"]
    numbers = [cells[0] for cells in rows if len(cells) > 2 and cells[0].isdecimal()]
    if len(numbers) > 0.8 * len(rows) and {"1", "2"} & {*numbers[:2]}:
        return lambda line, **_: line[0] == "#"
    return is_comment


def first_rows(source: Source) -> list[str]:
    """Those of the first lines that are neither empty nor comments."""
    is_remark = _comment_test(source)
    return [line for line in source.head if line.strip() and not is_remark(line)]


def width_of_outside(rows: Iterable[list[str]]) -> int:
    """How many cells the rows that end in `O` usually have; 0 if there are none."""
    widths = Counter(len(cells) for cells in rows if cells[-1:] == ["O"] and len(cells) > 1)
    return max(widths, key=widths.__getitem__, default=0)


def without_spaces_in_type(cells: list[str], width: int) -> list[str]:
    """Where spaces part the cells, they also cut a tag such as `B-Mild Slang`. Make one cell of it again."""
    if 0 < width < len(cells) and cells[width - 1][1:2] == "-" and is_tag(tag := " ".join(cells[width - 1 :])):
        return [*cells[: width - 1], tag]
    return cells


def read_blocks(source: Source, first_line: int = 1) -> Iterator[Block]:
    block, is_remark = Block([], {}, []), _comment_test(source)
    for number, line in islice(source.lines(), first_line - 1, None):
        cells = split_cells(line)
        if not cells or cells[0].upper() == "-DOCSTART-":
            if block.rows:
                yield block
                block = Block([], {}, [])
            continue
        block.lines.append(line.rstrip("\r\n"))
        if line[0] == "#" and is_remark(line, within_sentence=bool(block.rows)):
            if match := _KEY_AND_VALUE.match(line.rstrip("\r\n\t ")):
                block.comments[match[1]] = match[2]
        else:
            block.rows.append(Row(cells, Origin(source.name, number)))
            if len(block.rows) > MAX_SENTENCE_WORDS:
                check_sentence_words(len(block.rows), block.rows[0].origin)
    if block.rows:
        yield block


def read_columns(path: Path | str) -> Iterator[list[Row]]:
    """The sentences of a UTF-8 CoNLL file, with all their columns."""
    with open_source(path, ReadOptions(), "gold", Notes()) as source:
        for block in read_blocks(source):
            yield block.rows
