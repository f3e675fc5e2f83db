"""Takes a post out of a file of any kind, and leaves the rest as it was.

A corpus loses the post's rows, and must then read as before but for the post. In any other text, the post's words
are replaced by a note. Workbooks and archives are opened.
"""

import bz2
import codecs
import csv
import gzip
import html
import io
import json
import lzma
import re
import sqlite3
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress, pairwise
from operator import not_
from pathlib import Path, PurePath
from typing import Any, Self

import regex

from spanflow.corpus.limits import MAX_FILE_BYTES
from spanflow.corpus.near_copies import FEWEST_WORDS, gist_of, plain_words
from spanflow.corpus.normalise import in_form, normalise_word
from spanflow.corpus.reading import read_corpus
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.source import BOM
from spanflow.errors import InputError
from spanflow.progress import quietly
from spanflow.settings.reading import ReadOptions

NOTE = "[erased]"

_ESCAPE = r"\\+u[0-9a-fA-F]{4}|&#?\w{1,8};"
_ESCAPES = re.compile(rf"(?:{_ESCAPE})+")
_MARKUP = r"</?\w[^<>]{0,1000}+>|\\+[nrt]|&#?\w{1,8};"
_TOKEN = regex.compile(_MARKUP + r"|((?:\\+u[0-9a-fA-F]{4}|[\p{L}\p{N}\p{M}\p{Cf}])++)")
_INVISIBLE = regex.compile(r"\p{Cf}+")
_LINE = re.compile(r"[^\r\n]*(?:\r*\n|\r)|[^\r\n]+")
_COMPRESSIONS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh9": bz2, b"\xfd7zXZ": lzma}
_UTF16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_ZIP = b"PK\x03\x04"
_TAG = re.compile(r"</?\w[^<>]{0,1000}>")
_COMMENT = re.compile(r"#(?! ?global\.|FORMAT=|T_).")
_PROSE = (".html", ".htm", ".xml", ".md", ".log", ".ipynb", ".py", ".yaml", ".yml")
_MOST_NESTED = 4


class StuckError(Exception):
    """The file holds the post, but can't be rewritten without harm. The message says why."""

    def __init__(self, reason: str, *, found: bool = True) -> None:
        """It is not `found` if the file could not even be searched."""
        super().__init__(reason)
        self.found = found


def _unescaped(text: str) -> str:
    def plain(escapes: re.Match[str]) -> str:
        return re.sub(r"\\+u(....)", lambda code: chr(int(code[1], 16)), html.unescape(escapes[0]))

    return _ESCAPES.sub(plain, text)


def _squashed(text: str) -> str:
    return normalise_word(text.replace("__", " ")).casefold()


