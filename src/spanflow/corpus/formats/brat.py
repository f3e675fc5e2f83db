"""brat's standoff files: the spans in NAME.ann, and their text, a sentence on each line, in NAME.txt."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from spanflow.corpus.bad_rows import each_of
from spanflow.corpus.notes import quote
from spanflow.corpus.offsets import BAD_OFFSETS, Extent, check_extent, in_code_points, span_at, spans_over, with_spans
from spanflow.corpus.sentence import Sentence, Span
from spanflow.corpus.source import BOM, Source, open_source
from spanflow.errors import InputError, Origin, RowError

_SPAN = re.compile(r'T[^\s]+\s+"?(\S+) ((?:[0-9]{1,9} [0-9]{1,9}(?:; ?)?)++)"?(?:\s+(.*))?')
_NO_SPAN = re.compile(r"(?:[REAMN#][0-9]*|\*)\s")


class _Annotation(NamedTuple):
    pieces: list[Extent]
    origin: Origin


def _annotation(line: str, origin: Origin, source: Source) -> _Annotation:
    if not (match := _SPAN.fullmatch(line)):
        raise RowError(
            f"{quote(line)} is no line of brat. A span is: T1, TYPE START END, its text", origin, BAD_OFFSETS
        )
    label, quoted, pieces = source.span_type(match[1], origin), match[3] or "", []
    places = re.findall(r"([0-9]+) ([0-9]+)", match[2])
    for number, (start, end) in enumerate(places, 1):
        length = len(quoted) if number == len(places) else int(end) - int(start)
        pieces.append(Extent(int(start), int(end), label, quoted[:length] or None))
        quoted = quoted[length + 1 :]  # the pieces' texts are joined by a space
    return _Annotation(pieces, origin)


def _annotations(source: Source) -> Iterator[_Annotation]:
    for number, line in source.lines():
        if _NO_SPAN.match(line):
            source.notes.add("no-span-line", source.at(number), "a relation, event, attribute or note is not read")
        elif line.strip():
            with source.row():
                yield _annotation(line.strip(), source.at(number), source)


def _text(source: Source) -> tuple[str, str]:
    """The text without a byte order mark, and what to call its file."""
    if source.companion is None or not source.companion[0].is_file():
        raise InputError("brat's spans need their text, in a .txt file of the same name beside this one", source.at())
    path, name = source.companion
    with open_source(path, source.options, "gold", source.notes, name) as text:
        return text.whole(), name


def _in_text(text: str, annotations: list[_Annotation], source: Source) -> list[_Annotation]:
    """brat counts a byte order mark, unless an editor added it later; the first quote shows which."""
    pieces = [piece for annotation in annotations for piece in annotation.pieces]
    mark = int(bool(pieces) and text[pieces[0].start - 1 : pieces[0].end - 1] == pieces[0].quoted and _has_mark(source))
    pieces = [replace(piece, start=piece.start - mark, end=piece.end - mark) for piece in pieces]
    found = iter(in_code_points(text, (), pieces, source.at(), source))
    return [each._replace(pieces=list(islice(found, len(each.pieces)))) for each in annotations]


def _has_mark(source: Source) -> bool:
    assert source.companion
    with source.companion[0].open("rb") as file:
        return file.read(3) == BOM.encode()


def _sentence(
    text: str, start: int, end: int, annotations: list[_Annotation], origin: Origin, source: Source
) -> Sentence:
    sentence = source.sentence(text[start:end], origin)

    def spans(annotation: _Annotation) -> list[Span]:
        words: list[int] = []
        for piece in annotation.pieces:
            check_extent(piece, text, annotation.origin)
            within = replace(piece, start=max(piece.start, start) - start, end=min(piece.end, end) - start, quoted=None)
            span = span_at(sentence, within, annotation.origin, source)
            words += span.words
        return spans_over(words, annotation.pieces[0].label, annotation.origin, source)

    return with_spans(sentence, [span for each in each_of(spans, annotations) for span in each], origin, source)


def read_brat(source: Source) -> Iterator[Sentence]:
    """One document, or each in a folder and its subfolders, in the order of their names."""
    if source.folder is None:
        yield from _document(source)
        return
    folder = source.folder
    shown = sorted(path for path in folder.rglob("*") if not re.search(r"(^|/)\.", path.relative_to(folder).as_posix()))
    if not (documents := [path for path in shown if path.suffix == ".ann"]):
        raise InputError("this is a folder, and holds no .ann file of brat. Name a file", source.at())
    for path in shown:
        if path.suffix == ".txt" and not path.with_suffix(".ann").exists():
            source.notes.add("not-annotated", Origin(str(path)), "a text with no .ann file is left out")
    for path in documents:
        with source.part(path) as part:
            part.companion = path.with_suffix(".txt"), part.name.removesuffix(".ann") + ".txt"
            yield from _document(part)


def _document(source: Source) -> Iterator[Sentence]:
    """Lines that a span runs over are one sentence."""
    text, name = _text(source)
    lines = [match.span(1) for match in re.finditer(r"(?!\Z)([^\r\n]*)(?:\r*\n|\r|\Z)", text)] or [(0, 0)]
    starts, on_line = [start for start, _ in lines], defaultdict(list)
    for annotation in _in_text(text, [] if source.role == "text" else list(_annotations(source)), source):
        on_line[max(bisect_right(starts, min(piece.start for piece in annotation.pieces)) - 1, 0)].append(annotation)
    first, reach, held = 0, 0, []
    for index, (_, end) in enumerate(lines):
        held += on_line[index]
        reach = max([reach, *(piece.end for each in on_line[index] for piece in each.pieces if piece.end <= len(text))])
        if index + 1 == len(lines) or reach <= starts[index + 1]:
            if held or text[starts[first] : end].strip():
                with source.row([text[starts[first] : end]]):
                    yield _sentence(text, starts[first], end, held, Origin(name, first + 1), source)
            first, held = index + 1, []


def is_brat(source: Source) -> bool:
    return any(re.match(r"T[0-9]+\t\S+ [0-9]+ [0-9]+[;\t]", line) for line in source.head[:5])
