"""A file or pipe that is being read: its lines, the reader's options, and the notes taken on the way."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import select
import sys
import time
import zipfile
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from importlib.util import find_spec
from itertools import islice
from pathlib import Path, PurePath
from typing import BinaryIO, Literal, Self, TypeVar

from spanflow.corpus.bad_rows import BadRow
from spanflow.corpus.limits import MAX_DOCUMENT_BYTES, MAX_FILE_BYTES, MAX_LINE_CHARACTERS, MIB
from spanflow.corpus.normalise import in_form
from spanflow.corpus.notes import Notes, quote
from spanflow.corpus.sentence import Sentence
from spanflow.corpus.words import WORD_RULES, sentence_from_text
from spanflow.errors import InputError, Origin, RowError
from spanflow.settings.reading import Offsets, ReadOptions

Role = Literal["gold", "predicted", "optional", "text"]
"""gold: valid labels. predicted: a stray I is kept. optional: as gold, or no labels at all. text: labels ignored."""

BOM = "\ufeff"
HEAD_LINES = 200
PACKED = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": zipfile.ZipFile}
_HEAD_SECONDS = 0.2
_NO_TEXT = re.compile("[\0\udc80-\udcff]")

Item = TypeVar("Item")


class Pipe:
    """Python's text streams don't tell what they have buffered, so this keeps the buffer itself."""

    def __init__(self, binary: io.BufferedReader, encoding: str) -> None:
        decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
        self._binary, self._decoder = binary, io.IncrementalNewlineDecoder(decoder, translate=False)
        self._lines: deque[str] = deque()
        self._unfinished, self._ended = "", False

    @classmethod
    def of(cls, binary: BinaryIO, encoding: str) -> Self | None:
        return cls(binary, encoding) if isinstance(binary, io.BufferedReader) and not binary.seekable() else None

    def _fill(self) -> None:
        data = self._binary.read1(1 << 16)
        self._ended = not data
        lines = io.StringIO(self._unfinished + self._decoder.decode(data, self._ended), newline="").readlines()
        goes_on = lines and data and lines[-1][-1] not in "\r\n" and len(lines[-1]) <= MAX_LINE_CHARACTERS + 1
        self._unfinished = lines.pop() if goes_on else ""
        self._lines += lines

    def has_more(self, seconds: float = 0) -> bool:
        """Whether a line with text, or the end, is there to be read or comes within this time."""
        while not self._ended and not any(map(str.strip, self._lines)):
            if len(self._lines) > 100 or not select.select([self._binary], [], [], max(seconds, 0))[0]:
                return False
            self._fill()
        return True

    def readline(self, _limit: int) -> str:
        while not self._lines and not self._ended:
            self._fill()
        return self._lines.popleft() if self._lines else ""


class Source:
    """What a format's reader is given. `role` says what the file is wanted for."""

    def __init__(self, binary: BinaryIO, name: str, options: ReadOptions, role: Role, notes: Notes) -> None:
        self.binary, self.name, self.options, self.role, self.notes = binary, name, options, role, notes
        self.word_rules = WORD_RULES
        self.extension = ""
        """In lower case. That of a packed file is its contents'."""
        self.folder: Path | None = None
        """Set, with no lines to read, if a folder was named."""
        self.keeps_rows = False
        """Whether each row or record, even an empty one, is to give one sentence that holds its columns."""
        self.companion: tuple[Path, str] | None = None
        """The path and name of the file that a format such as brat reads with this one."""
        # Undecodable bytes become surrogates, so that the error can name their line.
        self.stream = io.TextIOWrapper(binary, options.encoding, "surrogateescape", newline="")
        self.pipe = Pipe.of(binary, options.encoding) if role == "text" else None
        """Set for text that is to be answered as it comes."""
        self.bad_rows: list[BadRow] = []
        self.sets_rows_aside = False
        """Whether the caller reports the bad rows. A line with bytes that are no text is then one of them."""
        self._has_broken_line = False
        self.has_scores = False
        self.plain_tags: set[str] = set()
        """The cells met so far that are tags just as they stand."""
        self.evidence: Counter[str] = Counter()
        """Counts from which something is decided about the whole file."""
        self.word_offsets_at: Origin | None = None
        """The first record whose offsets seem to count words."""
        self.glued_types: dict[str, Origin] = {}
        """The types that were guessed from tags such as `BINF`, and where."""
        self._types: dict[str, str] = {}
        self._lines_taken = 0

    def at(self, line: int | None = None) -> Origin:
        return Origin(self.name, line)

    def sentence(self, text: str, origin: Origin, *, already_split: bool = False) -> Sentence:
        """The file's raw text as an unlabelled sentence."""
        self.check_bytes([text], origin)
        already_split = already_split or self.options.already_split
        return sentence_from_text(text, origin, already_split=already_split, rules=self.word_rules)

    def check_bytes(self, cells: Iterable[object], origin: Origin | None) -> None:
        """Refuse a row that holds what `sets_rows_aside` let through."""
        if self._has_broken_line and any(_NO_TEXT.search(str(cell)) for cell in cells):
            problem = f"this row has a NUL, or bytes that are not {self.options.encoding.upper()} text"
            raise RowError(f"{problem}. Remove them, or name the file's --encoding", origin, "broken character")

    @contextmanager
    def row(self, text: Iterable[object] = ()) -> Iterator[None]:
        """Read one sentence in this block. If it is bad, keep the fault, with the parts of its `text`, and go on."""
        try:
            yield
        except RowError as error:
            if self.role == "text" and not self.options.skip_bad_rows:
                raise  # the text may never end, and its output must stay in step with it
            shown = " ".join(str(part) for part in text if part)
            self.bad_rows += [BadRow.of(each, self.at(), shown) for each in (error, *error.others)]

    @contextmanager
    def part(self, path: Path) -> Iterator["Source"]:
        """A file of this folder. Its faults, notes and types are the folder's."""
        assert self.folder
        name = str(PurePath(self.name) / path.relative_to(self.folder))
        with open_source(path, self.options, self.role, self.notes, name) as part:
            part.word_rules, part.bad_rows, part._types = self.word_rules, self.bad_rows, self._types
            yield part

    @contextmanager
    def counting(self, unit: Offsets | None) -> Iterator[None]:
        """Read a record in this block whose offsets are known to count `unit`."""
        options = self.options
        self.options = options.model_copy(update={"offsets": unit}) if unit else options
        try:
            yield
        finally:
            self.options = options

    @contextmanager
    def opening(self, kind: str, advice: str = "Save it again", *, needs: str = "") -> Iterator[None]:
        """Call a library in this block. A damaged file makes it raise errors of any kind. It `needs` a package."""
        if needs and not find_spec(needs):
            raise InputError(f"reading a {kind} needs {needs}. Install it with: pip install {needs}", self.at())
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"this is no readable {kind} ({quote(str(error))}). {advice}", self.at()) from error

    def seekable(self, limit: int) -> BinaryIO:
        """The bytes, for a library that jumps about in them."""
        if not isinstance(self.binary, io.BufferedReader) or not self.binary.seekable():
            self.binary = io.BytesIO(self.binary.read(limit + 1))
        self.check_size(limit)
        return self.binary

    def check_unpacked(self, size: int, limit: int) -> None:
        if size > limit:
            raise InputError(f"unpacked, this file is over the limit of {limit // MIB:,} MiB. Split it", self.at())

    @cached_property
    def head(self) -> list[str]:
        """The first lines, with their line ends, from which to tell the file's layout. `lines` yields them too."""
        head: list[str] = []
        size, deadline = 0, None
        while len(head) < HEAD_LINES and size <= MAX_LINE_CHARACTERS and (line := self._read_line(len(head) + 1)):
            size += len(line)
            head.append(line if head else line.lstrip(BOM))
            deadline = deadline or time.monotonic() + _HEAD_SECONDS
            if self.pipe and not self.pipe.has_more(deadline - time.monotonic()):
                break
        return head

    def is_waiting(self) -> bool:
        """Whether all that has come through a pipe is read, and more may follow."""
        return (
            self.pipe is not None
            and not any(map(str.strip, self.head[self._lines_taken :]))
            and not self.pipe.has_more()
        )

    def ahead(self, items: Iterator[Item], count: int = HEAD_LINES) -> list[Item]:
        """The next few rows or records, to tell their layout from; from a pipe, only those that have come."""
        found = []
        for item in islice(items, count):
            found.append(item)
            if self.is_waiting():
                break
        return found

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its number and its line end. Only CR and LF end a line."""
        head, number, previous, size = iter(self.head), 0, "", 0
        while line := next(head, None) or self._read_line(number + 1):
            self._lines_taken += 1
            doubled_end = line == "\r\n" and previous[-1:] == "\r"  # CR CR LF, from text mode on Windows
            previous = line
            if doubled_end:
                continue
            number += 1
            size += len(line)
            if len(line) > MAX_LINE_CHARACTERS and len(line.rstrip("\r\n")) > MAX_LINE_CHARACTERS:
                raise InputError(f"this line is over the limit of {MAX_LINE_CHARACTERS:,} characters", self.at(number))
            if size > MAX_FILE_BYTES and self.role != "text":
                raise self.too_big(MAX_FILE_BYTES)
            yield number, line

    def whole(self) -> str:
        parts = list(self.head)
        size, number = sum(map(len, parts)), sum(part.endswith("\n") for part in parts) + 1
        while part := self._read_line(number):
            parts.append(part)
            size += len(part)
            number += part.endswith("\n")
            if size > MAX_DOCUMENT_BYTES:
                raise self.too_big(MAX_DOCUMENT_BYTES)
        return "".join(parts)

    def _read_line(self, number: int) -> str:
        try:
            line = (self.pipe or self.stream).readline(MAX_LINE_CHARACTERS + 3)
            if self.sets_rows_aside and number > 1 and _NO_TEXT.search(line):  # in line 1 it shows another encoding
                self._has_broken_line = True
                return line
            line.encode()
        except UnicodeError:
            raise self._not_text("this is", number) from None
        if "\0" in line:
            raise self._not_text("this line holds a NUL character. Remove it, unless the file is", number)
        return line

    def _not_text(self, opening: str, number: int) -> InputError:
        return InputError(
            f"{opening} not {self.options.encoding.upper()} text. Save the file as UTF-8, or name its encoding: "
            "--encoding utf-16 for what Windows calls Unicode, --encoding cp1252 for its ANSI",
            self.at(number),
        )

    def check_size(self, limit: int) -> None:
        """Refuse a file on disk before reading any of it. A pipe is measured as it is read."""
        if self.binary.seekable():
            position, size = self.binary.tell(), self.binary.seek(0, io.SEEK_END)
            self.binary.seek(position)
            if size > limit:
                raise self.too_big(limit)

    def too_big(self, limit: int) -> InputError:
        return InputError(f"this file is over its format's limit of {limit // MIB:,} MiB. Split it", self.at())

    def without_labels(self, cause: str, origin: Origin) -> None:
        """Go on without labels if the role allows it."""
        if self.role in ("gold", "predicted"):
            raise InputError(cause, origin)
        if self.role == "optional":
            self.notes.add("no-labels", origin, f"every word is tagged O, since {cause}")

    def span_type(self, name: str, origin: Origin) -> str:
        """The file's first spelling of a span type, so that `inf`, `INF` and `INF.` don't become two."""
        name = " ".join(name.split())
        first = self._types.setdefault(in_form("NFKC", name).casefold().rstrip("."), name)
        if first != name:
            self.notes.add("type-case", origin, f"the type {name!r} is read as {first!r}")
        return first


def _unpacked(packed: Source, stack: ExitStack) -> tuple[BinaryIO, str]:
    """The one file in an archive, and its name there. It is read through first, to find damage and a size too large."""
    with packed.opening(f"{packed.extension} file", "Unpack it first"):
        inner, name = stack.enter_context(PACKED[packed.extension](packed.binary)), ""  # type: ignore[operator]
        if isinstance(inner, zipfile.ZipFile):
            names = [each for each in inner.namelist() if not re.search(r"(^|/)(\.[^/]|__MACOSX/|$)", each)]
            if len(names) != 1:
                raise InputError(f"this archive holds {len(names)} files, not one. Unpack it first", packed.at())
            inner = stack.enter_context(inner.open(name := names[0]))
        while inner.read(MIB):
            packed.check_unpacked(inner.tell(), MAX_FILE_BYTES)
        inner.seek(0)
    return inner, name


@contextmanager
def open_source(
    path: Path | str, options: ReadOptions, role: Role, notes: Notes, name: str | None = None
) -> Iterator[Source]:
    """A file, a folder, the contents of a packed file, or standard input for `-`. Messages call it `name`."""
    piped, path = str(path) == "-", Path(path)
    name = name or ("<stdin>" if piped else str(path))
    folder = path if not piped and path.is_dir() else None
    with ExitStack() as stack:

        def source_of(binary: BinaryIO, *names: str) -> Source:
            source = Source(binary, name, options, role, notes)
            source.extension = next((suffix.lower() for each in names if (suffix := PurePath(each).suffix)), "")
            stack.callback(lambda: binary.closed or source.stream.detach())
            return source

        try:
            binary = sys.stdin.buffer if piped else io.BytesIO() if folder else stack.enter_context(path.open("rb"))
        except OSError as error:
            raise InputError(f"can't be read: {error.strerror}", Origin(name)) from None
        source = source_of(binary, path.name, name)
        source.folder = folder
        if source.extension in PACKED and not folder:
            source = source_of(*_unpacked(source, stack), path.stem, PurePath(name).stem)
        elif role != "text":
            source.check_size(MAX_FILE_BYTES)
        yield source