class Post:
    """The wordings of a withdrawn post. One of `FEWEST_WORDS` is also found inside a longer text."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.texts = [text for text in dict.fromkeys(texts) if _squashed(text)]
        self._whole = {_squashed(text) for text in self.texts}
        self._gists = set(map(gist_of, self.texts))
        self._long = {gist for gist in self._gists if gist.count(" ") + 1 >= FEWEST_WORDS}
        self._runs = {tuple(run) for text in self.texts for run in (plain_words(text), gist_of(text).split()) if run}

    def is_copied_as(self, text: str) -> bool:
        """Whether the text is the post or a retweet of it."""
        gist, squashed = gist_of(text), _squashed(text)
        if gist in self._gists and any(whole in squashed for whole in self._whole):
            return True
        return squashed in self._whole or any(own.replace(" ", "") == gist.replace(" ", "") for own in self._long)

    def is_in(self, text: str) -> bool:
        """Whether the text is a copy of the post, or quotes all of it."""
        if not self.may_be_in(text):
            return False
        gist = f" {gist_of(text)} "
        return any(f" {own} " in gist for own in self._long) or self.is_copied_as(text)

    def is_all_of(self, text: str) -> bool:
        return _squashed(text) in self._whole

    @property
    def is_long(self) -> bool:
        """Whether it can't be mistaken for a phrase of another sentence."""
        return self._gists == self._long

    def has_part(self, text: str) -> bool:
        return any(_squashed(text) in whole for whole in self._whole)

    def may_be_in(self, text: str) -> bool:
        """A quick test that never misses."""
        folded = in_form("NFC", _INVISIBLE.sub("", _unescaped(text))).casefold()
        return any(all(word in folded for word in gist.split()) for gist in self._gists)

    def is_quoted_in(self, text: str) -> bool:
        """Whether the text has the post or a few words of it, with any markup or escapes."""
        return any(own in text for own in self.texts) or self.redacted(text, excerpts=True) != text

    def redacted(self, text: str, *, excerpts: bool = False) -> str:
        """With `NOTE` for the post's words. `excerpts` also takes a short post, and any few words of a long one."""
        runs = {run for run in self._runs if excerpts or len(run) >= FEWEST_WORDS}
        if excerpts:
            runs = {run[n : n + FEWEST_WORDS] for run in runs for n in range(max(len(run) - FEWEST_WORDS, 0) + 1)}
        folded = in_form("NFC", _INVISIBLE.sub("", _unescaped(text))).casefold()
        if not (runs := {run for run in runs if all(word in folded for word in run)}):
            return text
        found = [(word, each) for each in _TOKEN.finditer(text) if each[1] for word in plain_words(_unescaped(each[1]))]
        words, lengths = tuple(word for word, _ in found), set(map(len, runs))
        going = {
            n + m for n in range(len(words)) for size in lengths if words[n : n + size] in runs for m in range(size)
        }
        parts, reached = [], 0
        for place in sorted(going):
            start, end = found[place][1].span()
            between, goes_on = text[reached:start], place - 1 in going
            parts += [between.strip(" ") if goes_on else between, "" if goes_on else NOTE]
            reached = end
        return "".join([*parts, text[reached:]])


def is_searchable(head: bytes) -> bool:
    """Whether a file that starts so may hold text. Weights don't."""
    packed = head.startswith((_ZIP, b"PAR1", *_UTF16, *_COMPRESSIONS)) or head[257:262] == b"ustar"
    return packed or b"\0" not in head


def without_post(name: str, data: bytes, post: Post, readings: Sequence[ReadOptions], depth: int = 0) -> bytes:
    """The file's bytes without the post. It is a corpus if one of `readings` reads it. Raises `StuckError`."""
    path = PurePath(name)
    try:
        if depth > _MOST_NESTED:
            return data
        if packer := next((packer for magic, packer in _COMPRESSIONS.items() if data.startswith(magic)), None):
            with packer.open(io.BytesIO(data)) as file:
                inner = _limited(file)
            clean = without_post(path.stem, inner, post, readings, depth + 1)
            return data if clean == inner else packer.compress(clean)
        if data[257:262] == b"ustar":
            return _tar(data, post, readings, depth + 1)
        if data.startswith(_ZIP) and "xl/workbook.xml" not in zipfile.ZipFile(io.BytesIO(data)).namelist():
            return _zip(data, post, readings, depth + 1)
        if data.startswith(_ZIP):
            return _workbook(path, data, post, readings)
        if data.startswith(b"PAR1") or path.suffix.lower() == ".spacy":
            return _parquet(data, post, readings) if data.startswith(b"PAR1") else _docbin(data, post)
    except (
        OSError,
        EOFError,
        RuntimeError,
        ImportError,
        ValueError,
        zlib.error,
        lzma.LZMAError,
        tarfile.TarError,
        zipfile.BadZipFile,
    ) as error:
        raise StuckError("it could not be unpacked, so it was not searched", found=False) from error
    if not is_searchable(data[:4096]) and not any("16" in each.encoding for each in readings):
        if post.redacted(text := data.decode(errors="ignore")) != text:
            raise StuckError("spanflow can't write this kind of file")
        return data
    return _text_file(path, data, post, readings)


