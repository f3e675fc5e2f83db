"""The one way in: any corpus file, as sentences with IOB2 tags."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import TypeVar

from spanflow.corpus.bad_rows import SKIPPED, BadRow, BadRowsError, count_by_cause, one_per_row, write_sheet
from spanflow.corpus.formats import file_formats, format_of_extension
from spanflow.corpus.formats.detection import detect_format
from spanflow.corpus.limits import check_sentence_text
from spanflow.corpus.notes import Note, Notes
from spanflow.corpus.offsets import refuse_word_offsets
from spanflow.corpus.schemes import resolve_tags
from spanflow.corpus.sentence import GROUP, OUTSIDE, Sentence
from spanflow.corpus.source import Role, Source, open_source
from spanflow.corpus.words import WORD_RULES
from spanflow.errors import InputError
from spanflow.settings.reading import ReadOptions

__all__ = [
    "EXTENSIONS",
    "Corpus",
    "Note",
    "Role",
    "companions",
    "read_corpora",
    "read_corpus",
    "stream_batches",
    "stream_corpus",
]

log = logging.getLogger(__name__)

EXTENSIONS = frozenset({".txt", *(extension for each in file_formats().values() for extension in each.extensions)})
"""What a scan of a folder should pick up, in lower case. A file that is named outright may have any extension."""

_DEFAULTS = ReadOptions()
_BATCH_WORDS = 4096

AnyPath = TypeVar("AnyPath", bound=PurePath)


@dataclass(frozen=True)
class Corpus:
    sentences: list[Sentence]
    notes: list[Note]
    bad_rows: list[BadRow] = field(default_factory=list)
    """Those that `skip_bad_rows` left out."""


def companions(path: AnyPath) -> list[AnyPath]:
    """The files that are read with this one, such as brat's text."""
    found = format_of_extension(path.suffix)
    return [path.with_suffix(found.companion)] if found and found.companion else []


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


def _without_blank_words(sentence: Sentence, source: Source) -> Sentence:
    """spaCy and Prodigy make a token of extra white space."""
    text, tags = sentence.text, list(sentence.tags)
    blank = {
        n for n, (start, end) in enumerate(sentence.offsets) if text[start].isspace() and text[start:end].isspace()
    }
    if not blank:
        return sentence
    source.notes.add("blank-word", sentence.origin, "a token of white space is no word, and is left out", len(blank))
    for index in sorted(blank):
        if tags[index][0] == "B" and tags[index + 1 : index + 2] == ["I" + tags[index][1:]]:
            tags[index + 1] = tags[index]
    kept = [index for index in range(len(sentence)) if index not in blank]
    return replace(sentence, offsets=tuple(sentence.offsets[n] for n in kept), tags=tuple(tags[n] for n in kept))


def _checked(sentences: Iterable[Sentence], source: Source) -> Iterator[Sentence]:
    for sentence in sentences:
        with source.row([sentence.text]):
            check_sentence_text(sentence.text, sentence.origin)
            _note_damage(sentence, source)
            yield _without_blank_words(sentence, source)


def _finish(source: Source, count: int, with_spans: int) -> None:
    refuse_word_offsets(source)
    rows = source.bad_rows = one_per_row(source.bad_rows)
    if rows and not (source.options.skip_bad_rows and count):
        raise BadRowsError(rows, ending="No other row is left" if source.options.skip_bad_rows else None)
    if not count and source.role != "text":
        causes = "".join(f"; {note.message}" for note in source.notes.all())
        raise InputError(f"there is no sentence in this file{causes}", source.at())
    broken = next((note for note in source.notes.all() if note.rule == "broken-tag"), None)
    if broken and not with_spans:
        raise InputError("--repair would leave no span. For types without a prefix, pass --scheme io", broken.origin)
    if not with_spans and source.role == "gold":
        source.notes.add("no-spans", source.at(), "no sentence of this file has a span")
    if rows:
        message = f"{rows[0].message}. Left out with their sentences: {count_by_cause(rows)}"
        source.notes.add(SKIPPED, rows[0].origin, message, len(rows))
    source.notes.warn()


