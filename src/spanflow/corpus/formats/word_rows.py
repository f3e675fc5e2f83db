"""Tables with a word and its tag on each row."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

from spanflow.corpus.bad_rows import each_of
from spanflow.corpus.formats.entries import Entry, sentence_from_words
from spanflow.corpus.formats.tag_columns import read_tags
from spanflow.corpus.limits import check_sentence_words
from spanflow.corpus.notes import quote
from spanflow.corpus.schemes import Tagged, marked
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import Source
from spanflow.corpus.tags import is_tag, tag_number
from spanflow.errors import InputError, RowError


def _filled(entries: Iterable[Entry]) -> list[Entry]:
    return [entry for entry in entries if "empty" not in entry.values]


def _word_field(entry: Entry) -> str:
    return "words" if "words" in entry.values else "text"


def _is_label(cell: str) -> bool:
    return is_tag(cell) or tag_number(cell) is not None


def _are_several(cell: str, word: str) -> bool:
    """Whether a cell has the tags of several words, and not the joined tags of one."""
    parts = re.split(r"[\s,;|]+", cell)
    return len(parts) > 1 and all(map(_is_label, parts)) and not (is_tag(cell) and not re.search(r"[\s;|]", word))


def has_a_word_per_row(head: Sequence[Entry]) -> bool:
    rows = [row for row in _filled(head) if not row.fault] or _filled(head)
    if not rows or rows[0].values.keys() & {"grouped", "input", "phrase", "spans", "start"}:
        return False
    values, field = rows[0].values, _word_field(rows[0])
    if any(row.values.keys() != values.keys() for row in rows):
        return False
    words = [row.values[field].strip() for row in rows]
    if 2 * sum(bool(re.search(r"""\s|^\[['"]""", word)) for word in words) >= len(words):
        return False
    if "tags" not in values:
        return field == "words"
    tags = [row.values["tags"].strip() for row in rows]
    if any(tag.startswith("[") or _are_several(tag, word) for tag, word in zip(tags, words, strict=True)):
        return False
    return field == "words" or 2 * sum(map(_is_label, tags)) >= len(tags)


def _id_field(rows: Sequence[Entry]) -> str | None:
    """A column called just `id` or `sentence` is the sentence's id if it repeats, or is left blank, down the rows."""
    values = rows[0].values
    if "id" in values:
        return "id"
    for field in ("number", "text") if "words" in values else ("number",):
        ids = [row.values[field].strip() for row in rows] if field in values else []
        if any(ids) and any(one == other or not other for one, other in pairwise(ids)):
            return field
    return None


def _by_id(entries: Iterable[Entry], field: str, source: Source) -> Iterator[tuple[bool, Entry]]:
    """Each word, and whether it starts a sentence. A blank id continues the sentence above."""
    current: dict[str, str] = {}
    seen: set[int] = set()
    for entry in entries:
        if "empty" in entry.values:
            continue
        ids = {name: cell for name in ("document", field) if (cell := entry.values.get(name, "").strip())}
        starts = not ids.items() <= current.items()
        current |= ids
        if starts and source.role != "text":
            if (key := hash(frozenset(current.items()))) in seen:
                source.notes.add("repeated-id", entry.origin, "a sentence id comes back; its rows are a new sentence")
            seen.add(key)
        yield starts, entry


def _by_gaps(entries: Iterable[Entry]) -> Iterator[tuple[bool, Entry]]:
    """Without ids, a sentence starts after an empty row, or where the words' numbers start again."""
    starts, previous = True, None
    for entry in entries:
        if "empty" in entry.values:
            starts = True
            continue
        number = tag_number(entry.values.get("number"))
        yield starts or (number is not None and previous is not None and number <= previous), entry
        starts, previous = False, number


def _word_and_tags(row: Entry, source: Source) -> list[str]:
    if row.fault:
        raise row.fault
    cell = row.values.get(_word_field(row), "")
    is_conll = all(map(str.isdecimal, row.given)) and source.extension not in (
        ".csv",
        ".xlsx",
    )  # where an empty word is left out
    if not (word := cell.strip(" ") or cell or " " * (source.role == "text" or is_conll)):
        raise RowError(
            "this row has no word. Note that pandas saves words such as NA and null so", row.origin, "missing word"
        )
    if not word.isspace() and ("\n" in word or "\r" in word):
        # Not a fault of one row: the rows that the quotes took in would be skipped without being counted.
        raise InputError(f'the word {quote(word)} runs over lines. In CSV, the word " is written """"', row.origin)
    labelled = source.role != "text" and "tags" in row.values
    cells = [cell.strip() for cell in (row.values["tags"], *row.values.get("layers", ()))] if labelled else []
    return [word, *read_tags(cells, source, row.origin)]


def _sentence(rows: Sequence[Entry], source: Source) -> Iterator[Sentence | Tagged]:
    with source.row(row.values.get(_word_field(row)) for row in rows):
        words, *columns = zip(*each_of(lambda row: _word_and_tags(row, source), rows), strict=True)
        sentence = sentence_from_words(words, None, rows[0].origin, source)
        item = Tagged.of(sentence, columns, [row.origin for row in rows]) if columns else sentence
        # A column called just `id` may number the words.
        yield marked(item, rows[0].given if "id" in rows[0].values else {}, source)


def read_word_rows(head: Sequence[Entry], rest: Iterable[Entry], source: Source) -> Iterator[Sentence | Tagged]:
    field = _id_field(_filled(head))
    entries = chain(head, rest)
    rows: list[Entry] = []
    parted = field is not None
    for starts, entry in _by_id(entries, field, source) if field else _by_gaps(entries):
        if starts and rows:
            yield from _sentence(rows, source)
            rows, parted = [], True
        rows.append(entry)
        check_sentence_words(len(rows), rows[0].origin)
    if not parted and len(rows) > 1:
        source.notes.add(
            "one-sentence", rows[0].origin, "no id (--id-column) or empty row parts the rows: they are one sentence"
        )
    yield from _sentence(rows, source)
