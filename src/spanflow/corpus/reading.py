"""The one way in: any corpus file, as sentences with IOB2 tags."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from spanflow.corpus.formats.conll import read_conll
from spanflow.corpus.formats.conllu import read_conllu
from spanflow.corpus.formats.delimited import read_delimited
from spanflow.corpus.formats.detection import FORMAT_OF_EXTENSION, detect_format
from spanflow.corpus.formats.jsons import read_json
from spanflow.corpus.formats.lines import read_grouped, read_text
from spanflow.corpus.formats.workbooks import read_workbook
from spanflow.corpus.limits import check_sentence_text
from spanflow.corpus.notes import Note, Notes
from spanflow.corpus.schemes import Tagged, resolve_tags
from spanflow.corpus.sentence import GROUP, OUTSIDE, Sentence
from spanflow.corpus.source import Role, Source, open_source
from spanflow.errors import InputError
from spanflow.settings.reading import Format, ReadOptions

__all__ = ["EXTENSIONS", "Corpus", "Note", "Role", "read_corpus", "stream_corpus"]

EXTENSIONS = frozenset({*FORMAT_OF_EXTENSION, ".txt"})
"""What a scan of a folder should pick up, in lower case. A file that is named outright may have any extension."""

_DEFAULTS = ReadOptions()
_READERS: dict[Format, Callable[[Source], Iterable[Sentence | Tagged]]] = {
    "conll": read_conll,
    "conllu": read_conllu,
    "cupt": read_conllu,
    "csv": read_delimited,
    "tsv": read_delimited,
    "xlsx": read_workbook,
    "json": read_json,
    "jsonl": read_json,
    "grouped": read_grouped,
    "text": read_text,
}


@dataclass(frozen=True)
class Corpus:
    sentences: list[Sentence]
    notes: list[Note]


def _relabelled(sentences: Iterable[Sentence], source: Source) -> Iterator[Sentence]:
    options = source.options
    renamed = {old.casefold(): new for old, new in options.relabel.items()}
    unused = dict(zip(renamed, options.relabel, strict=True))

    def rename(tag: str) -> str:
        if tag == OUTSIDE:
            return tag
        old = tag[2:] or GROUP
        unused.pop(old.casefold(), None)
        new = renamed.get(old.casefold()) or options.one_type or old
        return new if new == OUTSIDE else tag[0] if new == GROUP else f"{tag[0]}-{new}"

    for sentence in sentences:
        yield sentence.with_tags([rename(tag) for tag in sentence.tags])
    for old in unused.values():
        source.notes.add(
            "unused-relabel", source.at(), f"--relabel names the type {old!r}, which the file doesn't have"
        )


def _note_damage(sentence: Sentence, source: Source) -> None:
    """Hindi that went through a Western code page is valid UTF-8, and can't be restored here."""
    text = sentence.text
    lost = text.isascii() and "??" in text and text.count("?") > len(text) / 2 and len(sentence) > 1
    if lost or "à¤" in text or "\ufffd" in text:
        source.notes.add(
            "damaged-text", sentence.origin, "the text has ??, à¤ or �: a wrong encoding may have damaged it"
        )


def _stream(path: Path | str, options: ReadOptions, role: Role, name: str | None, notes: Notes) -> Iterator[Sentence]:
    with open_source(path, options, role, notes, name) as source:
        extension = (Path(path).suffix or Path(name or "").suffix).lower()
        sentences = resolve_tags(_READERS[detect_format(source, extension)](source), source)
        if role != "text" and (options.relabel or options.one_type):
            sentences = _relabelled(sentences, source)
        count = with_spans = 0
        for sentence in sentences:
            check_sentence_text(sentence.text, sentence.origin)
            _note_damage(sentence, source)
            tagged = sentence.tags.count(OUTSIDE) < len(sentence)
            count, with_spans = count + 1, with_spans + tagged
            yield sentence.with_tags((OUTSIDE,) * len(sentence)) if tagged and role == "text" else sentence
        if not count and role != "text":
            causes = "".join(f"; {note.message}" for note in notes.all())
            raise InputError(f"there is no sentence in this file{causes}", source.at())
        if not with_spans and role == "gold":
            notes.add("no-spans", source.at(), "no sentence of this file has a span")
    notes.warn()


def stream_corpus(
    path: Path | str, options: ReadOptions = _DEFAULTS, role: Role = "gold", *, name: str | None = None
) -> Iterator[Sentence]:
    """The sentences of a file, or of standard input for `-`, as they are read. Notes are logged at the end.

    `name` is what origins and messages call the file.
    """
    return _stream(path, options, role, name, Notes())


def read_corpus(
    path: Path | str, options: ReadOptions = _DEFAULTS, role: Role = "gold", *, name: str | None = None
) -> Corpus:
    """All that `stream_corpus` yields, with the notes that it logs."""
    notes = Notes()
    return Corpus(list(_stream(path, options, role, name, notes)), notes.all())