def _sentences(source: Source, extension: str) -> Iterator[Sentence]:
    """After a bad row that is not to be skipped, the rest is read only for its faults."""
    options, count, with_spans = source.options, 0, 0
    try:
        sentences = resolve_tags(file_formats()[detect_format(source, extension)].read(source), source)
        if source.role != "text" and (options.relabel or options.one_type):
            sentences = _relabelled(sentences, source)
        for sentence in _checked(sentences, source):
            tagged = sentence.tags.count(OUTSIDE) < len(sentence)
            count, with_spans = count + 1, with_spans + tagged
            if options.skip_bad_rows or not source.bad_rows:
                yield sentence.with_tags((OUTSIDE,) * len(sentence)) if tagged and source.role == "text" else sentence
    except InputError as error:
        if options.skip_bad_rows or not source.bad_rows:
            raise
        raise BadRowsError(one_per_row(source.bad_rows), ending=f"The reading stopped here:\n{error}") from None
    _finish(source, count, with_spans)


@contextmanager
def _opened(
    path: Path | str,
    options: ReadOptions,
    role: Role,
    name: str | None,
    word_rules: int,
    copies: dict[PurePath, Path] | None = None,
) -> Iterator[tuple[Source, Iterator[Sentence]]]:
    """`copies` gives the path of each file that is read under another name."""
    with open_source(path, options, role, Notes(), name) as source:
        source.word_rules = word_rules
        named = PurePath(source.name)
        if str(path) != "-" and Path(path).name and named.name:
            ending = file_formats()[options.format].companion if options.format else None
            for other in [named.with_suffix(ending)] if ending else companions(named):
                source.companion = (copies or {}).get(other, Path(path).with_suffix(other.suffix)), str(other)
        yield source, _sentences(source, (Path(path).suffix or named.suffix).lower())


def stream_corpus(
    path: Path | str,
    options: ReadOptions = _DEFAULTS,
    role: Role = "gold",
    *,
    name: str | None = None,
    word_rules: int = WORD_RULES,
) -> Iterator[Sentence]:
    """The sentences of a file, or of standard input for `-`, as they are read. Notes are logged at the end.

    `name` is what origins and messages call the file. Text for a model is split by that model's `word_rules`.
    """
    with _opened(path, options, role, name, word_rules) as (_, sentences):
        yield from sentences


def stream_batches(
    path: Path | str, options: ReadOptions = _DEFAULTS, *, word_rules: int = WORD_RULES
) -> Iterator[Iterable[Sentence]]:
    """Text to be tagged: from a pipe, what has come so far; from a file, all of it as one stream."""
    with _opened(path, options, "text", None, word_rules) as (source, sentences):
        if source.pipe is None:
            yield sentences
            return
        batch, words = [], 0
        try:
            for sentence in sentences:
                batch.append(sentence)
                words += len(sentence) + 1
                if words >= _BATCH_WORDS or source.is_waiting():
                    yield batch
                    batch, words = [], 0
        except InputError:
            yield batch
            raise
        yield batch


def read_corpora(
    paths: Sequence[Path | str],
    options: ReadOptions = _DEFAULTS,
    role: Role = "gold",
    *,
    names: Sequence[str | None] | None = None,
    word_rules: int = WORD_RULES,
    bad_rows_folder: Path | None = None,
) -> list[Corpus]:
    """A corpus for each file, which is empty for another's companion. The bad rows of all are reported together.

    If there are several, refused or skipped, they are also listed in a sheet in `bad_rows_folder`.
    """
    named = list(zip(paths, names or [None] * len(paths), strict=True))
    copies = {PurePath(name or path): Path(path) for path, name in named}
    read_with_others = {other for name in copies for other in companions(name)}
    corpora: list[Corpus] = []
    refusals: list[BadRowsError] = []
    for path, name in named:
        if PurePath(name or path) in read_with_others:
            corpora.append(Corpus([], []))
            continue
        try:
            with _opened(path, options, role, name, word_rules, copies) as (source, sentences):
                corpora.append(Corpus(list(sentences), source.notes.all(), source.bad_rows))
        except BadRowsError as error:
            refusals.append(error)
    if refusals:
        ending = next((error.ending for error in refusals if error.ending), None)
        raise BadRowsError([row for error in refusals for row in error.rows], bad_rows_folder, ending)
    if bad_rows_folder and len(skipped := [row for corpus in corpora for row in corpus.bad_rows]) > 1:
        log.warning("%s were left out. %s", f"{len(skipped):,} bad rows", write_sheet(skipped, bad_rows_folder))
    return corpora


def read_corpus(
    path: Path | str,
    options: ReadOptions = _DEFAULTS,
    role: Role = "gold",
    *,
    name: str | None = None,
    word_rules: int = WORD_RULES,
) -> Corpus:
    """All that `stream_corpus` yields, with the notes that it logs."""
    return read_corpora([path], options, role, names=[name], word_rules=word_rules)[0]