def scrub_copies(paths: Iterable[Path], post: Post, options: ReadOptions) -> None:
    """Take the post out of copies of sources, and delete any copy from which it can't be taken."""
    for path in paths:
        try:
            path.write_bytes(without_post(path.name, path.read_bytes(), post, [options, ReadOptions()]))
        except StuckError:
            path.unlink()


def _limited(file: Any) -> bytes:
    if len(data := file.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
        raise StuckError("it is too large to unpack, so it was not searched", found=False)
    return data


def _zip(data: bytes, post: Post, readings: Sequence[ReadOptions], depth: int) -> bytes:
    changed, packed = False, io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(packed, "w") as new:
        for member in old.infolist():
            inner = _limited(old.open(member))
            new.writestr(member, clean := without_post(member.filename, inner, post, readings, depth))
            changed |= clean != inner
    return packed.getvalue() if changed else data


def _tar(data: bytes, post: Post, readings: Sequence[ReadOptions], depth: int) -> bytes:
    changed, packed = False, io.BytesIO()
    with tarfile.open(fileobj=io.BytesIO(data)) as old, tarfile.open(fileobj=packed, mode="w") as new:
        for member in old.getmembers():
            inner = _limited(old.extractfile(member)) if member.isfile() else b""
            clean = without_post(member.name, inner, post, readings, depth)
            member.size, changed = len(clean), changed or clean != inner
            new.addfile(member, io.BytesIO(clean))
    return packed.getvalue() if changed else data


@dataclass(frozen=True)
class _Corpus:
    """What a file reads as: the sentences that hold the post, and the others. A file that is no corpus has neither."""

    path: PurePath
    options: ReadOptions
    post: Post
    going: list[Sentence]
    staying: list[Sentence]

    @classmethod
    def of(
        cls, path: PurePath, data: bytes, post: Post, readings: Sequence[ReadOptions], text: bytes | None = None
    ) -> Self:
        for options in readings:
            if sentences := _read(path, data, options, text):
                held = [post.is_in(each.text) or post.is_in(_TAG.sub("", each.text)) for each in sentences]
                return cls(path, options, post, [*compress(sentences, held)], [*compress(sentences, map(not_, held))])
        return cls(path, ReadOptions(), post, [], [])

    @cached_property
    def _others(self) -> set[str]:
        return {_squashed(each.text) for each in self.staying if not self.post.has_part(each.text)}

    @cached_property
    def _own(self) -> Post:
        return Post([*self.post.texts, *(each.text for each in self.going)])

    def is_the_posts(self, cells: Sequence[str]) -> bool:
        """A row may be another sentence's and only mention the post, as a reply does in a column of its own."""
        is_there = self.post.may_be_in(" ".join(cells)) and any(map(self._own.is_copied_as, cells))
        return is_there and self._others.isdisjoint(map(_squashed, cells))

    def first_sound(self, versions: Iterable[bytes], text: bytes | None = None) -> bytes:
        """The first of these rewritings that reads as the file did, but for the post."""
        for data in versions:
            if not (self.going or self.staying) or _read(self.path, data, self.options, text) == self.staying:
                return data
        raise StuckError("without it, the other sentences would not read as they did")

    def rows_to_drop(self, rows: Sequence[Sequence[str]], numbers: Sequence[int]) -> Iterator[set[int]]:
        """All that hold the post, and then only its sentences' own, since a short post may be another's word.

        `rows` are the cells of the file's rows, and `numbers` the line on which each starts.
        """
        places = {number: place for place, number in enumerate(numbers)}
        starts = {places.get(each.origin.line or 0) for each in self.staying if each.origin}
        own: set[int] = set()
        for sentence in self.going:
            start = places.get(sentence.origin.line or 0) if sentence.origin else None
            if start is not None and start not in starts:
                own.update(_rows_of(sentence, rows, start, starts))
        holding = {place for place, row in enumerate(rows) if self.is_the_posts(row)}
        for going in (own | holding, own):
            yield going | {place + 1 for place in going if _ends_a_block(place, going, rows)}


def _read(path: PurePath, data: bytes, options: ReadOptions, text: bytes | None = None) -> list[Sentence]:
    """`text` is that of a brat file."""
    lenient = options.model_copy(update={"skip_bad_rows": True, "accept_unchanged": True})
    with tempfile.TemporaryDirectory(prefix="spanflow-") as scratch, quietly(), suppress(InputError):
        (copy := Path(scratch, f"copy{path.suffix}")).write_bytes(data)
        if text is not None:
            copy.with_suffix(".txt").write_bytes(text)
        return [each for each in read_corpus(copy, lenient, "optional").sentences if each]
    return []


def _rows_of(sentence: Sentence, rows: Sequence[Sequence[str]], start: int, others: Container[int | None]) -> range:
    """Its one row, or else the rows of its words with the comments above them."""
    words, end = list(reversed(sentence.words)), start
    while words and end < len(rows) and end not in others:
        if any(words[-1] in (cell.strip(), *cell.split()[:3]) for cell in rows[end]):
            words.pop()
        end += 1
    if words:
        return range(start, start + 1)
    while start and start - 1 not in others and _COMMENT.match("".join(rows[start - 1][:1])):
        start -= 1
    return range(start, end)


def _ends_a_block(place: int, going: Container[int], rows: Sequence[Sequence[str]]) -> bool:
    """Whether the rows that go, up to this one, lie between blank rows. They then take one of those along."""

    def is_blank(place: int) -> bool:
        return place < 0 or (place < len(rows) and not "".join(rows[place]).strip())

    before = place
    while is_blank(place + 1) and before in going:
        before -= 1
    return is_blank(place + 1) and is_blank(before)


def _decoded(data: bytes, readings: Sequence[ReadOptions]) -> tuple[str, str]:
    """The text, and the encoding that gives these bytes back."""
    if data.startswith(_UTF16):
        encoding = "utf-16-le" if data.startswith(codecs.BOM_UTF16_LE) else "utf-16-be"
        return data.decode(encoding, "replace"), encoding
    for encoding in ("utf-8", *(each.encoding for each in readings)):
        with suppress(UnicodeError):
            if "\0" not in (text := data.decode(encoding)):
                return text, encoding
    return data.decode("utf-8", "surrogateescape"), "utf-8"


def _text_file(path: PurePath, data: bytes, post: Post, readings: Sequence[ReadOptions]) -> bytes:
    text, encoding = _decoded(data, readings)
    if not post.may_be_in(text):
        return data
    if path.suffix.lower() in _PROSE:
        lines = [line for line in _LINE.findall(text) if not post.is_all_of(_TAG.sub("", html.unescape(line)))]
        return post.redacted("".join(lines)).encode(encoding, "surrogateescape")
    named = [each.model_copy(update={"encoding": "utf-16"}) if data.startswith(_UTF16) else each for each in readings]
    corpus, mark = _Corpus.of(path, data, post, named), BOM * text.startswith(BOM)
    versions = (mark + post.redacted(each) for each in _rewritings(text.removeprefix(BOM), corpus))
    return corpus.first_sound(each.encode(encoding, "surrogateescape") for each in versions)


def _rewritings(text: str, corpus: _Corpus) -> Iterator[str]:
    """The text without the post's rows, taken as a JSON document, as a table, and as lines."""
    lines, suffix = _LINE.findall(text), corpus.path.suffix.lower()
    if suffix not in (".jsonl", ".ndjson") and (document := _json(text)) is not None:
        rest = _without_items(document, corpus)
        yield text if rest == document else json.dumps(rest, ensure_ascii=False, indent=1) + "\n"
    layouts = [([_cells(line) for line in lines], list(range(len(lines) + 1)))]
    if suffix in (".csv", ".tsv"):
        head = "".join(lines[:20])
        reader = csv.reader(lines, delimiter=corpus.options.delimiter or max(",;\t|", key=head.count), strict=True)
        with suppress(csv.Error):
            rows = [(row, reader.line_num) for row in reader]
            layouts.insert(0, ([row for row, _ in rows], [0, *(end for _, end in rows)]))
    for cells, edges in layouts:
        for going in corpus.rows_to_drop(cells, [edge + 1 for edge in edges[:-1]]):
            yield "".join("".join(lines[start:end]) for n, (start, end) in enumerate(pairwise(edges)) if n not in going)


def _json(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else None
    return None


def _cells(line: str) -> list[str]:
    return line.split("\t") if (record := _json(line)) is None else list(_strings(record))


def _strings(value: Any) -> Iterator[str]:
    """Those within a JSON value. A list of words, or of pairs that start with one, also counts as one string."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        items = list(value.values() if isinstance(value, dict) else value)
        firsts = [item[0] if isinstance(item, list) and item else item for item in items]
        if isinstance(value, list) and all(isinstance(each, str) and " " not in each for each in firsts):
            yield " ".join(firsts)
        else:
            yield from (each for item in items for each in _strings(item))


def _without_items(value: Any, corpus: _Corpus) -> Any:
    """A list loses the post's items, and a table that is stored by column its rows."""

    def stays(item: Any) -> bool:
        return not corpus.is_the_posts(list(_strings(item)))

    if isinstance(value, list):
        return list(filter(stays, value))
    if not isinstance(value, dict):
        return value
    columns = {name: dict(enumerate(own)) if isinstance(own, list) else own for name, own in value.items()}
    keys = [own.keys() if isinstance(own, dict) else None for own in columns.values()]
    if not keys or not keys[0] or keys.count(keys[0]) < len(keys):
        return {name: _without_items(own, corpus) for name, own in value.items()}
    rows = [row for row in keys[0] if stays({name: own[row] for name, own in columns.items()})]
    return {
        name: [own[row] for row in rows] if isinstance(own, list) else {row: own[row] for row in rows}
        for name, own in value.items()
    }


def _workbook(path: PurePath, data: bytes, post: Post, readings: Sequence[ReadOptions]) -> bytes:
    import openpyxl

    def parts(packed: bytes) -> str:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            texts = (_limited(archive.open(name)) for name in archive.namelist() if name.endswith(".xml"))
            return "".join(text.decode(errors="ignore") for text in texts)

    def rewritten(attempt: int) -> bytes:
        try:
            book = openpyxl.load_workbook(io.BytesIO(data), keep_vba=path.suffix.lower() == ".xlsm")
        except Exception as error:  # a damaged workbook raises errors of any kind
            raise StuckError("this workbook could not be opened", found=False) from error
        changed = False
        for sheet in book.worksheets:
            rows = [["" if value is None else str(value) for value in row] for row in sheet.values]
            here = replace(corpus, going=[each for each in corpus.going if _is_read(rows, each)])
            going = list(here.rows_to_drop(rows, range(1, len(rows) + 1)))[attempt]
            for place in sorted(going, reverse=True):
                sheet.delete_rows(place + 1)
            changed |= bool(going) | _redact_cells(sheet, post)
        book.save(packed := io.BytesIO())
        return packed.getvalue() if changed or post.redacted(before) != before else data

    if not post.may_be_in(_TAG.sub("", before := parts(data))):
        return data
    corpus = _Corpus.of(path.with_suffix(".xlsx"), data, post, readings)
    clean = corpus.first_sound(map(rewritten, range(2)))
    if post.redacted(after := parts(clean)) != after:
        raise StuckError("it is also in a part of the workbook other than its cells")
    return clean


def _is_read(rows: Sequence[Sequence[str]], sentence: Sentence) -> bool:
    """Whether the sentence was read from this sheet."""
    line = (sentence.origin and sentence.origin.line) or 0
    return any(sentence.words[0] in cell for row in rows[line - 1 : line] for cell in row)


def _redact_cells(sheet: Any, post: Post) -> bool:
    changed = False
    for cell in (cell for row in sheet.iter_rows() for cell in row):
        if isinstance(cell.value, str) and (clean := post.redacted(cell.value)) != cell.value:
            cell.value, cell.data_type, changed = clean, "s", True
        if cell.comment and (clean := post.redacted(cell.comment.text)) != cell.comment.text:
            cell.comment.text, changed = clean, True
    return changed


def _parquet(data: bytes, post: Post, readings: Sequence[ReadOptions]) -> bytes:
    import pyarrow
    from pyarrow import parquet

    table, corpus = parquet.read_table(io.BytesIO(data)), _Corpus.of(PurePath("a.parquet"), data, post, readings)
    rows = [
        {name: post.redacted(cell) if isinstance(cell, str) else cell for name, cell in row.items()}
        for row in table.to_pylist()
        if not corpus.is_the_posts(list(_strings(row)))
    ]
    if len(rows) == len(table) and repr(rows) == repr(table.to_pylist()):
        return data
    parquet.write_table(pyarrow.Table.from_pylist(rows, table.schema), packed := io.BytesIO())
    return corpus.first_sound([packed.getvalue()])


def _docbin(data: bytes, post: Post) -> bytes:
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    docs = list(DocBin().from_bytes(data).get_docs(Vocab()))
    staying = [doc for doc in docs if not post.is_in(doc.text)]
    return data if len(staying) == len(docs) else DocBin(docs=staying, store_user_data=True).to_bytes()


def brat_without_post(text: bytes, spans: bytes, post: Post, readings: Sequence[ReadOptions]) -> tuple[bytes, bytes]:
    """A pair of brat's files. The post's line becomes spaces, so that the other spans keep their offsets."""
    (whole, encoding), start = _decoded(text, readings), 0
    lines, gone = _LINE.findall(whole), []
    for number, line in enumerate(lines):
        if post.is_in(line):
            lines[number] = re.sub(r"[^\r\n\ufeff]", " ", line)
            gone.append(range(start, start + len(line)))
        start += len(line)
    if not gone:
        return text, spans
    corpus, blanked = _Corpus.of(PurePath("spans.ann"), spans, post, readings, text), "".join(lines).encode(encoding)
    starts = [(line, re.match(rb"T\S+\s+\S+ ([0-9]+)", line)) for line in spans.splitlines(keepends=True)]
    rest = b"".join(line for line, start in starts if not (start and any(int(start[1]) in each for each in gone)))
    return blanked, corpus.first_sound([rest], blanked)


def is_database(head: bytes) -> bool:
    return head.startswith(b"SQLite format 3")


def scrub_database(path: Path, post: Post, *, dry_run: bool = False) -> bool:
    """Take the post and its excerpts out of an SQLite file, such as the logs of Prefect. Says whether any was there."""
    if dry_run:
        files = [each for each in (path, path.with_name(f"{path.name}-wal")) if each.is_file()]
        texts = (each.read_bytes().decode(errors="ignore") for each in files)
        return any(map(post.is_quoted_in, texts))
    try:
        with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as database:
            database.create_function("redacted", 1, partial(post.redacted, excerpts=True), deterministic=True)
            columns = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
            for names in database.execute(columns).fetchall():
                table, column = ('"' + name.replace('"', '""') + '"' for name in names)
                holds = f"CASE WHEN typeof({column}) = 'text' AND instr({column}, ' ') THEN redacted({column}) END"
                database.execute(f"UPDATE {table} SET {column} = redacted({column}) WHERE {holds} != {column}")
            database.execute("VACUUM")  # pages that are no longer used keep their text
            if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise StuckError("a server is using this database")
    except sqlite3.Error as error:
        raise StuckError(f"this database could not be changed ({error})") from error
    return True
